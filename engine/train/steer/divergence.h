/* A built-in run's part in the policy for non-finite values, which is in
 * engine/run/host/nonfinite.h. The weights have not been touched. */
#ifndef STOKER_TRAIN_STEER_DIVERGENCE_H
#define STOKER_TRAIN_STEER_DIVERGENCE_H

#include "engine/train/steer/steering.h"

/* Names the layer and follows train.on_nonfinite. Returns whether the update is to be skipped;
 * otherwise the run has been paused, rolled back or ended. */
bool divergence_skips(Steering *steering);
/* Carries out the policy `rollback`. `worker` is a Steering. */
bool divergence_retry_at_half_rate(void *worker, Error *error);

/* Returns the step to roll back to, or 0 for the start. That is the newest checkpoint before the
 * current step, because the current weights may be the cause. Soon after a manual rise of the rate,
 * it is the newest checkpoint from before the rise. */
int64_t divergence_rollback_step(const Trainer *trainer);

#endif
