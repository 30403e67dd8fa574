/* A block's threads as fibers, with barriers and the exchanges of a warp. The switch is x86-64
 * assembly, because swapcontext would make a system call for each of many millions of switches. */
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

dim3 threadIdx, blockIdx, gridDim;

extern "C" {
extern char __start_emulated_shared[], __stop_emulated_shared[];
/* Pushes the callee-saved registers, stores the stack pointer in *from, and resumes on `to`. */
void switch_stack(void **from, void *to);
}

asm(".text\n.hidden switch_stack\n.globl switch_stack\nswitch_stack:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

namespace
{
constexpr unsigned LANES = 32, MOST_THREADS = 1024, STACK_WORDS = 8192, SAVED_REGISTERS = 6;

struct Barrier {
    unsigned arrived, round;
};

struct Fiber {
    void *stack;
    const Barrier *awaited;
    unsigned round;
    bool done;
};

struct Warp {
    Barrier barrier;
    uint64_t values[2][LANES]; /* two sets, so that a lane can write while others still read */
};

alignas(16) void *stacks[MOST_THREADS][STACK_WORDS];
Fiber fibers[MOST_THREADS];
Warp warps[MOST_THREADS / LANES];
Barrier block;
unsigned thread_count;
void *scheduler;
const std::function<void()> *current_kernel;

/* A fiber's main loop, which runs its thread of one block after another. */
void serve()
{
    for (;;) {
        (*current_kernel)();
        fibers[threadIdx.x].done = true;
        switch_stack(&fibers[threadIdx.x].stack, scheduler);
    }
}

void await(Barrier *barrier, unsigned members)
{
    Fiber *fiber = &fibers[threadIdx.x];
    fiber->awaited = barrier;
    fiber->round = barrier->round;
    if (++barrier->arrived == members)
        *barrier = {0, barrier->round + 1};
    switch_stack(&fiber->stack, scheduler);
}

/* Runs the warp's lanes until none can go on. Returns whether any could. */
bool run_warp(unsigned warp, bool reversed)
{
    bool any = false;
    for (bool moved = true; moved; any |= moved) {
        moved = false;
        for (unsigned i = 0; i < LANES; i++) {
            Fiber *fiber = &fibers[threadIdx.x = warp * LANES + (reversed ? LANES - 1 - i : i)];
            if (fiber->done || (fiber->awaited && fiber->awaited->round == fiber->round))
                continue;
            fiber->awaited = nullptr;
            switch_stack(&scheduler, fiber->stack);
            moved = true;
        }
    }
    return any;
}
} // namespace

void emulation::require(bool holds, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "emulation: %s\n", complaint);
    abort();
}

void __syncthreads()
{
    await(&block, thread_count);
}

const uint64_t *emulation::exchange(unsigned lanes, uint64_t own)
{
    require(lanes == 0xFFFFFFFFU, "only whole warps exchange values");
    Warp *warp = &warps[threadIdx.x / LANES];
    uint64_t *values = warp->values[warp->barrier.round % 2];
    values[threadIdx.x % LANES] = own;
    await(&warp->barrier, LANES);
    return values;
}

void emulation::run_block(unsigned threads, const std::function<void()> &kernel)
{
    bool reversed = getenv("EMULATION_REVERSED");
    require(threads % LANES == 0, "a block must be of whole warps");
    memset(__start_emulated_shared, 0xFF, __stop_emulated_shared - __start_emulated_shared);
    thread_count = threads;
    current_kernel = &kernel;
    for (unsigned i = 0; i < threads; i++) {
        fibers[i].done = false;
        if (!fibers[i].stack) {
            stacks[i][STACK_WORDS - 2] = reinterpret_cast<void *>(serve);
            fibers[i].stack = &stacks[i][STACK_WORDS - 2 - SAVED_REGISTERS];
        }
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (unsigned i = 0, count = threads / LANES; i < count; i++)
            moved |= run_warp(reversed ? count - 1 - i : i, reversed);
    }
    for (unsigned i = 0; i < threads; i++)
        require(fibers[i].done, "a thread waits at a barrier that others never reach");
}
