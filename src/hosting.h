/* Running a job on a worker thread, behind a dashboard, plain lines or nothing at all. */
#ifndef STOKER_HOSTING_H
#define STOKER_HOSTING_H

#include "engine/script/job.h"
#include "engine/train/job/job.h"
#include "src/options.h"

/* Completes the request from the options. Returns when the run has ended, detached or not. */
bool hosting_run(JobRequest request, const Options *options, Error *error);
/* The same for a script. */
bool hosting_run_script(ScriptRequest request, const Options *options, Error *error);
/* A sweep of that plan, which it borrows: a new one, or with an `origin` that one again. */
bool hosting_run_sweep(const char *origin, json_t *plan, const Options *options, Error *error);

#endif
