/* Carrying out commands between the updates of a built-in run. They come from users, the timeline
 * and callbacks. A command that changes the run's results does so through changes.h. */
#ifndef STOKER_TRAIN_STEER_STEERING_H
#define STOKER_TRAIN_STEER_STEERING_H

#include "engine/run/control/rates.h"
#include "engine/run/control/timeline.h"
#include "engine/run/host/obey.h"
#include "engine/train/trainer.h"

/* Start from {.trainer = ...}. Only this folder changes it. */
typedef struct Steering {
    Trainer *trainer;
    Timeline timeline;
    bool replaying;
    double rung; /* as in a TrainRequest */
    bool write_failed, awaits_room;
    RateHistory rates;
} Steering;

static inline Trainer *steering_trainer(const void *worker)
{
    return ((const Steering *)worker)->trainer;
}

/* The commands of a built-in run. Their worker is a Steering. */
extern const RunControls steering_controls;

/* Reads the recipe's timeline. A replay ignores pauses and stops from the timeline and from
 * callbacks. */
bool steering_start(Steering *steering, bool replaying, Error *error);
void steering_free(Steering *steering);

/* Carries out the commands that callbacks have given. */
void steering_obey_callbacks(Steering *steering);
/* Carries out all waiting commands, and blocks while the run is paused. Returns when the run is to
 * go on or to end. */
void steering_attend(Steering *steering);

/* In rollback.c. `from` is as for checkpoint_open. With `keep_settings`, the settings that users
 * have changed since that checkpoint are applied again. Otherwise they are undone, with a
 * warning. */
bool steering_roll_back(Steering *steering, int64_t from, bool keep_settings, Error *error);

#endif
