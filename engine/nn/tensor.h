/* A matrix of floats on the device, and its gradient. */
#ifndef STOKER_NN_TENSOR_H
#define STOKER_NN_TENSOR_H

#include <stdbool.h>
#include <stddef.h>

#include "engine/base/half.h"

typedef struct Tensor {
    void *data;
    void *gradient; /* a parameter's is always there; an activation's comes in the backward pass */
    size_t rows, columns;
    size_t first_row; /* its place in the whole batch, so that masks do not depend on the cut */
    bool wants_gradient;
    bool has_gradient; /* `gradient` holds something, so further contributions add to it */
    FloatForm form;    /* of both. Of parameters, only a frozen matrix can be in 16 bits. */
    /* Under mixed precision, a parameter's working copy in bf16. It is made when a matmul first
     * needs it, and from then on the optimizer keeps it current. */
    uint16_t *working;
    bool working_is_current;
} Tensor;

static inline size_t tensor_count(const Tensor *tensor)
{
    return tensor->rows * tensor->columns;
}

static inline size_t tensor_bytes(const Tensor *tensor)
{
    return tensor_count(tensor) * float_form_bytes(tensor->form);
}

#endif
