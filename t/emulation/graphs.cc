/* Captures a stream's work as a graph, and launches graphs. With EMULATION_NO_GRAPHS set, no
 * capture succeeds. */
#include <cstdlib>

#include "stream.h"

using emulation::result;

struct Runnable {
    std::deque<Node> nodes;
};

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode)
{
    cudaError_t status = result(!stream->capturing);
    if (!status)
        stream->capturing = new Graph{};
    return status;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                     unsigned long long *, cudaGraph_t *,
                                     const cudaGraphNode_t **nodes, const cudaGraphEdgeData **,
                                     size_t *count)
{
    Graph *graph = stream->capturing;
    *status = graph ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    *nodes = graph ? &graph->last : nullptr;
    *count = graph && graph->last;
    return result(true);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    *graph = std::exchange(stream->capturing, nullptr);
    return result(*graph && !getenv("EMULATION_NO_GRAPHS"));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                          unsigned long long flags)
{
    *runnable = new Runnable{graph->nodes};
    return result(flags == 0);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t runnable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams *launch)
{
    Node *own = &runnable->nodes.at(node->index);
    own->work = emulation::work_of(*launch);
    return result(own->kernel && own->kernel == launch->func && own->work);
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t runnable, cudaGraphNode_t node,
                                               void *to, const void *from, size_t bytes,
                                               cudaMemcpyKind kind)
{
    Node *own = &runnable->nodes.at(node->index);
    own->work = emulation::copy_of(to, from, bytes, kind);
    return result(own->copy_kind == kind && bytes && own->work);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream)
{
    double nodes = static_cast<double>(runnable->nodes.size());
    emulation::enqueue(stream, [=] { emulation::ledger_note("graph", 0, nodes); });
    for (const Node &node : runnable->nodes)
        emulation::enqueue(stream, node.work);
    return result(!stream->capturing);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable)
{
    delete runnable;
    return result(true);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    delete graph;
    return result(true);
}
