/* Hosting a sweep: a run like any other, whose work is to hand out trials and to take in their
 * ends. */
#ifndef STOKER_SRC_SWEEP_HOST_H
#define STOKER_SRC_SWEEP_HOST_H

#include "engine/run/status.h"
#include "src/options.h"

typedef struct SweepJob {
    Path run;
    RunStatus status; /* before: the origin's; after sweep_job_run: the last */
    struct Overseer *overseer;
} SweepJob;

/* Makes the folder or, with an `origin`, locks that one. If this succeeds, sweep_job_run must
 * follow; otherwise no trace is left. */
bool sweep_job_prepare(SweepJob *job, const char *origin, json_t *plan, const Options *options,
                       CommandQueue *queue, Error *error);
/* On the calling thread, until no trial is left or the sweep is stopped. It fails if none has a
 * score. */
bool sweep_job_run(SweepJob *job, Error *error);

#endif
