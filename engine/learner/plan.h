/*
 * A Plan is a run's batch sampler: it says how many updates the run has, and which examples each
 * takes.
 */
#ifndef STOKER_LEARNER_PLAN_H
#define STOKER_LEARNER_PLAN_H

#include "engine/data/batch.h"
#include "engine/data/split.h"
#include "engine/recipe/recipe.h"

/* After `step` updates, the run is `place` rows into epoch number `epoch`, which counts from 0. */
typedef struct PlanPosition {
    int64_t step, epoch, place;
} PlanPosition;

typedef struct Plan {
    /*
     * `origin` is where the batch size last changed. The plan continues as though it had always had
     * the new batch size, and had made `shift` more updates.
     */
    PlanPosition origin;
    int64_t shift;
    /* Rows per update; an epoch's last may have fewer. When batching by tokens, the most rows. */
    size_t batch_rows;
    size_t shuffle_rows; /* the size of a shuffle block; 0 shuffles all rows */
    int64_t epoch_steps; /* 0 for a generated source */
    int64_t steps;
    int64_t scheduled_steps; /* `steps`, ignoring any cooldown */
    bool by_epochs;          /* train.epochs sets the length, not train.max_steps */
    bool *dropped;           /* [rows]: true if data.drop names the row; or NULL */
    /*
     * When batching by tokens, each epoch's order is cut into `epoch_steps` batches with equal
     * numbers of tokens. `tokens` is the split's total.
     */
    uint64_t tokens;
    size_t *cuts;       /* [epoch_steps + 1] */
    uint64_t cut_epoch; /* the epoch that `cuts` is for, from 1 */
} Plan;

/*
 * Makes the plan. If the recipe has no batch size or length, it first chooses them from the size of
 * the data. Start `plan` from {0}. It may be made again, and keeps its origin.
 */
bool plan_make(Plan *plan, Recipe *recipe, const Split *train, Error *error);
void plan_free(Plan *plan);

/*
 * Sets the examples of the batch for the update after `finished` updates. Each epoch has its own
 * order.
 */
void plan_draw(Plan *plan, const Split *train, uint64_t seed, int64_t finished, Batch *batch);

PlanPosition plan_position(Plan *plan, const Split *train, uint64_t seed, int64_t finished);

/* The epoch, from 1, that contains update number `step`; 0 if the data has no epochs. */
int64_t plan_epoch(const Plan *plan, int64_t step);

static inline bool plan_ends_epoch(const Plan *plan, int64_t step)
{
    return plan->epoch_steps && (step + plan->shift) % plan->epoch_steps == 0 &&
           !(step == plan->origin.step && plan->origin.place);
}

#endif
