/* Every operation of a back end against the CPU's, on the same inputs at awkward sizes. The tests,
 * `stoker devices --check` and a GPU's first use all run this. */
#ifndef STOKER_BACKEND_COMPARISON_H
#define STOKER_BACKEND_COMPARISON_H

#include "engine/backend/backend.h"

/* In 32 bits, a difference is relative to the largest value of its output, or to 1 if that is less.
 * In bf16 it is relative to the value's own size plus the output's root mean square. */
typedef struct Agreement {
    const char *name;
    double worst, tolerance;
    size_t rows, columns; /* where the worst was */
    bool holds;
    FastWay fast_way; /* that the operation may have taken */
} Agreement;

extern const size_t comparison_count;

/* Whether the operation takes activations in that form. */
bool comparison_applies(size_t index, FloatForm form);
/* The CPU's side is always in 32 bits. A quick one takes a few small sizes. False when a back end
 * has failed outright. */
bool comparison_run(size_t index, Backend *backend, FloatForm form, bool quick,
                    Agreement *agreement, Error *error);

#endif
