/*
 * Compares every operation of a back end with the CPU's, on the same inputs at awkward sizes. The
 * tests, `stoker devices --check` and a GPU's first use all run this comparison.
 */
#ifndef STOKER_BACKEND_COMPARISON_H
#define STOKER_BACKEND_COMPARISON_H

#include "engine/backend/backend.h"

/*
 * How closely one operation agrees with the CPU. In fp32, each difference is divided by the
 * output's largest magnitude, or by 1 if that is larger. In bf16, it is divided by the value's own
 * magnitude plus the output's root mean square.
 */
typedef struct Agreement {
    const char *name;
    double worst, tolerance;
    size_t rows, columns; /* the size that gave the worst difference */
    bool holds;
    FastPath fast_path; /* the fast path that the operation may have taken */
} Agreement;

extern const size_t comparison_count;

/* Whether operation `index` supports activations in `dtype`. */
bool comparison_applies(size_t index, DType dtype);
/*
 * Compares operation `index`. The CPU reference always runs in fp32. With `quick`, only a few small
 * sizes are tried. Returns false only if a back end fails, not if the results differ.
 */
bool comparison_run(size_t index, Backend *backend, DType dtype, bool quick, Agreement *agreement,
                    Error *error);

#endif
