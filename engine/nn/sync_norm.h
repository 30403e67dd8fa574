/*
 * Synchronised batch norm, for a micro-batch that is divided among ranks. Each rank runs the usual
 * operation on its own rows. The columns' sums are combined on the host, and a second pass with
 * frozen statistics corrects the result.
 */
#ifndef STOKER_NN_SYNC_NORM_H
#define STOKER_NN_SYNC_NORM_H

#include "engine/nn/tape.h"

void sync_norm_forward(Tape *tape, float *y, const float *x, const Normalization *n,
                       const RunningStatistics *running);
/*
 * Replaces the gradient of y with that of x, and adds this rank's part of the gradients of `gain`
 * and `shift`.
 */
void sync_norm_backward(Tape *tape, float *gradient, Tensor *gain, Tensor *shift, const float *x,
                        const Normalization *n);

#endif
