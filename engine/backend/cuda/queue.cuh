/*
 * Commands are queued until the host flushes or waits. A list of commands that keeps recurring with
 * the same shape, such as an update, is captured and replayed as a CUDA graph. A replay is one
 * launch, after setting the kernels and copies that have changed. Matmuls and fills cannot be set,
 * so the shape is the order of the commands, and the sizes and addresses of those two.
 */
#pragma once

#include "engine/backend/cuda/device.cuh"

constexpr size_t MOST_BLOCKS = 4096; /* kernels stride over whatever is beyond their grid */
constexpr size_t FEWEST_REPLAYED = 3, TIMES_BEFORE_REPLAY = 3;

#ifndef KERNEL_ADDRESS
#define KERNEL_ADDRESS(kernel) reinterpret_cast<const void *>(kernel)
#endif

/* Fills `arguments` with the addresses of the command's arguments. */
static cudaKernelNodeParams launch_of(Command *command, void **arguments)
{
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        arguments[i] = command->arguments + command->offsets[i];
    return {const_cast<void *>(command->kernel), command->grid, THREADS, 0, arguments, nullptr};
}

static void issue_kernel(Cuda *cuda, Command *command)
{
    void *arguments[MOST_ARGUMENTS];
    cudaKernelNodeParams launch = launch_of(command, arguments);
    succeeded(
        &cuda->failure, command->name,
        cudaLaunchKernel(launch.func, launch.gridDim, launch.blockDim, arguments, 0, cuda->stream));
}

static void set_kernel_node(Cuda *cuda, cudaGraphExec_t runnable, Command *command)
{
    void *arguments[MOST_ARGUMENTS];
    cudaKernelNodeParams launch = launch_of(command, arguments);
    (void)CALL(cuda, cudaGraphExecKernelNodeSetParams, runnable, command->node, &launch);
}

/* Uninitialised padding can make equal arguments differ, which only costs setting them again. */
static bool same_arguments(const Command &a, const Command &b)
{
    return a.grid.x == b.grid.x && a.grid.y == b.grid.y &&
           memcmp(a.arguments, b.arguments, a.bytes) == 0;
}

static bool same_shape(const CommandList &ours, const CommandList &theirs)
{
    for (size_t i = 0; ours.count == theirs.count && i < ours.count; i++) {
        const Command &a = ours.commands[i], &b = theirs.commands[i];
        if (a.issue != b.issue || a.kernel != b.kernel || !(a.set_node || same_arguments(a, b)))
            return false;
    }
    return ours.count == theirs.count;
}

/* A graph that is still running is freed when it ends. */
static void forget(Replay *replay)
{
    if (replay->runnable)
        (void)cudaGraphExecDestroy(replay->runnable);
    if (replay->graph)
        (void)cudaGraphDestroy(replay->graph);
    replay->runnable = nullptr;
    replay->graph = nullptr;
    replay->times = 0;
}

/*
 * Returns the replay whose shape matches the queued commands. If none does, the least recently used
 * one is replaced.
 */
static Replay *replay_for(Cuda *cuda)
{
    Replay *stalest = cuda->replays;
    for (Replay &replay : cuda->replays) {
        if (same_shape(cuda->queued, replay.list))
            return &replay;
        stalest = replay.latest < stalest->latest ? &replay : stalest;
    }
    forget(stalest);
    stalest->list.count = cuda->queued.count;
    memcpy(stalest->list.commands, cuda->queued.commands, cuda->queued.count * sizeof(Command));
    return stalest;
}

static cudaGraphNode_t latest_node(Cuda *cuda)
{
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *nodes = nullptr;
    size_t count = 0;
#if CUDART_VERSION >= 13000
    const cudaGraphEdgeData *edges;
    (void)CALL(cuda, cudaStreamGetCaptureInfo, cuda->stream, &status, nullptr, nullptr, &nodes,
               &edges, &count);
#else
    (void)CALL(cuda, cudaStreamGetCaptureInfo, cuda->stream, &status, nullptr, nullptr, &nodes,
               &count);
#endif
    if (count != 1)
        fail(&cuda->failure, "cudaStreamGetCaptureInfo", "the graph is not a chain");
    return count == 1 ? *nodes : nullptr;
}

/* Nothing has run yet, so the failure is harmless: commands are launched singly from then on. */
static void give_up_graphs(Cuda *cuda, Replay *replay)
{
    forget(replay);
    (void)cudaGetLastError();
    snprintf(
        cuda->backend.remark, sizeof cuda->backend.remark,
        "%.20s could not capture an update as a graph, so it launches each kernel singly (%.300s)",
        cuda->backend.device.text, cuda->failure.message);
    cuda->failure.kind = ERROR_NONE;
    cuda->backend.disabled_paths |= FAST_REPLAY;
}

static void capture(Cuda *cuda, Replay *replay)
{
    if (CALL(cuda, cudaStreamBeginCapture, cuda->stream, cudaStreamCaptureModeThreadLocal)) {
        for (size_t i = 0; i < cuda->queued.count && cuda->failure.kind == ERROR_NONE; i++) {
            Command *command = &(replay->list.commands[i] = cuda->queued.commands[i]);
            command->issue(cuda, command);
            command->node = command->set_node ? latest_node(cuda) : nullptr;
        }
        succeeded(&cuda->failure, "cudaStreamEndCapture",
                  cudaStreamEndCapture(cuda->stream, &replay->graph));
    }
    (void)CALL(cuda, cudaGraphInstantiateWithFlags, &replay->runnable, replay->graph, 0);
}

/* Launches the queued commands as a graph if possible, and returns whether it did. */
static bool replayed(Cuda *cuda)
{
    if (cuda->queued.count < FEWEST_REPLAYED || cuda->backend.disabled_paths & FAST_REPLAY)
        return false;
    Replay *replay = replay_for(cuda);
    replay->latest = ++cuda->starts;
    if (++replay->times == TIMES_BEFORE_REPLAY)
        capture(cuda, replay);
    for (size_t i = 0; replay->runnable && i < cuda->queued.count; i++) {
        Command *known = &replay->list.commands[i];
        if (same_arguments(*known, cuda->queued.commands[i]))
            continue;
        memcpy(known->arguments, cuda->queued.commands[i].arguments, known->bytes);
        known->grid = cuda->queued.commands[i].grid;
        known->set_node(cuda, replay->runnable, known);
    }
    if (cuda->failure.kind != ERROR_NONE)
        give_up_graphs(cuda, replay);
    if (!replay->runnable)
        return false;
    (void)CALL(cuda, cudaGraphLaunch, replay->runnable, cuda->stream);
    return true;
}

static void cuda_flush(Backend *backend)
{
    Cuda *cuda = cuda_of(backend);
    size_t count = cuda->failure.kind != ERROR_NONE || replayed(cuda) ? 0 : cuda->queued.count;
    for (size_t i = 0; i < count && cuda->failure.kind == ERROR_NONE; i++)
        cuda->queued.commands[i].issue(cuda, &cuda->queued.commands[i]);
    cuda->queued.count = 0;
}

template <typename Argument> static uint16_t add_argument(Command *command, Argument argument)
{
    size_t offset = command->bytes;
    memcpy(command->arguments + offset, &argument, sizeof argument);
    command->bytes += CEIL_DIV(sizeof argument, sizeof(void *)) * sizeof(void *);
    return static_cast<uint16_t>(offset);
}

template <typename... Arguments>
static Command *enqueue(Cuda *cuda, void (*issue)(Cuda *, Command *), Arguments... arguments)
{
    static_assert(sizeof...(Arguments) <= MOST_ARGUMENTS &&
                      (MAX(sizeof(Arguments), sizeof(void *)) + ...) <= MOST_ARGUMENT_BYTES,
                  "the arguments fit");
    if (cuda->queued.count == MOST_COMMANDS)
        cuda_flush(&cuda->backend);
    Command *command = &(cuda->queued.commands[cuda->queued.count++] = Command{});
    command->issue = issue;
    size_t i = 0;
    ((command->offsets[i++] = add_argument(command, arguments)), ...);
    return command;
}

/* Returns the single argument of a command that is not a kernel. Its type must have no padding. */
template <typename Argument> static Argument argument_of(const Command *command)
{
    Argument argument;
    memcpy(&argument, command->arguments, sizeof argument);
    return argument;
}

template <typename... Parameters, typename... Arguments>
static void enqueue_kernel(Cuda *cuda, const char *name, void (*kernel)(Parameters...), dim3 grid,
                           Arguments... arguments)
{
    Command *command = enqueue<Parameters...>(cuda, issue_kernel, arguments...);
    command->kernel = KERNEL_ADDRESS(kernel);
    command->set_node = set_kernel_node;
    command->name = name;
    command->grid = grid;
}

/* Every kernel is launched through this macro. Every block has THREADS threads. */
#define LAUNCH(cuda, kernel, ...) enqueue_kernel(cuda, __func__, kernel, __VA_ARGS__)

static unsigned blocks_for(size_t items, size_t per_block, size_t most = MOST_BLOCKS)
{
    return static_cast<unsigned>(CLAMP(CEIL_DIV(items, per_block), 1, most));
}
