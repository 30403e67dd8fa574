/* What makes a learner's updates: the order of its batches, the schedule and the optimizer. It
 * knows no run directory, loop or callback, and every rank has one. */
#ifndef STOKER_LEARNER_UPDATER_H
#define STOKER_LEARNER_UPDATER_H

#include "engine/learner/contention.h"
#include "engine/learner/learner.h"
#include "engine/learner/plan.h"
#include "engine/optim/optimizer.h"
#include "engine/optim/schedule.h"

/* Of the latest gradient. */
typedef struct GradientStats {
    double loss, parts[MOST_LOSS_PARTS], norm;
    double *layer_squares; /* [layers] */
} GradientStats;

/* What a rank has done in updates, without the time that it waited for others. */
typedef struct RankWork {
    double examples, seconds, matmul_flops;
} RankWork;

/* Start from {0}. */
typedef struct Updater {
    Learner *learner; /* these two are borrowed */
    Recipe *recipe;
    Plan plan;
    Schedule schedule;
    Groups groups;
    Optimizer optimizer;
    size_t optimizer_rows; /* the largest batch that it has room for */

    GradientStats gradient;
    UpdateSize *layer_update_sizes; /* [layers], for an OptimizerStep that measures them */
    int64_t prefetched_update;      /* that the learner's prefetched batch is for, or 0 */
    Contention contention;
    double counted_seconds;   /* of own_work, by `contention` */
    RankWork own_work, *work; /* [ranks], or NULL for a lone process */
} Updater;

typedef struct LearnerSetup {
    const char *device;
    int threads;
    const json_t *earlier; /* as for source_open */
    PhaseListener listener;
} LearnerSetup;

/* Opens the learner too: its device, data and model, with the weights not yet set. Even on failure,
 * free the updater and then the learner. */
bool updater_open(Updater *updater, Learner *learner, Recipe *recipe, const LearnerSetup *setup,
                  Error *error);
/* Follows the recipe's adjustable settings. */
bool updater_configure(Updater *updater, Error *error);
void updater_free(Updater *updater);

/* A group's rate for the update after `finished` ones, without its manual factor. */
double updater_scheduled_rate(const Updater *updater, const Group *group, int64_t finished);

/* The three stages of the update after `finished` ones. All ranks go through them together. */
bool updater_load_batch(Updater *updater, int64_t finished, Error *error);
bool updater_gradient(Updater *updater, int64_t finished, Error *error);
void updater_apply(Updater *updater, const OptimizerStep *step);

/* How updater_gradient begins: it clears the gradient of the previous batch's rows of the sparse
 * tables, and finds this batch's rows. */
void updater_find_touched_rows(Updater *updater);

static inline bool gradient_is_finite(const GradientStats *gradient)
{
    return isfinite(gradient->loss) && isfinite(gradient->norm);
}

#endif
