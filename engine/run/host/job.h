/* A job is one process's work on one run. Built-in runs, scripts and sweeps share this life cycle,
 * and each supplies its own steps as a RunKind:
 *
 *     job_prepare    take_folder, prepare; the run shows as starting or queued, and takes commands
 *     job_run        before_turn, the wait in the queue, start; the run shows as running;
 *                    work; the last status is written; after_end; the lock goes; release
 *
 * A job that fails before it has started leaves no trace, unless it was queued. */
#ifndef STOKER_RUN_HOST_JOB_H
#define STOKER_RUN_HOST_JOB_H

#include "engine/run/host/obey.h"

typedef struct Job Job;

typedef struct RunKind {
    const RunControls *controls;
    size_t worker_bytes; /* of the kind's own state, which starts as zeros */
    /* Locks the run with live_run_create, live_run_reopen or live_run_take_over, and sets job->run.
     */
    bool (*take_folder)(Job *job, CommandQueue *queue, Error *error);
    /* Writes the files that the run needs from its first moment. It must be quick. */
    bool (*prepare)(Job *job, Error *error);
    /* Does slow work that cannot wait in the queue, and names the device to wait for. May be NULL.
     */
    bool (*before_turn)(Job *job, Error *error);
    /* Opens the events, and loads or launches whatever does the work. */
    bool (*start)(Job *job, Error *error);
    bool starts_quickly; /* so job_prepare calls `start`, unless the run is queued */
    /* The kind's loop. It returns with the run's `ending` set, and its last state published. */
    void (*work)(Job *job);
    /* Is called once the last status is on disk, while the run is still locked. May be NULL. */
    void (*after_end)(Job *job);
    /* Frees what the worker holds, however far the job has come. */
    void (*release)(Job *job);
} RunKind;

struct Job {
    const RunKind *kind;
    const void *request; /* of a type that the kind chooses. It must outlive the job. */
    bool queued;
    Label device; /* that the queue waits for, and then the one that it has found; "" for all */
    int gpus;     /* among which the queue may choose */

    Path run;
    RunStatus status; /* at first the origin's, if there is one; after job_run, the run's last */
    bool began;       /* there is a run to report on */
    bool has_exit_status; /* the user's own program has ended, with this status for Stoker to pass
                             on */
    int exit_status;
    LiveRun live;
    void *worker;
};

/* Makes or locks the folder, and opens the control socket. Only `kind`, `request` and `queued` are
 * set, and the rest is zero. If this succeeds, job_run must follow. */
bool job_prepare(Job *job, CommandQueue *queue, Error *error);
/* Works on the calling thread until the run ends. Then it frees all that the job holds, and closes
 * the queue. A stop is a success. On a failure, the error's kind is the status to exit with. */
bool job_run(Job *job, Error *error);

#endif
