/*
 * An Updater makes a learner's updates. It holds the order of batches, the schedule and the
 * optimizer. It knows nothing of the run directory, the loop or callbacks. Every rank has one.
 */
#ifndef STOKER_LEARNER_UPDATER_H
#define STOKER_LEARNER_UPDATER_H

#include "engine/learner/contention.h"
#include "engine/learner/learner.h"
#include "engine/learner/plan.h"
#include "engine/optim/optimizer.h"
#include "engine/optim/schedule.h"

/* The loss and norms of the latest gradient. */
typedef struct GradientStats {
    double loss, parts[MOST_LOSS_PARTS], norm;
    double *layer_squares; /* [layers] */
} GradientStats;

/* The work that a rank has done in updates. `seconds` excludes waiting for other ranks. */
typedef struct RankWork {
    double examples, seconds, matmul_flops;
    double data_seconds, forward_seconds, optimizer_seconds; /* the rest is the backward pass */
} RankWork;

/* Start from {0}. */
typedef struct Updater {
    Learner *learner; /* `learner` and `recipe` are borrowed */
    Recipe *recipe;
    Plan plan;
    Schedule schedule;
    Groups groups;
    Optimizer optimizer;
    size_t optimizer_rows; /* the largest batch that the optimizer has buffers for */

    GradientStats gradient;
    UpdateSize *layer_update_sizes; /* [layers], for an OptimizerStep that measures them */
    int64_t prefetched_update;      /* the update that learner->prefetched is for, or 0 */
    Contention contention;
    double counted_seconds;   /* the part of own_work.seconds that `contention` has seen */
    RankWork own_work, *work; /* `work`: [ranks], or NULL for one process */
} Updater;

typedef struct LearnerSetup {
    const char *device;
    int threads;
    const json_t *earlier; /* as for source_open */
    PhaseListener listener;
} LearnerSetup;

/*
 * Opens the updater, and also the learner's device, data and model. The weights are not
 * initialised. Even on failure, free the updater and then the learner.
 */
bool updater_open(Updater *updater, Learner *learner, Recipe *recipe, const LearnerSetup *setup,
                  Error *error);
/* Applies the recipe's current values of the settings that may change during a run. */
bool updater_configure(Updater *updater, Error *error);
void updater_free(Updater *updater);

/* A group's learning rate for the update after `finished` updates, without its manual factor. */
double updater_scheduled_rate(const Updater *updater, const Group *group, int64_t finished);

/* The three stages of the update after `finished` updates. All ranks call them together. */
bool updater_load_batch(Updater *updater, int64_t finished, Error *error);
bool updater_gradient(Updater *updater, int64_t finished, Error *error);
void updater_apply(Updater *updater, const OptimizerStep *step);

/*
 * The first part of updater_gradient. It clears the sparse tables' gradient in the previous batch's
 * rows, and finds the rows that this batch touches.
 */
void updater_find_touched_rows(Updater *updater);

static inline bool gradient_is_finite(const GradientStats *gradient)
{
    return isfinite(gradient->loss) && isfinite(gradient->norm);
}

#endif
