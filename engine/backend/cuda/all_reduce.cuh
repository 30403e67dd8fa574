/*
 * All-reduces among GPUs, using the machine's NCCL, which is loaded at run time. They run on their
 * own stream, and the host polls for completion, so a dead rank cannot block a call.
 */
#pragma once

#include "engine/backend/cuda/queue.cuh"

#if __has_include(<nccl.h>)
#include <nccl.h>

static_assert(sizeof(ncclUniqueId) == sizeof(CommunicatorId), "the id is NCCL's own");

static struct {
    decltype(ncclGetUniqueId) *make_id;
    decltype(ncclCommInitRank) *init;
    decltype(ncclAllReduce) *all_reduce;
    decltype(ncclCommGetAsyncError) *get_error;
    decltype(ncclCommAbort) *abort;
    decltype(ncclGetErrorString) *status_text;
} nccl;

static bool find_nccl(Cuda *cuda)
{
    void *library = OPEN_LIBRARY(getenv("STOKER_NCCL") ? getenv("STOKER_NCCL") : "libnccl.so.2");
    if (!library && *cuda->libraries.nccl.text)
        library = OPEN_LIBRARY(cuda->libraries.nccl.text);
    return (library && BIND(nccl.make_id, ncclGetUniqueId) && BIND(nccl.init, ncclCommInitRank) &&
            BIND(nccl.all_reduce, ncclAllReduce) && BIND(nccl.get_error, ncclCommGetAsyncError) &&
            BIND(nccl.abort, ncclCommAbort) && BIND(nccl.status_text, ncclGetErrorString)) ||
           fail(&cuda->failure, "NCCL 2 was not found",
                "install it, or name its file in STOKER_NCCL");
}

static bool nccl_succeeded(Cuda *cuda, const char *call, ncclResult_t status)
{
    return status == ncclSuccess || fail(&cuda->failure, call, nccl.status_text(status));
}

static void cuda_make_communicator_id(Backend *backend, CommunicatorId *id)
{
    Cuda *cuda = cuda_of(backend);
    ncclUniqueId own;
    if (find_nccl(cuda) && nccl_succeeded(cuda, "ncclGetUniqueId", nccl.make_id(&own)))
        memcpy(id, &own, sizeof own);
}

static void cuda_join(Backend *backend, const CommunicatorId *id, int rank, int ranks)
{
    Cuda *cuda = cuda_of(backend);
    ncclUniqueId own;
    memcpy(&own, id, sizeof own);
    if (find_nccl(cuda) &&
        CALL(cuda, cudaStreamCreateWithFlags, &cuda->sum_stream, cudaStreamNonBlocking) &&
        CALL(cuda, cudaEventCreateWithFlags, &cuda->reached, cudaEventDisableTiming))
        nccl_succeeded(cuda, "ncclCommInitRank (each rank needs a GPU of its own)",
                       nccl.init(&cuda->others, ranks, own, rank));
}

static void cuda_all_reduce(Backend *backend, float *values, size_t count)
{
    Cuda *cuda = cuda_of(backend);
    cuda_flush(backend);
    if (CALL(cuda, cudaEventRecord, cuda->reached, cuda->stream) &&
        CALL(cuda, cudaStreamWaitEvent, cuda->sum_stream, cuda->reached, 0))
        nccl_succeeded(cuda, "ncclAllReduce",
                       nccl.all_reduce(values, values, count, ncclFloat, ncclSum, cuda->others,
                                       cuda->sum_stream));
}

/* Also true once the all-reduces have failed. */
static bool cuda_all_reduce_is_done(Backend *backend)
{
    Cuda *cuda = cuda_of(backend);
    cudaError_t status = cudaStreamQuery(cuda->sum_stream);
    if (status != cudaErrorNotReady) {
        succeeded(&cuda->failure, "cudaStreamQuery", status);
        return true;
    }
    ncclResult_t lately = ncclSuccess;
    return !nccl_succeeded(cuda, "ncclCommGetAsyncError", nccl.get_error(cuda->others, &lately)) ||
           !nccl_succeeded(cuda, "ncclAllReduce", lately);
}

/*
 * Call this before freeing any memory: a free would wait for ever on an all-reduce that a dead rank
 * left unfinished.
 */
static void cuda_leave(Backend *backend)
{
    Cuda *cuda = cuda_of(backend);
    if (cuda->others)
        (void)nccl.abort(cuda->others);
    if (cuda->reached)
        (void)cudaEventDestroy(cuda->reached);
    if (cuda->sum_stream)
        (void)cudaStreamDestroy(cuda->sum_stream);
}

#else

static void cuda_make_communicator_id(Backend *backend, CommunicatorId *)
{
    fail(&cuda_of(backend)->failure, "several GPUs need NCCL",
         "build Stoker where nvcc finds nccl.h");
}

static void cuda_join(Backend *backend, const CommunicatorId *, int, int)
{
    cuda_make_communicator_id(backend, nullptr);
}

constexpr auto cuda_all_reduce = nullptr, cuda_all_reduce_is_done = nullptr;

static void cuda_leave(Backend *)
{
}

#endif
