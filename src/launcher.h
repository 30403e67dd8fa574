/* --ranks: a job on several ranks of this machine, which is started with mpirun and then only
 * watched. launcher_prepare and launcher_run take the place of job_prepare and job_run. */
#ifndef STOKER_LAUNCHER_H
#define STOKER_LAUNCHER_H

#include <sys/types.h>

#include "engine/train/job/job.h"
#include "src/options.h"

typedef struct Launcher {
    pid_t pid; /* mpirun's; 0 once it has ended with `status` */
    int status;
    pid_t first;     /* rank 0's process */
    uint64_t logged; /* the size of the run's log before this start */

    int output;                /* a file with all that the ranks and mpirun have printed */
    uint64_t read;             /* how many bytes of it have been read */
    bool in_notice;            /* between the lines of dashes around one of mpirun's notices */
    Buffer unlogged;           /* the ranks' other lines, such as NCCL's */
    char notice[256];          /* the first line of mpirun's first notice */
    char death[256];           /* what mpirun says about a rank's end */
    char error[sizeof(Error)]; /* a rank's own message */
} Launcher;

/* Returns once rank 0 has the run's folder. */
bool launcher_prepare(Launcher *launcher, Job *job, int count, const Options *options,
                      Error *error);
/* Passes on the queue's commands until the ranks have ended. */
bool launcher_run(Launcher *launcher, Job *job, CommandQueue *queue, Error *error);

/* Whether --ranks started this process. Rank 0 then prints only launcher_announce's lines and any
 * error. */
bool launcher_is_ours(void);
void launcher_announce(const char *run);

#endif
