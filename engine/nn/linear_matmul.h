/* x W', and its gradients, for use in layers. The arithmetic is in the dtype of x. */
#ifndef STOKER_NN_LINEAR_MATMUL_H
#define STOKER_NN_LINEAR_MATMUL_H

#include "engine/nn/tape.h"

typedef struct LinearMatmul {
    Tensor *weight;
    const void *operand; /* the weights in `operand_dtype`; NULL when out of memory */
    DType dtype, operand_dtype;
    float scale; /* as in Matmul */
} LinearMatmul;

/* The dtype that this pass multiplies by `weight` in. */
DType linear_matmul_dtype(const Tape *tape, const Tensor *weight);
/*
 * Prepares to multiply inputs of `dtype` by `weight`. If needed, it refreshes the bf16 working
 * copy, or makes a temporary one for this pass.
 */
LinearMatmul linear_matmul_with(Tape *tape, Tensor *weight, DType dtype, float scale);
void linear_matmul_forward(Tape *tape, const LinearMatmul *matmul, const Tensor *y, const void *x);
/* Given `rows` rows of dy, computes the gradient of W, and the gradient of x into `dx`. */
void linear_matmul_backward(Tape *tape, const LinearMatmul *matmul, GradientSink dx, const void *x,
                            const void *dy, size_t rows);

#endif
