/* What try-lr is for any kind of run: which rates it tries, how each trial is scored, and the
 * report. */
#ifndef STOKER_RUN_HOST_RATE_TRIALS_H
#define STOKER_RUN_HOST_RATE_TRIALS_H

#include "engine/run/host/live_run.h"

enum { RATE_TRIALS = 9, RATE_TRIAL_POINTS = 20 };

/* Start from {0}. */
typedef struct RateTrial {
    double rate; /* of the first parameter group */
    double loss; /* the mean of its second half; infinite if it diverged */
    double sums[RATE_TRIAL_POINTS], counts[RATE_TRIAL_POINTS];
} RateTrial;

/* The factor of the present rates in that trial. */
double rate_trial_factor(size_t trial);
/* The usual number of updates in a trial. `steps_per_second` may be NaN. */
int64_t rate_trials_steps(double steps_per_second);
/* Adds the loss of update number `done`, from 0, of `steps`. */
void rate_trial_add(RateTrial *trial, int64_t done, int64_t steps, double loss);
/* Logs the table of all trials, and makes `outcome` the command's answer. */
void rate_trials_report(LiveRun *run, int64_t step, const RateTrial *trials, int64_t steps,
                        Error *outcome);

#endif
