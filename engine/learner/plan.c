#include "engine/learner/plan.h"

#include <stdlib.h>

#include "engine/base/order.h"
#include "engine/base/random.h"

enum { USUAL_STEPS = 8000, FEWEST_EPOCHS = 3, MOST_EPOCHS = 200, ROWS_WORTH_THREADS = 512 };
#define MOST_STEPS 1e15

static int64_t usual_batch_size(const Split *train)
{
    if (train->endless)
        return 128;
    return train->rows < 2000 ? 32 : train->rows < 20000 ? 128 : train->rows < 500000 ? 256 : 1024;
}

/* A share is never less than the longest example, so none is empty. */
static bool plan_by_tokens(Plan *plan, Recipe *recipe, const Split *train, Error *error)
{
    uint64_t longest = 1, shortest = UINT32_MAX, wanted = (uint64_t)recipe->train.batch_tokens;
    for (size_t row = 0; row < train->rows; row++) {
        plan->tokens += train->token_counts[row];
        longest = MAX(longest, train->token_counts[row]);
        shortest = MIN(shortest, train->token_counts[row]);
    }
    uint64_t steps = MAX(1, MIN(CEIL_DIV(plan->tokens, wanted * (uint64_t)recipe->train.accumulate),
                                plan->tokens / longest));
    plan->epoch_steps = (int64_t)steps;
    plan->batch_rows = MIN(train->rows, (plan->tokens / steps + longest) / MAX(shortest, 1) + 1);
    recipe->train.batch_size =
        (int64_t)CEIL_DIV(train->rows, steps * (uint64_t)recipe->train.accumulate);
    return (plan->cuts = memory_array(steps + 1, sizeof *plan->cuts, error));
}

/*
 * The row at `place` in a shuffled epoch. With block shuffling, the full blocks come in random
 * order, followed by the remainder.
 */
static uint64_t shuffled(const Plan *plan, uint64_t key, uint64_t place, uint64_t rows)
{
    uint64_t size = plan->shuffle_rows;
    if (!size || size >= rows)
        return random_permuted(key, place, rows);
    uint64_t block =
        place / size < rows / size ? random_permuted(key, place / size, rows / size) : place / size;
    return block * size +
           random_permuted(random_bits(key, ~block), place % size, MIN(size, rows - block * size));
}

static void cut_epoch(Plan *plan, const Split *train, uint64_t key)
{
    size_t steps = (size_t)plan->epoch_steps, step = 1;
    double passed = 0;
    for (size_t place = 0; place < train->rows && step < steps; place++) {
        passed += train->token_counts[shuffled(plan, key, place, train->rows)];
        if (passed * (double)steps >= (double)plan->tokens * (double)step)
            plan->cuts[step++] = place + 1;
    }
    plan->cuts[steps] = train->rows;
}

/* The place in an epoch's order at which its batch number `index` starts. */
static size_t batch_start(Plan *plan, const Split *train, uint64_t seed, uint64_t epoch,
                          size_t index)
{
    if (!plan->cuts)
        return MIN(index * plan->batch_rows, train->rows);
    if (plan->cut_epoch != epoch + 1)
        cut_epoch(plan, train, random_key(seed, RANDOM_SHUFFLE, epoch));
    plan->cut_epoch = epoch + 1;
    return plan->cuts[index];
}

static void find_shift(Plan *plan, const Split *train, uint64_t seed)
{
    const PlanPosition *origin = &plan->origin;
    int64_t index = 0;
    while (origin->place && index + 1 < plan->epoch_steps &&
           batch_start(plan, train, seed, (uint64_t)origin->epoch, (size_t)index + 1) <=
               (size_t)origin->place)
        index++;
    plan->shift = origin->epoch * plan->epoch_steps + index - origin->step;
}

static bool mark_dropped(Plan *plan, const Recipe *recipe, const Split *train, Error *error)
{
    const IntegerList *lines = &recipe->data.drop;
    if (!lines->count)
        return true;
    int64_t *sorted = memory_array(lines->count, sizeof *sorted, error);
    bool ok = sorted && (plan->dropped = memory_array(train->rows, sizeof(bool), error));
    size_t left = 0;
    if (ok)
        qsort(memcpy(sorted, lines->items, lines->count * sizeof *sorted), lines->count,
              sizeof *sorted, order_int64);
    for (size_t row = 0; ok && train->lines && row < train->rows; row++) {
        plan->dropped[row] = bsearch(&(int64_t){(int64_t)train->lines[row]}, sorted, lines->count,
                                     sizeof *sorted, order_int64);
        left += !plan->dropped[row];
    }
    free(sorted);
    if (!ok || left)
        return ok;
    error_set(error, ERROR_INPUT, "%s",
              train->lines ? "no row would be left" : "generated data has no lines");
    return recipe_blame(recipe, "data.drop", error);
}

void plan_free(Plan *plan)
{
    free(plan->cuts);
    free(plan->dropped);
    plan->cuts = NULL;
    plan->dropped = NULL;
}

static bool plan_batches(Plan *plan, Recipe *recipe, const Split *train, Error *error)
{
    int64_t *epochs = &recipe->train.epochs, *max_steps = &recipe->train.max_steps;
    if (train->endless && *epochs) {
        error_set(error, ERROR_INPUT, "generated data has no epochs; give a number of steps");
        return recipe_blame(recipe, "train.epochs", error);
    }
    if (!recipe->train.batch_size)
        recipe->train.batch_size = usual_batch_size(train);
    Plan earlier = *plan;
    *plan = (Plan){.origin = earlier.origin,
                   .batch_rows = (size_t)(recipe->train.batch_size * recipe->train.accumulate),
                   .shuffle_rows = (size_t)recipe->train.shuffle_rows};
    plan_free(&earlier);
    if (train->endless) {
        plan->steps = *max_steps = *max_steps ? *max_steps : USUAL_STEPS;
        plan->shift = CEIL_DIV(plan->origin.place, (int64_t)plan->batch_rows) - plan->origin.step;
        return true;
    }
    plan->batch_rows = MIN(plan->batch_rows, train->rows);
    plan->epoch_steps = (int64_t)CEIL_DIV(train->rows, plan->batch_rows);
    if (recipe->train.batch_tokens && !plan_by_tokens(plan, recipe, train, error))
        return false;
    if (!*epochs && !*max_steps)
        *epochs = CLAMP(USUAL_STEPS / plan->epoch_steps, FEWEST_EPOCHS, MOST_EPOCHS);
    find_shift(plan, train, (uint64_t)recipe->seed);
    plan->steps =
        (int64_t)MIN((double)*epochs * (double)plan->epoch_steps, MOST_STEPS) - plan->shift;
    plan->by_epochs = *epochs && !(*max_steps && *max_steps < plan->steps);
    plan->steps = plan->by_epochs ? plan->steps : *max_steps;
    return true;
}

bool plan_make(Plan *plan, Recipe *recipe, const Split *train, Error *error)
{
    const IntegerList *cooldown = &recipe->schedule.cooldown;
    if (!plan_batches(plan, recipe, train, error))
        return false;
    plan->scheduled_steps = plan->steps;
    if (cooldown->count)
        plan->steps = cooldown->items[0] + cooldown->items[1];
    return mark_dropped(plan, recipe, train, error);
}

PlanPosition plan_position(Plan *plan, const Split *train, uint64_t seed, int64_t finished)
{
    int64_t batches = finished + plan->shift;
    if (train->endless)
        return (PlanPosition){finished, 0, batches * (int64_t)plan->batch_rows};
    if (finished == plan->origin.step)
        return plan->origin;
    int64_t epoch = batches / plan->epoch_steps;
    return (PlanPosition){finished, epoch,
                          (int64_t)batch_start(plan, train, seed, (uint64_t)epoch,
                                               (size_t)(batches % plan->epoch_steps))};
}

/*
 * Removes dropped rows, so that the other rows stay in the same batches. A batch that would be
 * empty takes the next row that is not dropped.
 */
static void leave_out_dropped(const Plan *plan, const Split *train, Batch *batch)
{
    size_t kept = 0;
    uint64_t spare = batch->examples[0];
    for (size_t row = 0; row < batch->rows; row++)
        if (!plan->dropped[batch->examples[row]])
            batch->examples[kept++] = batch->examples[row];
    while (!kept && plan->dropped[spare])
        batch->examples[0] = spare = (spare + 1) % train->rows;
    batch->rows = MAX(kept, 1);
}

void plan_draw(Plan *plan, const Split *train, uint64_t seed, int64_t finished, Batch *batch)
{
    PlanPosition at = plan_position(plan, train, seed, finished);
    size_t first = (size_t)at.place;
    if (train->endless) {
        batch->rows = plan->batch_rows;
        for (size_t row = 0; row < batch->rows; row++)
            batch->examples[row] = first + row;
        return;
    }
    batch->epoch = (uint64_t)at.epoch;
    uint64_t key = random_key(seed, RANDOM_SHUFFLE, batch->epoch);
    size_t index = (size_t)((finished + plan->shift) % plan->epoch_steps);
    batch->rows = batch_start(plan, train, seed, batch->epoch, index + 1) - first;
#pragma omp parallel for if (batch->rows >= ROWS_WORTH_THREADS)
    for (size_t row = 0; row < batch->rows; row++)
        batch->examples[row] = shuffled(plan, key, first + row, train->rows);
    if (plan->dropped)
        leave_out_dropped(plan, train, batch);
}

int64_t plan_epoch(const Plan *plan, int64_t step)
{
    if (step == plan->origin.step && plan->origin.place && plan->epoch_steps)
        return plan->origin.epoch + 1;
    return plan->epoch_steps ? CEIL_DIV(step + plan->shift, plan->epoch_steps) : 0;
}
