/* `stoker run`: hosting a run whose work is the user's own command. */
#ifndef STOKER_SCRIPT_JOB_H
#define STOKER_SCRIPT_JOB_H

#include <sys/types.h>

#include "engine/recipe/recipe.h"
#include "engine/run/host/job.h"
#include "engine/script/rerun/rerun.h"

/* Where the script runs. */
typedef struct Workplace {
    Path folder;
    Path files; /* for a mirror: the value of STOKER_FILES, which tells the agent of it; or "" */
} Workplace;

/* The request's strings must outlive the job. */
typedef struct ScriptRequest {
    TextList command;   /* for a new run, or in place of the origin's */
    const char *origin; /* the run to resume, fork or replay, or NULL */
    TextList overrides;
    const char *run_dir; /* NULL for the next free name */
    const char *mode;    /* one of the modes in relay.h */
    const char *name;    /* NULL names the run after the script */
    bool paused, trusted, queued;
    bool takes_over; /* this host was started by the relay of `origin`, whose script is running */
    Purpose purpose; /* with an origin: PURPOSE_RESUME, PURPOSE_FORK or PURPOSE_REPLAY */
    int64_t from;    /* for a fork: a step, FROM_NEWEST or FROM_BEST */
    int64_t retries; /* 0 leaves the origin's */
    bool checks;     /* `stoker check`: the agent ends the script once its checks are made */
    bool requeues;   /* its Slurm job, if it is in one */
    /* These may be NULL. The first may change the workplace, which starts as the user's folder. The
     * second follows the script's end. */
    bool (*enter)(const char *run, const char *program, Workplace *workplace, Error *error);
    bool (*leave)(const char *run, const char *folder, Error *error);
    void (*on_start)(pid_t group); /* gets the script's process group; may be NULL */
} ScriptRequest;

/* Prepares a script's job, as job_prepare does, and starts the command unless it is queued. The
 * request must outlive the job. If the script fails, or ends on a signal that Stoker passed on,
 * job_run gives its exit status as the error's kind. */
bool script_job_prepare(Job *job, const ScriptRequest *request, CommandQueue *queue, Error *error);

#endif
