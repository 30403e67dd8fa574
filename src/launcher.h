/* --ranks: a job on several ranks of this machine, started with mpirun and then only watched. These
 * stand where job_prepare and job_run would. */
#ifndef STOKER_LAUNCHER_H
#define STOKER_LAUNCHER_H

#include <sys/types.h>

#include "engine/train/job/job.h"
#include "src/options.h"

typedef struct Launcher {
    pid_t pid; /* 0 once it has ended, with this status */
    int status;
    pid_t first;     /* rank 0 */
    uint64_t logged; /* bytes of the run's log that are from before */

    int output;      /* all that the ranks and mpirun have printed */
    uint64_t read;   /* bytes of it */
    bool in_notice;  /* between the rules around one of mpirun's own */
    Buffer unlogged; /* the ranks' other lines, such as NCCL's */
    char notice[256],
        death[256]; /* the first line of mpirun's first notice; what it says of a rank's end */
    char error[sizeof(Error)]; /* a rank's own message */
} Launcher;

/* Returns once rank 0 has the run's folder. */
bool launcher_prepare(Launcher *launcher, Job *job, int count, const Options *options,
                      Error *error);
/* Passes on the queue's commands until the ranks have ended. */
bool launcher_run(Launcher *launcher, Job *job, CommandQueue *queue, Error *error);

/* In rank 0: whether it was started that way, and so prints only this and any error. */
bool launcher_is_ours(void);
void launcher_announce(const char *run);

#endif
