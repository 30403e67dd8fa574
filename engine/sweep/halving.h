/* Asynchronous successive halving (Li et al. 2020). The rungs are at a third of a trial's length, a
 * ninth, and so on, and the best third at each goes on to the next.
 *
 * A built-in trial stops at each rung, and is resumed if it is promoted. New trials start
 * before any is promoted, so nearly every promotion is made knowing all rivals, and still no job
 * waits. A script may be slow to resume, or unable to, so it runs on unless it is behind those that
 * came before it. It is then saved and stopped, and is resumed if later arrivals make room. */
#ifndef STOKER_SWEEP_HALVING_H
#define STOKER_SWEEP_HALVING_H

#include "engine/sweep/sweep.h"

size_t halving_rungs(size_t trials);
/* Returns the share of a trial's length at which a rung lies, or 0 for the end. */
double halving_share(const Sweep *sweep, size_t rung);
/* Estimates the sweep's total work, in whole trials. */
double halving_work(const Sweep *sweep);

/* Records from a trial's status that it has reached a rung, or its end. */
void halving_record(const Sweep *sweep, Trial *trial);
/* Returns the trial to run next, or NULL, and marks the trials that are pruned. `busy` and `held`
 * have a flag for each trial: whether it is being run, and whether it must not be. */
Trial *halving_next(Sweep *sweep, const bool *busy, const bool *held);
/* Whether a script's trial that has just passed a rung should be pruned. */
bool halving_is_behind(const Sweep *sweep, const Trial *trial);

#endif
