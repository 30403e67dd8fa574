/* What runtime.cc and graphs.cc share. */
#pragma once

#include <cuda_runtime.h>
#include <deque>

struct Node {
    emulation::Work work;
    size_t index;
    const void *kernel; /* or null */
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
/* Of a call that is right if `ok`, on a device that has not failed. */
cudaError_t result(bool ok, cudaError_t otherwise = cudaErrorInvalidValue);
/* Empty if the launch is not allowed. */
Work work_of(const cudaKernelNodeParams &launch);
} // namespace emulation
