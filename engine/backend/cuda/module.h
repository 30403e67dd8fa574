/*
 * The interface between the program and its CUDA module. The module is loaded at run time and calls
 * nothing in the program, so one binary runs with or without a GPU.
 */
#ifndef STOKER_BACKEND_CUDA_MODULE_H
#define STOKER_BACKEND_CUDA_MODULE_H

#include "engine/backend/backend.h"
#include "engine/base/module.h"
#include "engine/base/path.h"

/* Copies of NVIDIA's libraries that pip has installed, for a machine that has no others. "" for
 * none. */
typedef struct PipLibraries {
    Path cublas, nccl;
} PipLibraries;

typedef struct CudaModule {
    ModuleHead head;            /* `table_bytes` is the size of BackendOps */
    int (*count)(Error *error); /* the number of GPUs; if 0, `error` says why */
    Backend *(*open)(int index, Precision precision, const PipLibraries *libraries, Error *error);
} CudaModule;

#endif
