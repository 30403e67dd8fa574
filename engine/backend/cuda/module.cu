/* The CUDA module: opening a GPU, and its table of operations. It is one translation unit, since
 * nvcc reads the toolkit's headers again for each architecture. */
#include "engine/backend/cuda/adapters.cuh"
#include "engine/backend/cuda/all_reduce.cuh"
#include "engine/backend/cuda/attention.cuh"
#include "engine/backend/cuda/batch_norm.cuh"
#include "engine/backend/cuda/flat.cuh"
#include "engine/backend/cuda/interaction.cuh"
#include "engine/backend/cuda/layer_norm.cuh"
#include "engine/backend/cuda/lookup.cuh"
#include "engine/backend/cuda/loss.cuh"
#include "engine/backend/cuda/matmul.cuh"
#include "engine/backend/cuda/pointwise.cuh"

constexpr int FIRST_WITH_BF16 = 8; /* Ampere */
/*
 * A slice of logits gets 1/32 of the device's memory. cuBLAS's workspace gets 1/256, up to the size
 * that cuBLAS recommends for Hopper.
 */
constexpr size_t LOGITS_SHARE = 32, WORKSPACE_SHARE = 256, MOST_WORKSPACE_BYTES = 32 << 20;

/* Failures are ignored here, since nobody is left to report them to. */
static void cuda_close(Backend *backend)
{
    Cuda *cuda = cuda_of(backend);
    void *const scratches[] = {cuda->table.memory, cuda->partials.memory, cuda->totals.memory,
                               cuda->widened.memory, cuda->workspace.memory};
    cuda->queued.count = 0;
    if (cuda->stream)
        (void)cudaStreamSynchronize(cuda->stream);
    for (void *memory : scratches)
        cuda_release(backend, memory);
    if (cuda->cublas)
        (void)blas.destroy(cuda->cublas);
    if (cuda->staging)
        (void)cudaFreeHost(cuda->staging);
    if (cuda->stream)
        (void)cudaStreamDestroy(cuda->stream);
    (void)cudaGetLastError();
    free(cuda);
}

static const BackendOps operations = {
    .close = cuda_close,
    .check = cuda_check,
    .available_bytes = cuda_available_bytes,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .upload = cuda_upload,
    .download = cuda_download,
    .download_async = cuda_download_async,
    .flush = cuda_flush,
    .wait = cuda_wait,
    .copy = cuda_copy,
    .zero = cuda_zero,
    .matmul = cuda_matmul,
    .convert = cuda_convert,
    .add = cuda_add,
    .add_scaled = cuda_add_scaled,
    .multiply = cuda_multiply,
    .pointwise_forward = cuda_pointwise_forward,
    .pointwise_backward = cuda_pointwise_backward,
    .adapters_forward = cuda_adapters_forward,
    .adapters_backward = cuda_adapters_backward,
    .gate_forward = cuda_gate_forward,
    .gate_backward = cuda_gate_backward,
    .rotate = cuda_rotate,
    .layer_norm_forward = cuda_layer_norm_forward,
    .layer_norm_backward = cuda_layer_norm_backward,
    .batch_norm_forward = cuda_batch_norm_forward,
    .batch_norm_backward = cuda_batch_norm_backward,
    .lookup_forward = cuda_lookup_forward,
    .lookup_backward = cuda_lookup_backward,
    .put_rows = cuda_put_rows,
    .copy_columns = cuda_copy_columns,
    .pairs_forward = cuda_pairs_forward,
    .pairs_backward = cuda_pairs_backward,
    .cross_forward = cuda_cross_forward,
    .cross_backward = cuda_cross_backward,
    .attention_forward = cuda_attention_forward,
    .attention_backward = cuda_attention_backward,
    .loss = cuda_loss,
    .top_k = cuda_top_k,
    .sum_squares = cuda_sum_squares,
    .histogram = cuda_histogram,
    .update = cuda_update,
    .make_communicator_id = cuda_make_communicator_id,
    .join = cuda_join,
    .all_reduce = cuda_all_reduce,
    .all_reduce_is_done = cuda_all_reduce_is_done,
    .leave = cuda_leave,
};

static int count_devices(Error *error)
{
    int count = 0;
    error->kind = ERROR_NONE;
    if (!succeeded(error, "cudaGetDeviceCount", cudaGetDeviceCount(&count)))
        return 0;
    if (!count)
        fail(error, "cudaGetDeviceCount", "there is no GPU");
    return count;
}

static bool describe(Cuda *cuda, int index)
{
    Backend *backend = &cuda->backend;
    cudaDeviceProp about;
    int driver = 0;
    if (!CALL(cuda, cudaGetDeviceProperties, &about, index) ||
        !CALL(cuda, cudaDriverGetVersion, &driver) ||
        !CALL(cuda, cudaDeviceGetPCIBusId, backend->bus.text,
              static_cast<int>(sizeof backend->bus.text), index))
        return false;
    snprintf(backend->instruction_set.text, sizeof(Label), "%.50s, sm_%d%d, CUDA %d.%d", about.name,
             about.major % 100, about.minor % 10, driver / 1000 % 100, driver % 1000 / 10);
    bool has_bf16 = about.major >= FIRST_WITH_BF16;
    if (backend->precision == PRECISION_BF16 && !has_bf16)
        snprintf(backend->remark, sizeof backend->remark,
                 "%.50s has no bf16, so it computes in fp32", about.name);
    if (backend->precision >= PRECISION_BF16)
        backend->precision = has_bf16 ? PRECISION_BF16 : PRECISION_FP32;
    return true;
}

static Backend *open_device(int index, Precision precision, const PipLibraries *libraries,
                            Error *error)
{
    Cuda *cuda = static_cast<Cuda *>(calloc(1, sizeof(Cuda)));
    if (!cuda) {
        error->kind = ERROR_NONE;
        fail(error, "cuda", "out of memory");
        return nullptr;
    }
    cuda->backend.ops = &operations;
    cuda->backend.asynchronous = true;
    cuda->backend.precision = precision;
    cuda->libraries = *libraries;
    snprintf(cuda->backend.device.text, sizeof(Label), "cuda:%d", index);
    size_t available = 0, total = 0;
    if (CALL(cuda, cudaSetDevice, index) && describe(cuda, index) &&
        CALL(cuda, cudaMemGetInfo, &available, &total) &&
        CALL(cuda, cudaStreamCreateWithFlags, &cuda->stream, cudaStreamNonBlocking) &&
        CALL(cuda, cudaMallocHost, reinterpret_cast<void **>(&cuda->staging), STAGING_BYTES) &&
        open_cublas(cuda, MIN(total / WORKSPACE_SHARE, MOST_WORKSPACE_BYTES))) {
        cuda->backend.logit_floats = total / LOGITS_SHARE / sizeof(float);
        return &cuda->backend;
    }
    cuda_check(&cuda->backend, error);
    cuda_close(&cuda->backend);
    return nullptr;
}

MODULE_EXPORT const CudaModule stoker_module = {
    {PACKAGE_VERSION, sizeof(BackendOps)}, count_devices, open_device};
