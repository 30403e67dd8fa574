/* The program's side of the CUDA module: finding it, and trusting a GPU only once it has agreed
 * with the CPU. */
#ifndef STOKER_BACKEND_GPU_H
#define STOKER_BACKEND_GPU_H

#include "engine/backend/backend.h"

/* Whether there is any sign of a GPU. This is quick, and loads nothing where there is none. */
bool gpu_is_likely(void);
/* With none, `error` says why. */
int gpu_count(Error *error);
Backend *gpu_open_unchecked(int index, Precision precision, Error *error);
/* Runs the quick comparison first, unless this GPU, driver and build have passed it before. A fast
 * way that fails it gives way to the plain one, with a remark. */
Backend *gpu_open(int index, Precision precision, Error *error);

/* From NVML; NaN for what it does not tell, or where the driver has none. */
typedef struct GpuGauges {
    double percent, memory_bytes, celsius, watts;
} GpuGauges;

GpuGauges gpu_gauges(const Backend *backend);

#endif
