/* Stoker's own callbacks, a file each. */
#ifndef STOKER_TRAIN_CALLBACKS_BUILT_IN_H
#define STOKER_TRAIN_CALLBACKS_BUILT_IN_H

#include "engine/train/trainer.h"

extern const CallbackKind best_callback, plateau_callback, autosave_callback, pace_callback,
    timing_callback, alarms_callback;

/* Adds the callbacks that every run has: the one that writes scalars to the event file, and then
 * those above. */
bool built_in_add(Callbacks *callbacks, Error *error);
/* loggers.c: adds a logger for each of log.formats. */
bool loggers_add(Trainer *trainer, Error *error);
/* hooks.c: adds the recipe's shell commands. */
bool hooks_add(Trainer *trainer, Error *error);

#endif
