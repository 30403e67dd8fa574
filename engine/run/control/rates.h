/* The `lr` command, for any kind of run. It sets a manual factor for each group, so that the
 * schedule keeps its shape. */
#ifndef STOKER_RUN_CONTROL_RATES_H
#define STOKER_RUN_CONTROL_RATES_H

#include "engine/run/control/command.h"
#include "engine/run/status.h"

enum { UNDO_DEPTH = 64 };
/* Manual rises of the rate within RISE_GAP_STEPS of each other count as one, as when a key is
 * pressed repeatedly. A rise is blamed for trouble that begins within RISE_BLAME_STEPS. */
enum { RISE_GAP_STEPS = 50, RISE_BLAME_STEPS = 500 };

/* Earlier manual factors, the newest last. Start from {0}. */
typedef struct RateHistory {
    double factors[UNDO_DEPTH][MOST_GROUPS];
    size_t count;
} RateHistory;

/* Here a group's `scheduled` is the rate that a typed value replaces. During warm-up it is the peak
 * rate, because a factor computed from the still tiny current rate would overshoot later. */
typedef struct Rates {
    GroupRate groups[MOST_GROUPS];
    size_t count;
    bool warming_up;
} Rates;

/* Changes the groups' manual factors. `outcome` gets what was done, or why not. */
bool rates_change(Rates *rates, RateHistory *history, const Command *command, Error *outcome);

#endif
