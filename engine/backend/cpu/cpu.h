/* The CPU back end. Its operations share work among OpenMP threads and hand each piece to a serial,
 * vectorised kernel (kernels.h). No result but the matrix library's depends on how work is shared.
 */
#ifndef STOKER_BACKEND_CPU_CPU_H
#define STOKER_BACKEND_CPU_CPU_H

#include "engine/backend/backend.h"

/* Takes the best kernels that the processor runs, or those that $STOKER_KERNELS names. */
Backend *cpu_open(int threads, Error *error);
/* NULL if bf16 is fast here; otherwise what it "needs". Its operations work either way. */
const char *cpu_lacks_bf16(Backend *backend);

#endif
