/* Between updates: the script's commands, the queue's, and the wait while paused. */
#ifndef STOKER_TRAIN_STEER_STEERING_H
#define STOKER_TRAIN_STEER_STEERING_H

#include "engine/train/trainer.h"

/* Reads the recipe's script. */
bool steering_read_script(Trainer *trainer, Error *error);

/* Applies what callbacks have asked for. */
void steering_obey_callbacks(Trainer *trainer);
/* Applies all that waits. Returns when the run is to go on, or to end. */
void steering_attend(Trainer *trainer);

/* Pauses for trouble that someone must see to. If no one does, the run fails in half an hour. */
void steering_pause_for(Trainer *trainer, const char *trouble, const char *advice);

/* rate.c: the lr command. `outcome` gets what was done, or why not. */
bool steering_change_rate(Trainer *trainer, const Command *command, Error *outcome);

#endif
