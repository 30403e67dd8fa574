/* The scores of a script's trial, which are read from its curves. */
#ifndef STOKER_SWEEP_SCRIPT_SCORES_H
#define STOKER_SWEEP_SCRIPT_SCORES_H

#include "engine/run/read/history.h"
#include "engine/sweep/sweep.h"

/* Returns the curve that scores a trial, preferring a validation curve. Returns NULL if there is
 * none yet. */
const Series *script_scores_curve(const Sweep *sweep, const History *history);
/* Adds the name of each metric that the script has given, as eval.monitor takes it. */
void script_scores_add_names(const History *history, Dictionary *names);
/* When the script gave its first metric; NaN if it has given none. */
double script_scores_first_time(const History *history);
/* Brings the trial's score and rungs up to date. Marks the trial if it is to be pruned, or has
 * ended on a value that is not finite. The score is the best point of a validation curve, or the
 * latest point of any other curve. */
void script_scores_follow(const Sweep *sweep, Trial *trial, const History *history);

#endif
