/* Takes a prepared job to a trainer that is ready for its next update. */
#ifndef STOKER_TRAIN_JOB_LAUNCH_H
#define STOKER_TRAIN_JOB_LAUNCH_H

#include "engine/train/job/job.h"
#include "engine/train/steer/steering.h"

/* Only the status is written until the data and all settings have been checked. `before` is the
 * origin's status. */
bool launch(Steering *steering, const TrainRequest *request, const RunStatus *before, Error *error);

#endif
