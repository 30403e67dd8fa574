/* Saving a script's checkpoints. The host says when. The agent writes the weights, and
 * the state of the script's loop into the folder step-N. Trainer and Lightning write their own. The
 * parts of a sharded model go into step-N.shards.
 *
 * The weights go into the staging folder step-N.tmp, and the host moves them to step-N.safetensors
 * once every rank has replied. A save that is broken off therefore never counts, even if the agent
 * goes on writing. */
#ifndef STOKER_SCRIPT_STATE_CHECKPOINTS_H
#define STOKER_SCRIPT_STATE_CHECKPOINTS_H

#include "engine/run/control/rates.h"

typedef struct Script Script;

typedef struct Autosave {
    double tried_at, seconds; /* the latest save: when by the clock, and how long it took */
    int64_t tried_step;
    double gap; /* the least time until the next, which doubles after each; 0 at first */
    bool warned_of_room;
    bool are_lost;           /* the checkpoints have been deleted since */
    bool may_be_half_loaded; /* a rollback was broken off, and no update has followed */
} Autosave;

/* During a barrier: saves a checkpoint. One that is saved by hand is never pruned. */
bool script_save(Script *script, bool by_hand, Error *outcome);
/* During a barrier: saves the present state in case a restart fails, and prunes nothing. */
void script_save_fallback(Script *script);
/* Saves the weights that a rank has offered, if they are the best or the last. Returns whether the
 * offer brought a new value of the monitor. */
bool script_consider_offer(Script *script);
/* Whether an automatic checkpoint is due, and there is room for it. */
bool script_wants_checkpoint(Script *script);
/* During a barrier: saves before a rise of the rate that is large enough to wreck the weights. */
void script_save_before_rise(Script *script, const Rates *raised);
/* The next step at which checkpoint.every asks for a checkpoint, or INT64_MAX. */
int64_t script_next_checkpoint(const Script *script);
/* How long the agents may take to write or to read a checkpoint. */
double script_disk_seconds(const Script *script);

/* Whether the checkpoint of that step has the loop's state, completely written. */
bool run_has_loop_state(const char *run, int64_t step);
bool script_has_loop_state(const Script *script, int64_t step);
/* Whether that state is a plain loop's, and not a framework's. */
bool script_is_plain_checkpoint(const Script *script, int64_t step);
/* Deletes what unfinished saves have left, unless an agent may still be writing it. */
void script_discard_unfinished(const Script *script);

#endif
