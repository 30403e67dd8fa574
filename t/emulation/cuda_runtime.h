/* A test stand-in for CUDA's header, so that the module's own sources run on the CPU.
 *
 * A block's threads are fibers, each run as far as it can go before the next, in rising order or,
 * with EMULATION_REVERSED set, in falling order. The stream runs only when it is waited for. Device
 * memory is out of the host's reach, and starts as NaN, as does shared memory in every block. */
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>
#include <utility>

using std::isfinite;
using std::isnan;

#define CUDART_VERSION 13000
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static __attribute__((section("emulated_shared")))

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x_ = 1, unsigned y_ = 1, unsigned z_ = 1) : x(x_), y(y_), z(z_)
    {
    }
};

extern dim3 threadIdx, blockIdx, gridDim;

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInvalidConfiguration,
    cudaErrorLaunchFailure,
    cudaErrorNotReady
};
enum cudaMemcpyKind {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice
};
constexpr unsigned cudaStreamNonBlocking = 1, cudaEventDisableTiming = 2;
using cudaEvent_t = struct Event *;
using cudaStream_t = struct Stream *;

using cudaGraph_t = struct Graph *;
using cudaGraphExec_t = struct Runnable *;
using cudaGraphNode_t = struct Node *;
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
struct cudaGraphEdgeData;

struct cudaKernelNodeParams {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
};

struct cudaDeviceProp {
    char name[256];
    int major, minor;
};

const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int index);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *about, int index);
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaDeviceGetPCIBusId(char *bus, int length, int index);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaMemGetInfo(size_t *available, size_t *total);
cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMallocHost(void **memory, size_t bytes);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *memory, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
                                     size_t *count);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t runnable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams *launch);
cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t runnable, cudaGraphNode_t node,
                                               void *to, const void *from, size_t bytes,
                                               cudaMemcpyKind kind);
cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);

namespace emulation
{
using Work = std::function<void()>;

/* Whether the bytes lie within one allocation of the device's. */
bool on_device(const void *memory, size_t bytes);
void enqueue(cudaStream_t stream, Work work);
/* Aborts if a kernel's argument holds an address of the host's. */
void check_argument(const void *argument, size_t bytes);
void require(bool holds, const char *complaint);
/* `bind` copies the kernel's arguments from their addresses. */
const void *know_kernel(const void *kernel, Work (*bind)(const void *kernel, void **arguments));

/* ledger.cc */
extern const bool skips_products, skips_kernels;
void ledger_note(const char *what, double flops = 0, double bytes = 0);
/* Makes protected memory accessible a piece at a time, as it is touched, to count the pieces. */
void ledger_watch(char *memory, size_t bytes);
/* Runs the kernel, and records its tensor-core arithmetic and the watched memory that it uses. */
void ledger_run(const Work &kernel);
extern double kernel_flops;

/* fibers.cc */
void run_block(unsigned threads, const std::function<void()> &kernel);
/* Waits for the whole warp, and returns what each of its lanes gave. */
const uint64_t *exchange(unsigned lanes, uint64_t own);

template <typename Argument> void inspect([[maybe_unused]] Argument argument)
{
#ifndef __clang__
    __builtin_clear_padding(&argument);
    check_argument(&argument, sizeof argument);
#endif
}

template <typename... Parameters, size_t... I>
Work bound(const void *address, void **arguments, std::index_sequence<I...>)
{
    std::tuple<Parameters...> copies;
    (memcpy(&std::get<I>(copies), arguments[I], sizeof(Parameters)), ...);
    (inspect(std::get<I>(copies)), ...);
    return [=] { std::apply(reinterpret_cast<void (*)(Parameters...)>(address), copies); };
}

template <typename... Parameters> const void *address_of(void (*kernel)(Parameters...))
{
    return know_kernel(reinterpret_cast<const void *>(kernel), [](const void *address,
                                                                  void **arguments) {
        return bound<Parameters...>(address, arguments, std::index_sequence_for<Parameters...>{});
    });
}
} // namespace emulation

#define OPEN_LIBRARY(name) const_cast<char *>(name)
#define FIND_IN_LIBRARY(library, name) reinterpret_cast<void *>(name)
#define KERNEL_ADDRESS(kernel) emulation::address_of(kernel)

void __syncthreads();

inline void __syncwarp()
{
    emulation::exchange(0xFFFFFFFFU, 0);
}

template <typename Number> Number __shfl_xor_sync(unsigned lanes, Number value, unsigned distance)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = emulation::exchange(lanes, bits)[threadIdx.x % 32 ^ distance];
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline unsigned __ballot_sync(unsigned lanes, bool vote)
{
    const uint64_t *votes = emulation::exchange(lanes, vote);
    unsigned all = 0;
    for (unsigned lane = 0; lane < 32; lane++)
        all |= static_cast<unsigned>(votes[lane]) << lane;
    return all;
}

/* There is no atomicAdd for floats, because its result would depend on the order of threads. */
inline void atomicAdd(unsigned *total, unsigned value)
{
    *total += value;
}

inline int __ffs(int bits)
{
    return __builtin_ffs(bits);
}

inline unsigned __float_as_uint(float value)
{
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
