/* try-lr for a script: it is saved, and then started again from that checkpoint once for each rate
 * and once more to go on. Nothing of a trial is recorded, and its files are put back. */
#ifndef STOKER_SCRIPT_RERUN_RATE_TRIALS_H
#define STOKER_SCRIPT_RERUN_RATE_TRIALS_H

#include "engine/run/control/command.h"
#include "engine/run/host/rate_trials.h"

typedef struct Script Script;

/* The handler of `try-lr`. `worker` is a Script. */
bool script_try_rates(void *worker, const Command *command, Error *outcome);

/* The trial that is running. */
typedef struct RunningTrial {
    RateTrial *trial; /* NULL if there is none */
    int64_t steps, done;
} RunningTrial;

/* Takes in an update of that trial. */
void script_hear_trial_update(Script *script, const json_t *update);

#endif
