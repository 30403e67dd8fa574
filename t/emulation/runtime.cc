/* The CUDA runtime's calls: one device, its memory, and streams. EMULATION_MEGABYTES sets the
 * memory; the launch numbered EMULATION_FAILS_AT fails. */
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <map>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "stream.h"

using emulation::result;

struct Event {
    Stream *stream;
    size_t count;
};

namespace
{
constexpr size_t SPACE = size_t{1} << 35, GAP = 256, PAGE = 4096;
using Allocations = std::map<const char *, size_t>;

char *const space = static_cast<char *>(
    mmap(nullptr, SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
Allocations device, pinned;
std::map<const void *, emulation::Work (*)(const void *, void **)> kernels;
size_t used;
long launches;
cudaError_t last_error, lasting_error;

long setting(const char *name, long usual)
{
    return getenv(name) ? strtol(getenv(name), nullptr, 10) : usual;
}

bool within(const Allocations &allocations, const void *memory, size_t bytes)
{
    auto after = allocations.upper_bound(static_cast<const char *>(memory));
    return after != allocations.begin() && static_cast<const char *>(memory) + bytes <=
                                               std::prev(after)->first + std::prev(after)->second;
}

size_t top()
{
    return device.empty() ? 0 : device.rbegin()->first + device.rbegin()->second - space;
}

/* Makes device memory accessible or not. For a large model, only what is touched is opened. */
void expose(bool open)
{
    if (emulation::skips_products)
        emulation::ledger_watch(space, SPACE);
    else
        mprotect(space, (top() / PAGE + 1) * PAGE, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

size_t capacity()
{
    return setting("EMULATION_MEGABYTES", 500) * size_t{1000000};
}
} // namespace

cudaError_t emulation::result(bool ok, cudaError_t otherwise)
{
    cudaError_t status = lasting_error ? lasting_error : ok ? cudaSuccess : otherwise;
    last_error = status ? status : last_error;
    return status;
}

bool emulation::on_device(const void *memory, size_t bytes)
{
    return within(device, memory, bytes);
}

void emulation::enqueue(cudaStream_t stream, Work work)
{
    if (Graph *graph = stream->capturing)
        graph->last =
            &graph->nodes.emplace_back(Node{std::move(work), graph->nodes.size(), nullptr, 0});
    else
        stream->work.push_back(std::move(work));
}

const void *emulation::know_kernel(const void *kernel, Work (*bind)(const void *, void **))
{
    kernels[kernel] = bind;
    return kernel;
}

void emulation::check_argument(const void *argument, size_t bytes)
{
    for (size_t at = 0; at + sizeof(char *) <= bytes; at += sizeof(char *)) {
        uintptr_t word;
        unsigned char resident;
        memcpy(&word, static_cast<const char *>(argument) + at, sizeof word);
        bool address =
            word >> 44 && !(word >> 47) && word - reinterpret_cast<uintptr_t>(space) >= SPACE;
        require(!address ||
                    mincore(reinterpret_cast<void *>(word / PAGE * PAGE), 1, &resident) != 0,
                "a kernel was given host memory");
    }
}

emulation::Work emulation::work_of(const cudaKernelNodeParams &launch)
{
    dim3 grid = launch.gridDim;
    unsigned threads = launch.blockDim.x;
    if (!kernels.count(launch.func) || threads < 1 || threads > 1024 || grid.x < 1 ||
        grid.x > INT32_MAX || grid.y < 1 || grid.y > 65535 || grid.z != 1 || launch.sharedMemBytes)
        return {};
    Work blocks = [=, kernel = kernels[launch.func](launch.func, launch.kernelParams)] {
        gridDim = grid;
        bool reversed = getenv("EMULATION_REVERSED");
        for (unsigned i = 0, count = grid.x * grid.y; i < count; i++) {
            unsigned number = reversed ? count - 1 - i : i;
            blockIdx = dim3(number % grid.x, number / grid.x, 0);
            run_block(threads, kernel);
        }
    };
    return [=] {
        if (++launches == setting("EMULATION_FAILS_AT", 0))
            lasting_error = cudaErrorLaunchFailure;
        ledger_run(blocks);
    };
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    emulation::Work work =
        emulation::work_of({const_cast<void *>(kernel), grid, block,
                            static_cast<unsigned>(shared_bytes), arguments, nullptr});
    if (cudaError_t status = result(stream && work, cudaErrorInvalidConfiguration))
        return status;
    emulation::enqueue(stream, work);
    if (stream->capturing)
        stream->capturing->last->kernel = kernel;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t status)
{
    static const char *const texts[] = {"no error",          "an invalid value", "out of memory",
                                        "an invalid launch", "a kernel failed",  "not ready"};
    return texts[status];
}

cudaError_t cudaGetLastError()
{
    cudaError_t status = last_error;
    last_error = lasting_error;
    return status;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return result(space != MAP_FAILED);
}

cudaError_t cudaSetDevice(int index)
{
    return result(index == 0);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *about, int index)
{
    const char *major = getenv("EMULATION_MAJOR");
    *about = {"emulation", major ? atoi(major) : 9, 0};
    return result(index == 0);
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = 0;
    return result(true);
}

cudaError_t cudaDeviceGetPCIBusId(char *bus, int length, int index)
{
    snprintf(bus, length, "0000:00:00.0");
    return result(index == 0);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned)
{
    *stream = new Stream;
    return result(true);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    expose(true);
    stream->run_until(stream->finished + stream->work.size());
    expose(false);
    emulation::ledger_note("wait");
    return result(!stream->capturing);
}

/* Each query lets one piece of work run. */
cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    expose(true);
    stream->run_until(stream->finished + !stream->work.empty());
    expose(false);
    return stream->work.empty() ? result(true) : cudaErrorNotReady;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    *event = new Event{};
    return result(true);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    *event = {stream, stream->finished + stream->work.size()};
    return result(true);
}

/* The other stream runs no further than it must. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    if (event->stream)
        emulation::enqueue(stream, [then = *event] { then.stream->run_until(then.count); });
    return result(flags == 0);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    delete event;
    return result(true);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    delete stream;
    return result(true);
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    *total = capacity();
    *available = *total - used;
    return result(true);
}

/* AddressSanitizer guards the gaps between allocations. */
cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    size_t offset = (top() / GAP + 2) * GAP;
    if (cudaError_t status = result(bytes <= capacity() - used && offset + bytes + PAGE <= SPACE,
                                    cudaErrorMemoryAllocation))
        return status;
    *memory = space + offset;
    device[space + offset] = bytes;
    used += bytes;
    ASAN_POISON_MEMORY_REGION(space + offset - GAP, bytes + 2 * GAP);
    ASAN_UNPOISON_MEMORY_REGION(*memory, bytes);
    expose(true);
    if (!emulation::skips_products)
        memset(*memory, 0xFF, bytes);
    expose(false);
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
    auto found = device.find(static_cast<char *>(memory));
    if (found == device.end())
        return result(false);
    ASAN_POISON_MEMORY_REGION(memory, found->second);
    used -= found->second;
    device.erase(found);
    return result(true);
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    *memory = malloc(bytes);
    pinned[static_cast<char *>(*memory)] = bytes;
    return result(true);
}

cudaError_t cudaFreeHost(void *memory)
{
    bool known = pinned.erase(static_cast<char *>(memory));
    free(memory);
    return result(known);
}

/* Host memory must be pinned: a copy of any other would make the host wait. */
emulation::Work emulation::copy_of(void *to, const void *from, size_t bytes, cudaMemcpyKind kind)
{
    size_t apart = std::abs(static_cast<char *>(to) - static_cast<const char *>(from));
    if (apart < bytes || !within(kind == cudaMemcpyDeviceToHost ? pinned : device, to, bytes) ||
        !within(kind == cudaMemcpyHostToDevice ? pinned : device, from, bytes))
        return {};
    return [=] {
        if (!skips_kernels || kind == cudaMemcpyDeviceToHost)
            memcpy(to, from, bytes);
        ledger_note(kind == cudaMemcpyDeviceToDevice ? "copy" : "transfer", 0,
                    (kind == cudaMemcpyDeviceToDevice ? 2.0 : 1.0) * bytes);
    };
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    emulation::Work work = emulation::copy_of(to, from, bytes, kind);
    if (cudaError_t status = result(stream && work))
        return status;
    emulation::enqueue(stream, work);
    if (stream->capturing)
        stream->capturing->last->copy_kind = kind;
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *memory, int byte, size_t bytes, cudaStream_t stream)
{
    cudaError_t status = result(stream && within(device, memory, bytes));
    if (!status)
        emulation::enqueue(stream, [=] {
            if (!emulation::skips_kernels)
                memset(memory, byte, bytes);
            emulation::ledger_note("copy", 0, bytes);
        });
    return status;
}
