/* Carrying out commands between updates: those of users, of the recipe's script and of callbacks.
 * A command that changes the run's results does so through changes.h. */
#ifndef STOKER_TRAIN_STEER_STEERING_H
#define STOKER_TRAIN_STEER_STEERING_H

#include "engine/run/rates.h"
#include "engine/run/timeline.h"
#include "engine/train/trainer.h"

/* Start from {.trainer = ...}. Only this folder changes it. */
typedef struct Steering {
    Trainer *trainer;
    Timeline script;
    bool replaying;
    double rung; /* as in a JobRequest */
    bool write_failed, awaits_room;
    double deadline; /* of a pause that the run took by itself, or 0 */
    int rollbacks;   /* automatic ones so far */
    RateHistory rates;
} Steering;

/* Reads the recipe's script. A replay ignores the pauses and stops of scripts and callbacks. */
bool steering_start(Steering *steering, bool replaying, Error *error);
void steering_free(Steering *steering);

/* Carries out the commands that callbacks have given. */
void steering_obey_callbacks(Steering *steering);
/* Carries out all that waits, and blocks while paused. Returns when the run is to go on, or to end.
 */
void steering_attend(Steering *steering);

/* The groups' rates as `lr` sees them: during warm-up, those that it rises to. */
Rates steering_rates(const Steering *steering);

/* Pauses for trouble that someone must see to. If no one does, the run fails in half an hour. */
void steering_pause_for(Steering *steering, const char *trouble, const char *advice);

/* rollback.c. `from` is as for checkpoint_open. Settings that users have changed since are applied
 * again with `keep_settings`, and otherwise undone with a warning. */
bool steering_roll_back(Steering *steering, int64_t from, bool keep_settings, Error *error);

#endif
