/* A script's run inside a Slurm batch job comes back by itself. It stops shortly before the job's
 * time limit, and requeues the job after that stop or any SIGTERM that is not a cancellation. When
 * the job runs again, its `stoker run` finds the run and resumes it. */
#ifndef STOKER_SCRIPT_RERUN_SLURM_H
#define STOKER_SCRIPT_RERUN_SLURM_H

#include "engine/base/path.h"
#include "engine/base/text.h"
#include "engine/recipe/recipe.h"

typedef struct Script Script;

/* Start from {0}. */
typedef struct SlurmJob {
    bool can_requeue;
    double starts, ends; /* by the calendar; `ends` is infinite with no limit */
    double asked_at;     /* by the clock: when Slurm last said so */
    bool is_requeued;
} SlurmJob;

/* Names this process's job and task, or is "" outside Slurm. */
Label slurm_task_name(void);
/* In a job that has been requeued: finds the run that this command made before. `wanted` is the
 * folder of --run-dir, or NULL. A run on several machines is that `of_first_task`. */
bool slurm_find_run(TextList command, const char *wanted, bool of_first_task, Path *run);

/* Call this often while the script runs. It gives the stop when the job's time is nearly up. */
void slurm_watch(Script *script);
/* Call this as a SIGTERM arrives, and with `has_saved` once the run has stopped. */
void slurm_requeue(Script *script, bool has_saved);

#endif
