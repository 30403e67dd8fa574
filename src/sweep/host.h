/* Hosting a sweep. It is a run like any other, whose work is to start trials and to collect their
 * results. */
#ifndef STOKER_SRC_SWEEP_HOST_H
#define STOKER_SRC_SWEEP_HOST_H

#include "engine/run/host/job.h"
#include "src/options.h"

typedef struct SweepRequest {
    const char *origin; /* the sweep to resume, or NULL for a new one */
    json_t *plan;       /* borrowed */
    const Options *options;
} SweepRequest;

/* Prepares a sweep's job, as job_prepare does. The request must outlive the job. The job runs until
 * no trial is left or the sweep is stopped, and it fails if no trial has a score. */
bool sweep_job_prepare(Job *job, const SweepRequest *request, CommandQueue *queue, Error *error);

#endif
