/* Feature-interaction layers of click-through models. */
#ifndef STOKER_NN_INTERACTION_H
#define STOKER_NN_INTERACTION_H

#include "engine/nn/layers.h"

/* Concatenates the columns of a and b. */
Tensor *join_forward(Tape *tape, Tensor *a, Tensor *b);
/* Sums each row: [rows, 1]. */
Tensor *sum_forward(Tape *tape, Tensor *x);
/* The dot products of all pairs among the last `fields` vectors of each row, or their sum. */
Tensor *pairs_forward(Tape *tape, Tensor *x, size_t fields, size_t width, bool summed);

/*
 * A cross layer. If the weight is a matrix: x + x0 * (W x + b) (DCN v2, Wang et al. 2021). If it is
 * one row: x + (w . x) x0 + b (DCN, 2017).
 */
Tensor *cross_forward(Tape *tape, const Linear *layer, Tensor *x, Tensor *x0);

#endif
