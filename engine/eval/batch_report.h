/* A training batch as the model got it, in the form that engine/run/batches.h gives. */
#ifndef STOKER_EVAL_BATCH_REPORT_H
#define STOKER_EVAL_BATCH_REPORT_H

#include "engine/learner/learner.h"

/* Describes the learner's batch, which must be an update's. `reason` is why it is kept, or "". */
json_t *batch_report(const Learner *learner, const char *reason);

#endif
