/* From a prepared job to a trainer that is ready for its next update. */
#ifndef STOKER_TRAIN_JOB_LAUNCH_H
#define STOKER_TRAIN_JOB_LAUNCH_H

#include "engine/train/job/job.h"
#include "engine/train/steer/steering.h"

/* Nothing but the status is written until the data and all settings have proved sound. */
bool launch(Steering *steering, const Job *job, Error *error);

#endif
