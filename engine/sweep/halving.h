/* Asynchronous successive halving (Li et al. 2020). The rungs are at a third of a trial's length, a
 * ninth, and so on, and the best third at each goes on to the next.
 *
 * A trial of Stoker's own stops at each rung, and is resumed if it is promoted. New trials start
 * before any is promoted, so nearly every promotion is made knowing all rivals, and still no job
 * waits. A script may not be resumable, so it runs on unless it is behind those that came before
 * it. */
#ifndef STOKER_SWEEP_HALVING_H
#define STOKER_SWEEP_HALVING_H

#include "engine/sweep/sweep.h"

size_t halving_rungs(size_t trials);
/* The share of its length at a rung; 0 for the end. */
double halving_share(const Sweep *sweep, size_t rung);
/* About how many whole trials' work the sweep is. */
double halving_work(const Sweep *sweep);

/* Takes in what a trial's status says: that it has reached a rung, or its end. */
void halving_record(const Sweep *sweep, Trial *trial);
/* The trial to run next, or NULL; and marks those that are pruned. `busy` and `held` are [trials]:
 * those that are being run, and those that are not to be. */
Trial *halving_next(Sweep *sweep, const bool *busy, const bool *held);
/* For a script that has just passed a rung. */
bool halving_is_behind(const Sweep *sweep, const Trial *trial);

#endif
