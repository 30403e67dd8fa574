/*
 * The CPU back end. Its operations share work among OpenMP threads and hand each piece to a serial,
 * vectorised kernel (kernels.h). Only the BLAS library's results depend on how the work is divided.
 */
#ifndef STOKER_BACKEND_CPU_CPU_H
#define STOKER_BACKEND_CPU_CPU_H

#include "engine/backend/backend.h"

/* Uses the fastest kernels that the processor supports, or those that $STOKER_KERNELS names. */
Backend *cpu_open(int threads, Error *error);
/*
 * Returns NULL if bf16 is fast here, or else a phrase such as "needs a processor with ...". The
 * bf16 operations work either way.
 */
const char *cpu_lacks_bf16(Backend *backend);

#endif
