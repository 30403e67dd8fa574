/* What comparison.c runs: each operation, on random inputs, keeping what it makes. */
#ifndef STOKER_BACKEND_TRIAL_H
#define STOKER_BACKEND_TRIAL_H

#include "engine/backend/backend.h"
#include "engine/base/memory.h"

enum { MOST_HELD = 64, FIELDS = 2 };

typedef struct Result {
    double value, scale;
} Result;

/* One operation at one size on one back end. Once memory is out, it is not called again. */
typedef struct Trial {
    Backend *backend;
    size_t rows, columns, count;
    /* bf16 is tried against 32 bits. Both sides then draw coarse numbers, which it holds exactly.
     */
    FloatForm form;
    bool coarse;
    void *held[MOST_HELD];
    size_t held_count;
    Buffer results;
} Trial;

#define DO(t, operation, ...) \
    ((t)->results.failed ? (void)0 : (t)->backend->ops->operation((t)->backend, __VA_ARGS__))

typedef enum Draw { DRAW_NORMAL, DRAW_POSITIVE, DRAW_BELOW, DRAW_IDS } Draw;

/* Device memory that the trial holds. Outputs start random too, so that an element left unwritten
 * shows. */
void *trial_draw(Trial *t, size_t count, Draw draw, size_t limit);
void *trial_draw_activations(Trial *t, size_t count);
void trial_keep(Trial *t, const float *device, size_t count);
void trial_keep_activations(Trial *t, const void *device, size_t count);
void trial_keep_number(Trial *t, double value);

typedef struct TriedOperation {
    const char *name;
    void (*try)(Trial *t);
    FastWay fast_way;
    double bf16_tolerance; /* 0: it is in 32 bits alone */
} TriedOperation;

/* comparison_count of them; the first is the matmuls. */
extern const TriedOperation tried_operations[];

#endif
