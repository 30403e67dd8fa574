/* The one training loop. */
#ifndef STOKER_TRAIN_JOB_LOOP_H
#define STOKER_TRAIN_JOB_LOOP_H

#include "engine/train/steer/steering.h"

/* Trains until the run ends, and writes what it ends with. */
void loop_run(Steering *steering);
/* Makes one update, with no validation or checkpoint. Returns whether the step has advanced. */
bool loop_update(Steering *steering);

#endif
