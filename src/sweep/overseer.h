/* A live sweep, as host.c and trials.c share it. */
#ifndef STOKER_SRC_SWEEP_OVERSEER_H
#define STOKER_SRC_SWEEP_OVERSEER_H

#include "engine/run/host/live_run.h"
#include "engine/run/read/history.h"
#include "src/sweep/slots.h"

/* What this process has seen of a trial. */
typedef struct TrialWatch {
    int setbacks;       /* kills and full disks in a row, with no step gained */
    int64_t saved_step; /* at the latest of those */
    History *history;   /* of a script, while it is live */
    bool was_told_to_stop;
} TrialWatch;

typedef struct Overseer {
    LiveRun run;
    Sweep sweep;
    Slots slots;
    bool queued;
    TrialWatch *watches; /* these three: [trials] */
    bool *busy;          /* it has a slot, or is live without one */
    bool *held;          /* someone has stopped it, so it is left until the sweep is resumed */
    bool lacks_room;
    bool has_news; /* for trials.json */
} Overseer;

/* trials.c */

/* Takes in how a trial that is not live stands. `answer` is its worker's, or NULL if this sweep did
 * not run it. */
void trials_collect(Overseer *overseer, Trial *trial, const char *answer);
/* Looks at those that are busy, and holds them to the sweep's own pause or stop. */
void trials_follow(Overseer *overseer);
/* Sends each live one a command, and waits for no answer. */
void trials_tell(const Overseer *overseer, const char *command);
void trials_forget_curves(TrialWatch *watch);

#endif
