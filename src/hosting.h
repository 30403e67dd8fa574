/* Running a job on a worker thread, behind a dashboard, plain lines or nothing at all. */
#ifndef STOKER_HOSTING_H
#define STOKER_HOSTING_H

#include "engine/script/job.h"
#include "engine/train/job/job.h"
#include "src/options.h"

/* Completes the request from the options. Returns when the run has ended, detached or not. */
bool hosting_run(TrainRequest request, const Options *options, Error *error);
/* The same for a script. */
bool hosting_run_script(ScriptRequest request, const Options *options, Error *error);
/* The same for `stoker check`, in the folder `run`. It succeeds if the script began at all. */
bool hosting_check_script(TextList command, const char *run, const Options *options, Error *error);
/* The same for a sweep of that plan, which it borrows. `origin` is the sweep to resume, or NULL. */
bool hosting_run_sweep(const char *origin, json_t *plan, const Options *options, Error *error);

#endif
