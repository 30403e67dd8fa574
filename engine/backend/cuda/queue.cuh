/* Commands are held until the host starts them or waits. A list that keeps coming in one shape, as
 * the update of a model with batches of one size does, is then replayed as a CUDA graph: one launch
 * for all, after setting the kernels' arguments that have changed. */
#pragma once

#include "engine/backend/cuda/device.cuh"

constexpr size_t MOST_BLOCKS = 4096; /* kernels stride over whatever is beyond their grid */
constexpr size_t FEWEST_REPLAYED = 3, TIMES_BEFORE_REPLAY = 3;

#ifndef KERNEL_ADDRESS
#define KERNEL_ADDRESS(kernel) reinterpret_cast<const void *>(kernel)
#endif

/* `arguments` gets their addresses. */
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

/* Stray padding makes a kernel's arguments seem changed, which costs only their setting. */
static bool same_arguments(const Command &a, const Command &b)
{
    return memcmp(a.arguments, b.arguments, a.bytes) == 0;
}

static bool same_shape(const CommandList &ours, const CommandList &theirs)
{
    for (size_t i = 0; i < MIN(ours.count, theirs.count); i++) {
        const Command &a = ours.commands[i], &b = theirs.commands[i];
        if (a.issue != b.issue || a.kernel != b.kernel || a.grid.x != b.grid.x ||
            a.grid.y != b.grid.y || !(a.kernel || same_arguments(a, b)))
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

/* The one with the held list's shape. It takes the place of the stalest if it is new. */
static Replay *replay_for(Cuda *cuda)
{
    Replay *stalest = cuda->replays;
    for (Replay &replay : cuda->replays) {
        if (same_shape(cuda->held, replay.list))
            return &replay;
        stalest = replay.latest < stalest->latest ? &replay : stalest;
    }
    forget(stalest);
    stalest->list.count = cuda->held.count;
    memcpy(stalest->list.commands, cuda->held.commands, cuda->held.count * sizeof(Command));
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

/* Nothing runs meanwhile, so a failure only means that the commands go one by one from now on. */
static void capture(Cuda *cuda, Replay *replay)
{
    if (CALL(cuda, cudaStreamBeginCapture, cuda->stream, cudaStreamCaptureModeThreadLocal)) {
        for (size_t i = 0; i < cuda->held.count && cuda->failure.kind == ERROR_NONE; i++) {
            Command *command = &(replay->list.commands[i] = cuda->held.commands[i]);
            command->issue(cuda, command);
            command->node = command->kernel ? latest_node(cuda) : nullptr;
        }
        succeeded(&cuda->failure, "cudaStreamEndCapture",
                  cudaStreamEndCapture(cuda->stream, &replay->graph));
    }
    if (CALL(cuda, cudaGraphInstantiateWithFlags, &replay->runnable, replay->graph, 0))
        return;
    forget(replay);
    (void)cudaGetLastError();
    cuda->failure.kind = ERROR_NONE;
    cuda->backend.distrusted |= FAST_REPLAY;
}

/* Whether the held commands went as a graph. */
static bool replayed(Cuda *cuda)
{
    if (cuda->held.count < FEWEST_REPLAYED || cuda->backend.distrusted & FAST_REPLAY)
        return false;
    Replay *replay = replay_for(cuda);
    replay->latest = ++cuda->starts;
    if (++replay->times == TIMES_BEFORE_REPLAY)
        capture(cuda, replay);
    if (!replay->runnable)
        return false;
    for (size_t i = 0; i < cuda->held.count; i++) {
        Command *known = &replay->list.commands[i];
        if (same_arguments(*known, cuda->held.commands[i]))
            continue;
        memcpy(known->arguments, cuda->held.commands[i].arguments, known->bytes);
        void *arguments[MOST_ARGUMENTS];
        cudaKernelNodeParams launch = launch_of(known, arguments);
        (void)CALL(cuda, cudaGraphExecKernelNodeSetParams, replay->runnable, known->node, &launch);
    }
    (void)CALL(cuda, cudaGraphLaunch, replay->runnable, cuda->stream);
    return true;
}

static void cuda_start(Backend *backend)
{
    Cuda *cuda = cuda_of(backend);
    size_t count = cuda->failure.kind != ERROR_NONE || replayed(cuda) ? 0 : cuda->held.count;
    for (size_t i = 0; i < count && cuda->failure.kind == ERROR_NONE; i++)
        cuda->held.commands[i].issue(cuda, &cuda->held.commands[i]);
    cuda->held.count = 0;
}

template <typename Argument> static uint16_t add_argument(Command *command, Argument argument)
{
    size_t offset = command->bytes;
    memcpy(command->arguments + offset, &argument, sizeof argument);
    command->bytes += CEIL_DIV(sizeof argument, sizeof(void *)) * sizeof(void *);
    return static_cast<uint16_t>(offset);
}

template <typename... Arguments>
static Command *hold(Cuda *cuda, void (*issue)(Cuda *, Command *), Arguments... arguments)
{
    static_assert(sizeof...(Arguments) <= MOST_ARGUMENTS &&
                      (MAX(sizeof(Arguments), sizeof(void *)) + ...) <= MOST_ARGUMENT_BYTES,
                  "the arguments fit");
    if (cuda->held.count == MOST_COMMANDS)
        cuda_start(&cuda->backend);
    Command *command = &(cuda->held.commands[cuda->held.count++] = Command{});
    command->issue = issue;
    size_t i = 0;
    ((command->offsets[i++] = add_argument(command, arguments)), ...);
    return command;
}

/* For what is not a kernel. Its one argument must have no padding. */
template <typename Argument> static Argument argument_of(const Command *command)
{
    Argument argument;
    memcpy(&argument, command->arguments, sizeof argument);
    return argument;
}

template <typename... Parameters, typename... Arguments>
static void hold_kernel(Cuda *cuda, const char *name, void (*kernel)(Parameters...), dim3 grid,
                        Arguments... arguments)
{
    Command *command = hold<Parameters...>(cuda, issue_kernel, arguments...);
    command->kernel = KERNEL_ADDRESS(kernel);
    command->name = name;
    command->grid = grid;
}

/* The one way that a kernel is launched. Every block has THREADS threads. */
#define LAUNCH(cuda, kernel, ...) hold_kernel(cuda, __func__, kernel, __VA_ARGS__)

static unsigned blocks_for(size_t items, size_t per_block, size_t most = MOST_BLOCKS)
{
    return static_cast<unsigned>(CLAMP(CEIL_DIV(items, per_block), 1, most));
}
