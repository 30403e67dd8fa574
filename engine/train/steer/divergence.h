/* What follows a loss or gradient that is not finite. The weights have not been touched. */
#ifndef STOKER_TRAIN_STEER_DIVERGENCE_H
#define STOKER_TRAIN_STEER_DIVERGENCE_H

#include "engine/train/trainer.h"

/* Names the layer and follows train.on_nonfinite. Returns whether the update is to be skipped;
 * otherwise the run has been paused, rolled back or ended. */
bool divergence_skips(Trainer *trainer, double loss);

/* The newest checkpoint before the current step, whose own weights may be the trouble; or 0. */
int64_t divergence_refuge(const Trainer *trainer);

#endif
