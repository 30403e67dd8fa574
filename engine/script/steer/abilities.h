/* What a script's run can do at the moment, and otherwise why not. */
#ifndef STOKER_SCRIPT_STEER_ABILITIES_H
#define STOKER_SCRIPT_STEER_ABILITIES_H

#include <stdbool.h>

typedef struct Script Script;

/* Whether every rank of a training has an agent that the host can reach. */
bool script_can_steer(const Script *script);
/* Whether that is so now, or will be once the agents have found a host that has taken over, or a
 * restarted script has arrived. */
bool script_will_steer(const Script *script);

/* Each of these returns a reason or "", as an Ability's `refusal` does. `worker` is a Script. */

/* For any command that needs the agent of every rank. */
const char *script_agent_refusal(const void *worker);
const char *script_rate_refusal(const void *worker);
const char *script_trials_refusal(const void *worker);
const char *script_pause_refusal(const void *worker);
/* For saving and for rolling back. */
const char *script_checkpoint_refusal(const void *worker);
const char *script_eval_refusal(const void *worker);
const char *script_input_refusal(const void *worker);
const char *script_fork_refusal(const void *worker);
const char *script_resume_refusal(const void *worker);
/* For a command that starts the script again while the run is live. */
const char *script_restart_refusal(const void *worker);

#endif
