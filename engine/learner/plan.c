#include "engine/learner/plan.h"

#include <stdlib.h>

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
    uint64_t steps = CLAMP(CEIL_DIV(plan->tokens, wanted * (uint64_t)recipe->train.accumulate), 1,
                           plan->tokens / longest);
    plan->epoch_steps = (int64_t)steps;
    plan->batch_rows = MIN(train->rows, (plan->tokens / steps + longest) / shortest + 1);
    recipe->train.batch_size =
        (int64_t)CEIL_DIV(train->rows, steps * (uint64_t)recipe->train.accumulate);
    return (plan->cuts = memory_array(steps + 1, sizeof *plan->cuts, error));
}

void plan_free(Plan *plan)
{
    free(plan->cuts);
    plan->cuts = NULL;
}

bool plan_make(Plan *plan, Recipe *recipe, const Split *train, Error *error)
{
    int64_t *epochs = &recipe->train.epochs, *max_steps = &recipe->train.max_steps;
    if (train->endless && *epochs) {
        error_set(error, ERROR_INPUT, "generated data has no epochs; give a number of steps");
        return recipe_blame(recipe, "train.epochs", error);
    }
    if (!recipe->train.batch_size)
        recipe->train.batch_size = usual_batch_size(train);
    plan_free(plan);
    *plan = (Plan){.batch_rows = (size_t)(recipe->train.batch_size * recipe->train.accumulate),
                   .shuffle_rows = (size_t)recipe->train.shuffle_rows};
    if (train->endless) {
        plan->steps = *max_steps = *max_steps ? *max_steps : USUAL_STEPS;
        return true;
    }
    plan->batch_rows = MIN(plan->batch_rows, train->rows);
    plan->epoch_steps = (int64_t)CEIL_DIV(train->rows, plan->batch_rows);
    if (recipe->train.batch_tokens && !plan_by_tokens(plan, recipe, train, error))
        return false;
    if (!*epochs && !*max_steps)
        *epochs = CLAMP(USUAL_STEPS / plan->epoch_steps, FEWEST_EPOCHS, MOST_EPOCHS);
    plan->steps = *epochs ? (int64_t)MIN((double)*epochs * (double)plan->epoch_steps, MOST_STEPS)
                          : *max_steps;
    if (*max_steps)
        plan->steps = MIN(plan->steps, *max_steps);
    return true;
}

/* With blocks, the whole ones come in a random order, and then the rest. */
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

void plan_draw(Plan *plan, const Split *train, uint64_t seed, int64_t finished, Batch *batch)
{
    if (train->endless) {
        batch->rows = plan->batch_rows;
        for (size_t row = 0; row < batch->rows; row++)
            batch->examples[row] = (uint64_t)finished * plan->batch_rows + row;
        return;
    }
    batch->epoch = (uint64_t)(finished / plan->epoch_steps);
    uint64_t key = random_key(seed, RANDOM_SHUFFLE, batch->epoch);
    if (plan->cuts && plan->cut_epoch != batch->epoch + 1)
        cut_epoch(plan, train, key);
    plan->cut_epoch = batch->epoch + 1;
    size_t step = (size_t)(finished % plan->epoch_steps),
           first = plan->cuts ? plan->cuts[step] : step * plan->batch_rows;
    batch->rows =
        plan->cuts ? plan->cuts[step + 1] - first : MIN(plan->batch_rows, train->rows - first);
#pragma omp parallel for if (batch->rows >= ROWS_WORTH_THREADS)
    for (size_t row = 0; row < batch->rows; row++)
        batch->examples[row] = shuffled(plan, key, first + row, train->rows);
}

int64_t plan_epoch(const Plan *plan, int64_t step)
{
    return plan->epoch_steps ? CEIL_DIV(step, plan->epoch_steps) : 0;
}
