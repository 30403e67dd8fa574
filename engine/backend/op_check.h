/*
 * The checks that comparison.c runs. Each runs one operation on random inputs, and records the
 * outputs.
 */
#ifndef STOKER_BACKEND_OP_CHECK_H
#define STOKER_BACKEND_OP_CHECK_H

#include "engine/backend/backend.h"
#include "engine/base/memory.h"

enum { MOST_HELD = 64, FIELDS = 2 };

typedef struct Result {
    double value, scale;
} Result;

/*
 * One operation at one size on one back end. After an allocation fails, no more operations are
 * called.
 */
typedef struct OpCheck {
    Backend *backend;
    size_t rows, columns, count;
    /*
     * bf16 is compared with fp32. Both sides then draw coarse numbers, which bf16 represents
     * exactly.
     */
    DType dtype;
    bool coarse;
    bool is_roomy; /* the device has the memory for a real model's sizes */
    void *held[MOST_HELD];
    size_t held_count;
    Buffer results;
} OpCheck;

#define DO(t, operation, ...) \
    ((t)->results.failed ? (void)0 : (t)->backend->ops->operation((t)->backend, __VA_ARGS__))

typedef enum Draw { DRAW_NORMAL, DRAW_POSITIVE, DRAW_BELOW, DRAW_IDS } Draw;

/*
 * Returns random device memory, which the check owns. Outputs start random too, so that an element
 * left unwritten is noticed.
 */
void *op_check_draw(OpCheck *t, size_t count, Draw draw, size_t limit);
void *op_check_draw_activations(OpCheck *t, size_t count);
void op_check_keep(OpCheck *t, const float *device, size_t count);
void op_check_keep_activations(OpCheck *t, const void *device, size_t count);
void op_check_keep_number(OpCheck *t, double value);

typedef struct CheckedOperation {
    const char *name;
    void (*run)(OpCheck *t);
    FastPath fast_path;
    double bf16_tolerance; /* 0 if the operation supports only fp32 */
    bool has_own_size;
} CheckedOperation;

/* There are comparison_count entries. The first two are matmuls. */
extern const CheckedOperation checked_operations[];

#endif
