/*
 * The interface between the program and its CUDA module. The module is loaded at run time and calls
 * nothing in the program, so one binary runs with or without a GPU.
 */
#ifndef STOKER_BACKEND_CUDA_MODULE_H
#define STOKER_BACKEND_CUDA_MODULE_H

#include "engine/backend/backend.h"
#include "engine/base/module.h"

typedef struct CudaModule {
    ModuleHead head;            /* `table_bytes` is the size of BackendOps */
    int (*count)(Error *error); /* the number of GPUs; if 0, `error` says why */
    Backend *(*open)(int index, Precision precision, Error *error);
} CudaModule;

#endif
