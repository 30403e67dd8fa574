/* Carrying out commands on a script. Most of them wait for a barrier. */
#ifndef STOKER_SCRIPT_STEER_STEERING_H
#define STOKER_SCRIPT_STEER_STEERING_H

#include "engine/run/control/rates.h"
#include "engine/run/control/timeline.h"
#include "engine/run/host/obey.h"

typedef struct Script Script;

typedef struct ScriptSteering {
    Command pending[QUEUE_LENGTH]; /* for the next barrier */
    size_t pending_count;
    Timeline timeline;
    size_t timeline_done;
    RateHistory rate_history;
    bool starts_paused;
    bool frozen;         /* paused by SIGSTOP, because there was no agent to ask */
    bool needs_schedule; /* the ranks do not know the step of their next barrier */
} ScriptSteering;

/* The commands of a script's run. Their worker is a Script. */
extern const RunControls script_controls;

/* Carries a command out now, or keeps it for the next barrier. */
void script_receive(Script *script, const Command *command);
/* Carries out the commands that have been kept. */
void script_take_pending(Script *script);
/* Carries out the commands of the timeline that are due. */
void script_follow_timeline(Script *script);
/* During a barrier: gives the ranks the rate factors that are in the status. */
void script_send_rates(Script *script);
/* During a barrier: validates. `outcome` gets the metrics, or why it failed. */
bool script_evaluate(Script *script, Error *outcome);

#endif
