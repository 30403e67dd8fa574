/* Where a sweep's trials run. Each slot is a worker on this machine, or one Slurm job at a time. */
#ifndef STOKER_SRC_SWEEP_SLOTS_H
#define STOKER_SRC_SWEEP_SLOTS_H

#include <sys/types.h>

#include "engine/sweep/sweep.h"

typedef struct Slot {
    Trial *trial;       /* the trial that it has been given, or NULL */
    int64_t first_step; /* that trial's step when it was given */
    bool is_done;       /* the trial's task has ended, and `answer` has any error */
    bool has_died;      /* its worker has ended with no answer */
    Buffer answer;
    pid_t pid; /* the worker's process and socket, if it has a worker */
    int socket;
    Label job;     /* Slurm's id */
    Label cluster; /* the option that names the job's cluster, or "" for the local one */
} Slot;

typedef struct Slots {
    const Sweep *sweep;
    Slot *items;
    size_t count, allowed; /* `allowed` is how many may be busy at once */
    bool by_slurm;
    bool fits_memory;  /* the user has given no number of jobs, so fewer run if memory is short */
    bool shares_cores; /* a script's trial gets the cores of the slots that are not allowed */
    Label device;
    int threads, gpus;
    double asked_at; /* by the clock: when Slurm was last asked what runs */
} Slots;

/* Decides how many slots there are, and adds "threads" to a plan that lacks it. `jobs` and
 * `threads` may be 0, for whatever gives the most trials an hour. */
bool slots_open(Slots *slots, const Sweep *sweep, json_t *plan, const char *device, int jobs,
                int threads, Error *error);
/* Ends the workers, which must be idle. It may be called again. */
void slots_close(Slots *slots);

/* Uses only that many slots from now on. The other workers are ended, which frees their data. */
void slots_allow(Slots *slots, size_t allowed);

bool slots_start(Slots *slots, Slot *slot, Trial *trial, Error *error);
/* Waits up to that long for a slot to be done. */
void slots_wait(Slots *slots, double seconds);
/* Makes the slot's trial save and stop. */
void slots_interrupt(const Slots *slots, const Slot *slot);

/* slurm.c */

bool slurm_check(Error *error);
bool slurm_submit(const Slots *slots, Slot *slot, const char *task, Error *error);
/* Marks the slots whose jobs have left the queue as done. */
void slurm_poll(Slots *slots);
void slurm_cancel(const Slot *slot);

#endif
