/* Alarms: warnings of a loss spike, and of a gradient that has exploded or vanished. Trainers and
 * scripts' hosts feed them with finite values. They change nothing in the run. */
#ifndef STOKER_RUN_HOST_ALARMS_H
#define STOKER_RUN_HOST_ALARMS_H

#include "engine/run/host/live_run.h"

enum { ALARM_SETTLING_UPDATES = 20 }; /* no alarm sounds before it has seen this many values */

/* The recent mean and variance of a value. Start from {0}. */
typedef struct Level {
    double mean, variance;
    int64_t count;
} Level;

void level_add(Level *level, double value);

/* The alarms of one model. Start from {0}, and start again after a rollback. */
typedef struct Alarms {
    /* Set for a script. Its batches may be of any size, down to one row, and its layers may be idle
     * by design, so each alarm asks for more evidence. */
    bool is_cautious;
    Level loss;
    double peak_loss;    /* the highest level so far; a loss that has fallen to nothing is spiky */
    double highest_loss; /* the highest single loss that was not a spike */
    int high_losses;     /* in a row, while a cautious alarm waits for more */
    int64_t loss_quiet_until, explosion_quiet_until, vanishing_quiet_until; /* steps */
} Alarms;

/* The history of one gradient: a layer's, or all that an optimizer has. Start from {0}. */
typedef struct GradientWatch {
    Level norm;
    double highest_norm; /* the highest that was not an explosion */
    int64_t tiny_count;  /* of tiny norms in a row */
    int64_t tiny_since;  /* the step of the first of them */
    double first_tiny_norm;
    bool has_vanished;
} GradientWatch;

typedef struct GradientReading {
    int64_t step;
    const char *name; /* completes "the gradient of ..." */
    double norm;
    size_t count; /* of values */
} GradientReading;

/* These two take a value at every update. The first returns whether it has warned of a spike. */
bool alarms_watch_loss(Alarms *alarms, LiveRun *run, int64_t step, double loss);
void alarms_watch_explosion(Alarms *alarms, LiveRun *run, GradientWatch *watch,
                            const GradientReading *reading);
/* Takes a layer's norm at every update or, for cautious alarms, whenever it is sampled. */
void alarms_watch_vanishing(Alarms *alarms, LiveRun *run, GradientWatch *watch,
                            const GradientReading *reading);

#endif
