/* One GPU's state. The first failure is kept for `check`, and nothing is launched after it. */
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

extern "C" {
#include "engine/backend/cuda/module.h"
#include "engine/base/memory.h"
#include "engine/base/random.h"
}

constexpr unsigned WARP = 32, THREADS = 256, WARPS = THREADS / WARP;
constexpr size_t MOST_DELIVERIES = 64, MOST_ARGUMENTS = 8, MOST_ARGUMENT_BYTES = 576;
constexpr size_t MOST_COMMANDS = 4096;
constexpr size_t MOST_REPLAYS =
    64; /* ragged text has a shape for each bucket of its token counts */

struct Cuda;

/* A launch, copy or matmul that has not been given to the stream yet. */
struct Command {
    void (*issue)(Cuda *, Command *);
    /* Puts new arguments into its node of a graph; null if that cannot be done. */
    void (*set_node)(Cuda *, cudaGraphExec_t, Command *);
    const void *kernel; /* null unless this is a launch, to which the next three members belong */
    const char *name;
    dim3 grid;
    uint16_t offsets[MOST_ARGUMENTS];
    size_t bytes;
    alignas(16) char arguments[MOST_ARGUMENT_BYTES];
    cudaGraphNode_t node; /* its node in a captured graph */
};

struct CommandList {
    size_t count;
    Command commands[MOST_COMMANDS];
};

/* A recently launched list of commands, and its graph once the list has repeated often enough. */
struct Replay {
    CommandList list;
    size_t times, latest;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
};

/* A download that is on its way to the pinned buffer. */
struct Delivery {
    void *host;
    size_t offset, bytes;
};

/* Device memory that an operation has to itself while it runs. */
struct Scratch {
    void *memory;
    size_t bytes;
};

struct Cuda {
    Backend backend;
    Error failure;
    PipLibraries libraries;
    cudaStream_t stream;
    cublasHandle_t cublas;
    char *staging;
    size_t staged;
    Delivery deliveries[MOST_DELIVERIES];
    size_t delivery_count;
    cudaStream_t sum_stream; /* `sum_stream`, `reached` and `others` are for all-reduces */
    cudaEvent_t reached;
    struct ncclComm *others;
    Scratch table, partials, totals, widened, workspace;
    CommandList queued;
    Replay replays[MOST_REPLAYS];
    size_t starts;
};

static Cuda *cuda_of(Backend *backend)
{
    return reinterpret_cast<Cuda *>(backend);
}

static bool fail(Error *failure, const char *what, const char *why)
{
    if (failure->kind == ERROR_NONE) {
        failure->kind = ERROR_FAILED;
        snprintf(failure->message, sizeof failure->message, "%.200s: %.700s", what, why);
    }
    return false;
}

static bool succeeded(Error *failure, const char *call, cudaError_t status)
{
    return status == cudaSuccess || fail(failure, call, cudaGetErrorString(status));
}

/* Calls the CUDA runtime, unless an earlier call has failed. Evaluates to true on success. */
#define CALL(cuda, function, ...)          \
    ((cuda)->failure.kind == ERROR_NONE && \
     succeeded(&(cuda)->failure, #function, function(__VA_ARGS__)))

#ifndef OPEN_LIBRARY
#define OPEN_LIBRARY(name) dlopen(name, RTLD_NOW | RTLD_LOCAL)
#define FIND_IN_LIBRARY(library, name) dlsym(library, #name)
#endif
#define BIND(pointer, name) \
    (pointer = reinterpret_cast<decltype(pointer)>(FIND_IN_LIBRARY(library, name)))
