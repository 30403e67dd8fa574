/* The state of a live sweep, which host.c, trials.c and outcome.c share. */
#ifndef STOKER_SRC_SWEEP_SCHEDULER_H
#define STOKER_SRC_SWEEP_SCHEDULER_H

#include "engine/run/host/telling.h"
#include "engine/run/read/history.h"
#include "src/sweep/footprint.h"
#include "src/sweep/slots.h"

/* What this process has seen of a trial. */
typedef struct TrialWatch {
    int setbacks;       /* kills and full disks in a row, with no step gained */
    int64_t saved_step; /* the trial's saved step at the latest setback */
    History *history;   /* a script's curves, while it is live */
    bool was_told_to_stop;
    bool was_cut_off;     /* its worker ended with no answer, so no user has stopped the trial */
    bool has_old_files;   /* it has started again, with what it wrote before it was killed */
    bool has_shared_data; /* see mirror_share_data */
} TrialWatch;

typedef struct Scheduler {
    LiveRun *run;
    Sweep sweep;
    Slots slots;
    Footprint footprint;

    TrialWatch *watches; /* this and the next two have an item for each trial */
    bool *busy;          /* the trial has a slot, or is live without one */
    bool *held;          /* someone has stopped the trial, so it waits until the sweep is resumed */
    bool lacks_room;
    bool has_news;      /* trials.json needs writing */
    Dictionary metrics; /* the names of the metrics that a script has given */
    size_t unscored;    /* trials that have finished without the monitor, while none has had it */
} Scheduler;

/* trials.c */

/* Records the state of a trial that is in no slot. `answer` is its worker's answer, or NULL if this
 * sweep did not run it. The trial stays busy while it is live, or while a worker of an earlier
 * sweep has it. */
void trials_collect(Scheduler *scheduler, Trial *trial, const char *answer);
/* Refreshes the busy trials, and pauses or stops them if the sweep is paused or stopped. */
void trials_follow(Scheduler *scheduler);
/* Sends a command to each live trial, without waiting for the answers. */
void trials_tell(const Scheduler *scheduler, const char *command);
void trials_forget_curves(TrialWatch *watch);

/* outcome.c */

/* For a script's trial that has just ended: warns if it lacks the monitor, and ends the sweep if a
 * second one does too. */
void outcome_check_monitor(Scheduler *scheduler, const Trial *trial);
/* Call this once no trial is left to run. It decides how the sweep ends, and places or discards the
 * trials' files. */
void outcome_conclude(Scheduler *scheduler);

#endif
