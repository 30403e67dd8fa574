/* From a prepared job to a trainer that is ready for its next update. */
#ifndef STOKER_TRAIN_JOB_LAUNCH_H
#define STOKER_TRAIN_JOB_LAUNCH_H

#include "engine/train/job/job.h"
#include "engine/train/trainer.h"

/* Nothing but the status is written until the data and all settings have proved sound. */
bool launch(Trainer *trainer, const Job *job, Error *error);

/* overrides.c: sorts the --set arguments of a resume or fork. Paths of moved data go into the
 * journal's recipe; the rest are returned as an entry's "set". NULL for one that cannot apply. */
json_t *launch_sort_overrides(Journal *journal, const JobRequest *request, Error *error);

#endif
