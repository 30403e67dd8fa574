/* Finds and loads the CUDA module. A GPU is used only after its results agree with the CPU's. */
#ifndef STOKER_BACKEND_GPU_H
#define STOKER_BACKEND_GPU_H

#include "engine/backend/backend.h"

/*
 * Whether an NVIDIA driver is installed or a module is named. It is quick, and loads nothing
 * otherwise.
 */
bool gpu_is_likely(void);
/* Whether this process may use a GPU, working or not. A driver alone, as on a login node, is not
 * one. */
bool gpu_is_present(void);
/* Returns the number of GPUs. If that is 0, `error` says why. */
int gpu_count(Error *error);
Backend *gpu_open_unchecked(int index, Precision precision, Error *error);
/*
 * Opens a GPU and runs the quick comparison, unless this GPU, driver and build have passed it
 * before. A fast path that fails is replaced by the plain path, and the back end's `remark` says
 * so.
 */
Backend *gpu_open(int index, Precision precision, Error *error);

/* Readings from NVML. A reading is NaN if NVML does not report it, or is not installed. */
typedef struct GpuGauges {
    double percent, memory_bytes, celsius, watts;
} GpuGauges;

GpuGauges gpu_gauges(const Backend *backend);
/* Reads up to `most` of the machine's GPUs, in nvidia-smi's order. Returns how many. */
size_t gpu_all_gauges(GpuGauges *gauges, size_t most);
/* Sets the name of the machine's GPU with that number. Returns false if there is no such GPU. */
bool gpu_name(unsigned index, Label *name);

#endif
