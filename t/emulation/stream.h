/* What runtime.cc and graphs.cc share. */
#pragma once

#include <cuda_runtime.h>
#include <deque>

struct Node {
    emulation::Work work;
    size_t index;
    const void *kernel; /* or null */
    int copy_kind;      /* a cudaMemcpyKind, or 0 */
};

struct Graph {
    std::deque<Node> nodes;
    cudaGraphNode_t last;
};

struct Stream {
    std::deque<emulation::Work> work;
    size_t finished = 0;
    Graph *capturing = nullptr;

    void run_until(size_t count)
    {
        for (; finished < count; finished++, work.pop_front())
            work.front()();
    }
};

namespace emulation
{
/* The status of a call: success only if `ok` is true and the device has not failed. */
cudaError_t result(bool ok, cudaError_t otherwise = cudaErrorInvalidValue);
/* Returns an empty result if the launch is not allowed. */
Work work_of(const cudaKernelNodeParams &launch);
Work copy_of(void *to, const void *from, size_t bytes, cudaMemcpyKind kind);
} // namespace emulation
