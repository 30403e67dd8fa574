/* A matrix of floats on the device, and its gradient. */
#ifndef STOKER_NN_TENSOR_H
#define STOKER_NN_TENSOR_H

#include <stdbool.h>
#include <stddef.h>

#include "engine/base/half.h"

typedef struct Tensor {
    void *data;
    void *gradient; /* always allocated for a parameter; for an activation, in the backward pass */
    size_t rows, columns;
    /*
     * Its offset in the whole batch, so that dropout masks do not depend on how the batch is split.
     */
    size_t first_row;
    bool wants_gradient;
    bool has_gradient; /* `gradient` holds something, so further contributions add to it */
    DType dtype; /* of the data and gradient. The only 16-bit parameters are frozen matrices. */
    /* Under mixed precision, a parameter's working copy in bf16. It is made when a matmul first
     * needs it, and from then on the optimizer keeps it current. */
    uint16_t *working;
    bool working_is_current;
    /* After tape_discard, the step that can make the data again. Read it through tape_data. */
    const struct TapeStep *maker;
} Tensor;

static inline size_t tensor_count(const Tensor *tensor)
{
    return tensor->rows * tensor->columns;
}

static inline size_t tensor_bytes(const Tensor *tensor)
{
    return tensor_count(tensor) * dtype_bytes(tensor->dtype);
}

#endif
