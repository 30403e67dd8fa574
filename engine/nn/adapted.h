/* Frozen linear layers with LoRA's adapters. */
#ifndef STOKER_NN_ADAPTED_H
#define STOKER_NN_ADAPTED_H

#include "engine/nn/layers.h"

/*
 * Stores the layers end to end if they are frozen, so that one matmul can apply them all. They take
 * the same input, all have biases or none has, and there are at most MOST_ADAPTERS. Call it before
 * their weights are loaded.
 */
void linears_join(Parameters *parameters, const Linear *const *linears, size_t count);
/*
 * Whether this pass can apply the layers at once. It cannot if their weights have different dtypes,
 * or if each adapter drops inputs of its own.
 */
bool linears_are_joined(const Tape *tape, const Linear *const *linears, size_t count);

/*
 * Applies one frozen layer, or several joined ones, whose outputs then lie side by side. Adds
 * `residual`, unless that is NULL.
 */
Tensor *adapted_forward(Tape *tape, const Linear *const *linears, size_t count, Tensor *x,
                        Tensor *residual);

#endif
