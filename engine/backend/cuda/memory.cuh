/*
 * Device memory, and copies to and from the host. All copies pass through one pinned buffer, so
 * that they are asynchronous.
 */
#pragma once

#include "engine/backend/cuda/queue.cuh"

constexpr size_t STAGING_BYTES = 16 << 20, STAGING_ALIGNMENT = 256;

struct Copy {
    void *to;
    const void *from; /* null: zeros */
    size_t bytes;
};

template <cudaMemcpyKind KIND> static void issue_copy(Cuda *cuda, Command *command)
{
    Copy copy = argument_of<Copy>(command);
    (void)(copy.from
               ? CALL(cuda, cudaMemcpyAsync, copy.to, copy.from, copy.bytes, KIND, cuda->stream)
               : CALL(cuda, cudaMemsetAsync, copy.to, 0, copy.bytes, cuda->stream));
}

template <cudaMemcpyKind KIND>
static void set_copy_node(Cuda *cuda, cudaGraphExec_t runnable, Command *command)
{
    Copy copy = argument_of<Copy>(command);
    (void)CALL(cuda, cudaGraphExecMemcpyNodeSetParams1D, runnable, command->node, copy.to,
               copy.from, copy.bytes, KIND);
}

/* Queues a copy to or from the pinned buffer. Its size and its place there vary with the batch. */
template <cudaMemcpyKind KIND> static void transfer(Cuda *cuda, Copy copy)
{
    enqueue(cuda, issue_copy<KIND>, copy)->set_node = set_copy_node<KIND>;
}

static void cuda_wait(Backend *backend)
{
    Cuda *cuda = cuda_of(backend);
    cuda_flush(backend);
    if (!cuda->staged)
        return;
    bool ok = CALL(cuda, cudaStreamSynchronize, cuda->stream);
    for (const Delivery *d = cuda->deliveries; d < cuda->deliveries + cuda->delivery_count; d++) {
        if (ok)
            memcpy(d->host, cuda->staging + d->offset, d->bytes);
        else
            memset(d->host, 0, d->bytes);
    }
    cuda->staged = cuda->delivery_count = 0;
}

/* Reserves pinned bytes until the next wait, and returns their offset. */
static size_t stage(Cuda *cuda, size_t bytes)
{
    if (cuda->staged + bytes > STAGING_BYTES || cuda->delivery_count == MOST_DELIVERIES)
        cuda_wait(&cuda->backend);
    size_t offset = cuda->staged;
    cuda->staged += CEIL_DIV(bytes, STAGING_ALIGNMENT) * STAGING_ALIGNMENT;
    return offset;
}

static void cuda_upload(Backend *backend, void *to, const void *host, size_t bytes)
{
    Cuda *cuda = cuda_of(backend);
    for (size_t at = 0; at < bytes; at += STAGING_BYTES) {
        size_t length = MIN(STAGING_BYTES, bytes - at);
        void *pinned = memcpy(cuda->staging + stage(cuda, length),
                              static_cast<const char *>(host) + at, length);
        transfer<cudaMemcpyHostToDevice>(cuda, Copy{static_cast<char *>(to) + at, pinned, length});
    }
}

static void cuda_download_async(Backend *backend, void *host, const void *from, size_t bytes)
{
    Cuda *cuda = cuda_of(backend);
    for (size_t at = 0; at < bytes; at += STAGING_BYTES) {
        size_t length = MIN(STAGING_BYTES, bytes - at), offset = stage(cuda, length);
        cuda->deliveries[cuda->delivery_count++] = {static_cast<char *>(host) + at, offset, length};
        transfer<cudaMemcpyDeviceToHost>(
            cuda, Copy{cuda->staging + offset, static_cast<const char *>(from) + at, length});
    }
}

static void cuda_download(Backend *backend, void *host, const void *from, size_t bytes)
{
    cuda_download_async(backend, host, from, bytes);
    cuda_wait(backend);
}

static void cuda_copy(Backend *backend, void *to, const void *from, size_t bytes)
{
    if (bytes)
        enqueue(cuda_of(backend), issue_copy<cudaMemcpyDeviceToDevice>, Copy{to, from, bytes});
}

static void cuda_zero(Backend *backend, void *memory, size_t bytes)
{
    cuda_copy(backend, memory, nullptr, bytes);
}

static double cuda_available_bytes(Backend *backend)
{
    size_t available = 0, total = 0;
    return CALL(cuda_of(backend), cudaMemGetInfo, &available, &total)
               ? static_cast<double>(available)
               : INFINITY;
}

/* Running out of memory does not mark the device as failed; the caller reports it. */
static void *cuda_allocate(Backend *backend, size_t bytes)
{
    void *memory = nullptr;
    cudaError_t status = cudaMalloc(&memory, MAX(bytes, 1));
    if (status == cudaErrorMemoryAllocation)
        (void)cudaGetLastError(); /* or the next launch would report it as its own */
    else
        succeeded(&cuda_of(backend)->failure, "cudaMalloc", status);
    return status == cudaSuccess ? memory : nullptr;
}

static void cuda_release(Backend *backend, void *memory)
{
    Cuda *cuda = cuda_of(backend);
    if (!memory)
        return;
    cuda_flush(backend);
    /* cudaFree is not guaranteed to wait for the work that still uses the memory. */
    succeeded(&cuda->failure, "cudaStreamSynchronize", cudaStreamSynchronize(cuda->stream));
    for (Replay &replay : cuda->replays) /* a graph may refer to this memory */
        forget(&replay);
    succeeded(&cuda->failure, "cudaFree", cudaFree(memory));
}

static bool cuda_check(Backend *backend, Error *error)
{
    const Error *failure = &cuda_of(backend)->failure;
    if (failure->kind != ERROR_NONE) {
        error->kind = ERROR_FAILED;
        snprintf(error->message, sizeof error->message, "%s: %.900s", backend->device.text,
                 failure->message);
    }
    return failure->kind == ERROR_NONE;
}

/* Scratch memory never shrinks, so updates allocate nothing in the steady state. */
template <typename Item> static Item *scratch_for(Cuda *cuda, Scratch *scratch, size_t count)
{
    size_t bytes = count * sizeof(Item);
    if (bytes > scratch->bytes) {
        cuda_release(&cuda->backend, scratch->memory);
        scratch->memory = cuda_allocate(&cuda->backend, bytes);
        scratch->bytes = scratch->memory ? bytes : 0;
    }
    if (bytes > scratch->bytes) {
        char need[128];
        snprintf(
            need, sizeof need,
            "an operation needed %.1f MB more; lower train.batch_size and raise train.accumulate",
            static_cast<double>(bytes) / 1e6);
        fail(&cuda->failure, "out of memory", need);
    }
    return static_cast<Item *>(scratch->memory);
}
