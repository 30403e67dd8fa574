/* The job of a built-in run: a new run, or one that resumes, forks or replays another. */
#ifndef STOKER_TRAIN_JOB_JOB_H
#define STOKER_TRAIN_JOB_JOB_H

#include "engine/base/path.h"
#include "engine/learner/learner.h"
#include "engine/recipe/recipe.h"
#include "engine/run/host/job.h"
#include "engine/train/callback.h"

typedef enum JobKind { JOB_NEW, JOB_RESUME, JOB_FORK, JOB_REPLAY } JobKind;

/* The request's strings must outlive the job. */
typedef struct TrainRequest {
    JobKind kind;
    Recipe *recipe;      /* JOB_NEW: a finished recipe, whose contents the job takes over */
    const char *origin;  /* the other kinds: the folder of the run to start from */
    int64_t from;        /* JOB_FORK: a step, FROM_BEST or FROM_NEWEST */
    TextList overrides;  /* JOB_RESUME and JOB_FORK: "KEY=VALUE" */
    const char *run_dir; /* NULL for the next free name */
    const char *name;    /* of a fork or a replay; NULL for the origin's */
    const char *device;
    bool queued;
    double rung;    /* the share of its length at which a trial stops itself, or 0 */
    int threads;    /* 0 for the origin's count, or else as many as there is room for */
    Ranks *ranks;   /* NULL for a single process; otherwise this is rank 0 */
    bool own_ranks; /* Stoker has launched the ranks itself */
    bool trusted;   /* the origin's callbacks may be run, whoever wrote them */

    /* The request comes from a program that uses the library. A program gives the same overrides
     * every time, so those that the run began with are ignored. */
    bool from_program;
    Supplied supplied;
    /* Adds the recipe's libraries and a program's own callbacks. */
    bool (*add_callbacks)(void *context, Trainer *trainer, Error *error);
    void *context;
} TrainRequest;

/* Prepares a job that trains, as job_prepare does. The request must outlive the job. */
bool train_job_prepare(Job *job, const TrainRequest *request, CommandQueue *queue, Error *error);

#endif
