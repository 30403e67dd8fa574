/* x W', and its gradients, for those who write layers. The arithmetic is in the form of x. */
#ifndef STOKER_NN_PRODUCT_H
#define STOKER_NN_PRODUCT_H

#include "engine/nn/tape.h"

typedef struct Product {
    Tensor *weight;
    const void *operand; /* the weights as the matmuls read them; NULL when memory is out */
    FloatForm form, operand_form;
    float scale; /* as in Matmul */
} Product;

/* For inputs of that form. It brings the working copy up to date, or makes one for this pass. */
Product product_with(Tape *tape, Tensor *weight, FloatForm form, float scale);
void product_forward(Tape *tape, const Product *product, const Tensor *y, const void *x, bool adds);
/* Takes dy, of so many rows, back to W, and to `dx`. */
void product_backward(Tape *tape, const Product *product, GradientSink dx, const void *x,
                      const void *dy, size_t rows);

#endif
