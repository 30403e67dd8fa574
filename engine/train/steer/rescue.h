/* The handlers of the commands that put a run right: `set`, `drop`, `finish` and `try-lr`. */
#ifndef STOKER_TRAIN_STEER_RESCUE_H
#define STOKER_TRAIN_STEER_RESCUE_H

#include "engine/train/steer/steering.h"

bool rescue_set(void *worker, const Command *command, Error *outcome);
bool rescue_drop(void *worker, const Command *command, Error *outcome);
bool rescue_finish(void *worker, const Command *command, Error *outcome);
/* Fails unless each of these lines starts a training row. The error names the first line that does
 * not. */
bool rescue_check_lines(const Source *source, IntegerList lines, Error *error);

/* rate_trials.c. The outcome is the lines of a CSV file, with spaces between them. */
bool rescue_try_rates(void *worker, const Command *command, Error *outcome);

#endif
