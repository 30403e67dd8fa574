/* How long a run is, and which examples each of its updates takes. */
#ifndef STOKER_LEARNER_PLAN_H
#define STOKER_LEARNER_PLAN_H

#include "engine/data/batch.h"
#include "engine/data/split.h"
#include "engine/recipe/recipe.h"

/* A place in the stream of examples: after `step` updates, `place` rows into an epoch, from 0. */
typedef struct PlanPosition {
    int64_t step, epoch, place;
} PlanPosition;

typedef struct Plan {
    /* Where the batch size last changed. The plan goes on as though it had always had the new one,
     * and had made `shift` more updates. */
    PlanPosition origin;
    int64_t shift;
    size_t batch_rows;   /* of an update; an epoch's last may have fewer; by tokens, the most */
    size_t shuffle_rows; /* 0: all */
    int64_t epoch_steps; /* 0 for a generated source */
    int64_t steps;
    int64_t scheduled_steps; /* the same, but for a cooldown */
    bool by_epochs;          /* it is train.epochs that sets those */
    bool *dropped;           /* [rows] by data.drop, or NULL */
    /* By tokens, each epoch's order is cut into that many equal shares of them. */
    uint64_t tokens;
    size_t *cuts;       /* [epoch_steps + 1] */
    uint64_t cut_epoch; /* that the cuts are of, from 1 */
} Plan;

/* First gives the recipe a batch size and a length, by the size of the data, if it has none. The
 * plan starts from {0}, and may be made again: it keeps its origin. */
bool plan_make(Plan *plan, Recipe *recipe, const Split *train, Error *error);
void plan_free(Plan *plan);

/* Names the examples of the update that follows `finished` ones. Each epoch has its own order. */
void plan_draw(Plan *plan, const Split *train, uint64_t seed, int64_t finished, Batch *batch);

PlanPosition plan_position(Plan *plan, const Split *train, uint64_t seed, int64_t finished);

/* The epoch, from 1, that update number `step` is in; 0 when there are none. */
int64_t plan_epoch(const Plan *plan, int64_t step);

static inline bool plan_ends_epoch(const Plan *plan, int64_t step)
{
    return plan->epoch_steps && (step + plan->shift) % plan->epoch_steps == 0 &&
           !(step == plan->origin.step && plan->origin.place);
}

#endif
