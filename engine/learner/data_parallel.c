#include "engine/learner/data_parallel.h"

enum { BUCKET_FLOATS = 1 << 18 };

static size_t cost_of(const Batch *batch, size_t row)
{
    return batch->shape.tokens ? token_total(batch->lengths[row]) : 1;
}

/* A row goes to the rank whose share of the total cost contains the row's midpoint. */
Range data_parallel_rows(const Ranks *ranks, const Batch *batch, Range rows)
{
    if (!ranks)
        return rows;
    size_t total = 0, passed = 0, end = rows.offset + rows.count;
    for (size_t row = rows.offset; row < end; row++)
        total += cost_of(batch, row);
    Range own = {rows.offset, 0};
    for (size_t row = rows.offset; row < end; passed += cost_of(batch, row++)) {
        int rank = (int)((2 * passed + cost_of(batch, row)) * (size_t)ranks->size / (2 * total));
        own.offset += rank < ranks->rank;
        own.count += rank == ranks->rank;
    }
    return own;
}

/*
 * Buckets are filled from the last parameter to the first. Their boundaries depend only on sizes,
 * so all ranks make the same buckets.
 */
typedef struct Buckets {
    const Parameters *parameters;
    Ranks *ranks;
    const Sharding *sharding;
    size_t left; /* parameters not yet in a bucket */
    Range filling;
} Buckets;

static void start_all_reduce(Buckets *b)
{
    if (b->sharding->ranks)
        sharding_reduce(b->sharding, b->filling);
    else if (b->filling.count)
        ranks_all_reduce(b->ranks, b->parameters->gradients + b->filling.offset, b->filling.count);
    b->filling.count = 0;
}

static void add_next(Buckets *b)
{
    Parameter *parameter = b->parameters->items[--b->left];
    if (parameter->role == ROLE_STATISTIC)
        return;
    bool summed = parameter->tensor.wants_gradient && !parameter->is_sparse;
    if (summed) {
        parameters_end_one(b->parameters, parameter);
        b->filling =
            (Range){parameter->offset, b->filling.count + tensor_count(&parameter->tensor)};
    }
    if (!summed || b->filling.count >= BUCKET_FLOATS)
        start_all_reduce(b);
}

void data_parallel_backward(Tape *tape, const Parameters *parameters, const Sharding *sharding)
{
    size_t *steps_left = tape_host(tape, parameters->layer_count, sizeof *steps_left);
    if (!steps_left)
        return;
    for (const TapeStep *step = tape->last; step; step = step->previous)
        if (step->owner)
            steps_left[step->owner->layer]++;
    Buckets buckets = {parameters, tape->pass.ranks, sharding, .left = parameters->count};
    for (const TapeStep *step = tape->last; step && !tape->failed_bytes; step = step->previous) {
        tape_backward_step(tape, step);
        if (step->owner && !--steps_left[step->owner->layer])
            tape_finish_deferred(tape);
        while (buckets.left && !steps_left[parameters->items[buckets.left - 1]->layer])
            add_next(&buckets);
        ranks_progress(buckets.ranks);
    }
    start_all_reduce(&buckets);
}
