/* One process's work on one run: a new one, or one that resumes, forks or replays another. */
#ifndef STOKER_TRAIN_JOB_JOB_H
#define STOKER_TRAIN_JOB_JOB_H

#include "engine/base/path.h"
#include "engine/learner/learner.h"
#include "engine/recipe/recipe.h"
#include "engine/run/host/live_run.h"
#include "engine/train/callback.h"

typedef enum JobKind { JOB_NEW, JOB_RESUME, JOB_FORK, JOB_REPLAY } JobKind;

/* Its strings must outlive the job. */
typedef struct JobRequest {
    JobKind kind;
    Recipe *recipe;      /* JOB_NEW: a finished one, whose contents the job takes over */
    const char *origin;  /* the others: the folder of the run to start from */
    int64_t from;        /* JOB_FORK: a step, FROM_BEST or FROM_NEWEST */
    TextList overrides;  /* JOB_RESUME and JOB_FORK: "KEY=VALUE" */
    const char *run_dir; /* NULL for the next free name */
    const char *name;    /* of a fork or a replay; NULL for the origin's */
    const char *device;
    bool queued;
    double rung;    /* the share of its length at which a trial stops itself, or 0 */
    int threads;    /* 0: as before, or as many as there is room for */
    Ranks *ranks;   /* of which this is rank 0, or NULL */
    bool own_ranks; /* Stoker has launched them itself */
    bool trusted;   /* the origin's callbacks may be run, whoever wrote them */

    /* A program gives the same overrides every time, so those that the run began with are ignored.
     */
    bool from_program;
    Supplied supplied;
    /* Adds the recipe's libraries and a program's own callbacks. */
    bool (*add_callbacks)(void *context, Trainer *trainer, Error *error);
    void *context;
} JobRequest;

typedef struct Job {
    JobRequest request;
    Path run;
    RunStatus status; /* before: the origin's; after job_run: the last */
    bool began;       /* the data and settings were sound, and the run went live */
    Label device;     /* that the queue has found */
    LiveRun live;
    Trainer *trainer;
} Job;

/* Makes or locks the folder and shows the run as starting. This is quick. If it succeeds, job_run
 * must follow. */
bool job_prepare(Job *job, const JobRequest *request, CommandQueue *queue, Error *error);

/* Loads and trains on the calling thread, then frees all that the job holds and closes the queue.
 * A job that fails before it has begun leaves no trace. A stop on request is a success. */
bool job_run(Job *job, Error *error);

#endif
