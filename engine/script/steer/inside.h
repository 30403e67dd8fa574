/* The commands that look inside a script, and the wait at the Python prompt after it has crashed.
 */
#ifndef STOKER_SCRIPT_STEER_INSIDE_H
#define STOKER_SCRIPT_STEER_INSIDE_H

#include "engine/run/control/command.h"
#include "engine/script/link/agents.h"

typedef struct Script Script;

/* Start from {0}. */
typedef struct Crash {
    bool is_held;    /* a process that has crashed waits for the user */
    double deadline; /* by the clock: when it is let go, unless the user does something */
} Crash;

/* The handlers of `batch`, `py` and `stack`. `worker` is a Script. */
bool inside_show_batch(void *worker, const Command *command, Error *outcome);
bool inside_run_python(void *worker, const Command *command, Error *outcome);
bool inside_show_stacks(void *worker, const Command *command, Error *outcome);
/* The refusals of the first two, of the third, and of `profile`. */
const char *inside_frame_refusal(const void *worker);
const char *inside_stack_refusal(const void *worker);
const char *inside_profile_refusal(const void *worker);

/* Takes the offer "crashed". The process is held only while a dashboard is open. */
void inside_hear_crash(Script *script, Agent *agent, const json_t *message);
/* Lets it go once the user has continued, stopped or left. */
void inside_watch_crash(Script *script);
/* Takes the message `batch`: one that the agent has kept. */
void inside_hear_batch(Script *script, Agent *agent, const json_t *message);

#endif
