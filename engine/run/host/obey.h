/* Carrying out commands, for every kind of run. A kind supplies a table of handlers. This module
 * refuses what the table lacks, publishes those refusals in the status, and answers whoever asked.
 */
#ifndef STOKER_RUN_HOST_OBEY_H
#define STOKER_RUN_HOST_OBEY_H

#include "engine/run/host/telling.h"

/* What a kind of run does about one command, or about a resume or a fork. `worker` is LiveRun's. */
typedef struct Ability {
    /* Carries the command out. `outcome` gets what was done, or why it failed. A kind that leaves
     * this NULL refuses the command. A resume or a fork has no handler. */
    bool (*handle)(void *worker, const Command *command, Error *outcome);
    /* Returns why the run cannot do it now, or "". NULL if it always can. */
    const char *(*refusal)(const void *worker);
    bool is_immediate; /* it does not wait for the gap between two updates */
} Ability;

struct RunControls {
    RunType type;
    Ability abilities[ABILITIES];
    /* The step at which messages are logged. */
    int64_t (*step)(const void *worker);
    /* Brings the status up to date, and hands it to the service thread. */
    void (*publish)(void *worker);

    /* The rest is for nonfinite.h. A kind that makes no updates leaves it out. */
    const char *unwatched_policy; /* what train.on_nonfinite=auto means when nobody is watching */
    /* Rolls back to a checkpoint from before the trouble, and halves the rate. */
    bool (*retry_at_half_rate)(void *worker, Error *error);
    /* Ends the training of a run that has just been marked as failed. NULL if its loop sees to
     * that. */
    void (*abort)(void *worker);
};

/* Writes into the status what the run refuses now. It is published with the rest of the status. */
void obey_update_refusals(LiveRun *run);
/* Refuses or carries out a command, writes the status, and then answers. */
void obey(LiveRun *run, const Command *command);

/* These three are the part of a handler that all kinds share. */

bool obey_pause(LiveRun *run, Error *outcome);
/* Logs `note` if the run was paused. `note` may be NULL. */
bool obey_continue(LiveRun *run, const char *note, Error *outcome);
/* Marks the run to end as stopped. The command is answered once the run has ended. */
bool obey_stop(LiveRun *run, const Command *command, Error *outcome);

/* Pauses the run for trouble that needs the user, with a warning that ends in `advice`. */
void obey_pause_for(LiveRun *run, TroubleKind kind, const char *trouble, const char *advice);

/* Sets the outcome of a command that has succeeded, and is true. */
#define obey_done(outcome, ...) (error_set(outcome, ERROR_NONE, __VA_ARGS__), true)

#endif
