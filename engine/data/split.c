#include "engine/data/split.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/memory.h"
#include "engine/base/order.h"
#include "engine/base/random.h"

bool split_init(Split *split, size_t rows, size_t record_bytes, Error *error)
{
    split->rows = rows;
    split->record_bytes = record_bytes;
    return (split->records = memory_array(rows, record_bytes, error)) &&
           (split->targets = memory_array(rows, sizeof *split->targets, error)) &&
           (split->lines = memory_array(rows, sizeof *split->lines, error));
}

void split_free(Split *split)
{
    free(split->records);
    free(split->targets);
    free(split->token_counts);
    free(split->lines);
    *split = (Split){0};
}

void split_sign(Split *split, uint32_t crc, size_t length)
{
    text_append(split->fingerprint.text, sizeof(Label), "%s%zu:%08x",
                *split->fingerprint.text ? " " : "", length, crc);
}

/* A random choice of rows in progress. A row without copies is a group of one. */
typedef struct Draw {
    const float *targets; /* NULL unless they are classes */
    size_t rows, strata;
    HoldOutPlan plan;
    size_t *counts; /* [strata]: each class's rows that are not held out yet */
    bool *held;
} Draw;

static bool is_taken(const HoldOutPlan *plan, size_t row)
{
    return plan->taken && plan->taken[row];
}

static size_t class_of(const Draw *draw, size_t row)
{
    return draw->targets ? (size_t)draw->targets[row] : 0;
}

/* The size of the group that starts at the row; 0 if none starts there, or it is taken. */
static size_t group_size(const Draw *draw, size_t row)
{
    const Copies *copies = draw->plan.copies;
    return is_taken(&draw->plan, row) ? 0 : copies ? copies->sizes[row] : 1;
}

/* Goes on to the group's next row. Returns false after its last. */
static bool next_in_group(const Draw *draw, size_t *row)
{
    return draw->plan.copies && (*row = draw->plan.copies->next[*row]);
}

/* Gives each of the shuffled groups to the fold that has the fewest rows of its class. Ties rotate
 * through the folds, from where the previous class left off. A class with only one group is in no
 * fold. */
static bool mark_fold(const Draw *draw, Error *error)
{
    size_t folds = draw->plan.folds;
    size_t *starts = memory_array(draw->strata, (1 + folds) * sizeof *starts, error);
    if (!starts)
        return false;
    size_t *loads = starts + draw->strata; /* [strata, folds] */
    for (size_t i = 1; i < draw->strata; i++)
        starts[i] = starts[i - 1] + (draw->counts[i - 1] > 1 ? draw->counts[i - 1] : 0);
    uint64_t key = random_key(draw->plan.seed, RANDOM_HOLD_OUT, 0);
    for (size_t i = 0; i < draw->rows; i++) {
        size_t row = random_permuted(key, i, draw->rows), class = class_of(draw, row);
        if (!group_size(draw, row) || group_size(draw, row) == draw->counts[class])
            continue;
        const size_t *load = loads + class * folds;
        size_t emptiest = starts[class] % folds;
        for (size_t tried = 1, fold = emptiest; tried < folds; tried++) {
            fold = fold + 1 < folds ? fold + 1 : 0;
            emptiest = load[fold] < load[emptiest] ? fold : emptiest;
        }
        do {
            loads[class_of(draw, row) * folds + emptiest]++;
            draw->held[row] = emptiest + 1 == draw->plan.fold;
        } while (next_in_group(draw, &row));
    }
    free(starts);
    return true;
}

typedef struct Quota {
    size_t wanted, given;
} Quota;

/* Holds a group out, unless that would leave a class with no row to train on. Returns how many rows
 * it held out. */
static size_t give_group(const Draw *draw, size_t first, Quota *quotas)
{
    bool empties_a_class = false;
    size_t row = first;
    do
        empties_a_class |= --draw->counts[class_of(draw, row)] == 0;
    while (next_in_group(draw, &row));
    row = first;
    do {
        draw->counts[class_of(draw, row)] += empties_a_class;
        quotas[class_of(draw, row)].given += !empties_a_class;
        draw->held[row] = !empties_a_class;
    } while (next_in_group(draw, &row));
    return empties_a_class ? 0 : group_size(draw, first);
}

static size_t shortfall(Quota quota)
{
    return quota.wanted - MIN(quota.given, quota.wanted);
}

/* The largest group that may be held out beyond a class's quota. The group must bring both the
 * class and the total nearer to their quotas. A class that has no held-out rows yet may give up to
 * a third of its rows. */
static size_t overshoot(Quota own, Quota whole, size_t class_rows)
{
    return MAX(2 * MIN(shortfall(own), shortfall(whole)),
               own.wanted && !own.given ? class_rows / 3 : 0);
}

static bool mark_share(const Draw *draw, Error *error)
{
    Quota *quotas = memory_array(draw->strata, sizeof *quotas, error);
    if (!quotas)
        return false;
    /* Rounding the running total keeps the whole share right however many classes there are. */
    Quota whole = {0};
    for (size_t i = 0, seen = 0; i < draw->strata; i++) {
        seen += draw->counts[i];
        quotas[i].wanted = MIN((size_t)llround((double)seen * draw->plan.share) - whole.wanted,
                               MAX(draw->counts[i], 1) - 1);
        whole.wanted += quotas[i].wanted;
    }
    uint64_t key =
        random_key(draw->plan.seed, RANDOM_HOLD_OUT, draw->plan.taken ? 1 + draw->plan.fold : 0);
    /* The second pass is for the quotas that whole groups could not fill exactly. */
    for (size_t i = 0; i < 2 * draw->rows && shortfall(whole); i++) {
        size_t row = random_permuted(key, i % draw->rows, draw->rows), class = class_of(draw, row);
        size_t size = draw->held[row] ? 0 : group_size(draw, row);
        if (size && size <= (i < draw->rows ? shortfall(quotas[class])
                                            : overshoot(quotas[class], whole, draw->counts[class])))
            whole.given += give_group(draw, row, quotas);
    }
    free(quotas);
    return true;
}

bool *split_choose_held_out(const float *targets, size_t rows, size_t classes, HoldOutPlan plan,
                            Error *error)
{
    Draw draw = {classes ? targets : NULL, rows, MAX(classes, 1), .plan = plan};
    bool ok = (draw.counts = memory_array(draw.strata, sizeof *draw.counts, error)) &&
              (draw.held = memory_array(rows, sizeof *draw.held, error));
    for (size_t row = 0; ok && row < rows; row++)
        draw.counts[class_of(&draw, row)] += !is_taken(&plan, row);
    ok = ok && (plan.folds ? mark_fold : mark_share)(&draw, error);
    free(draw.counts);
    if (!ok)
        free(draw.held);
    return ok ? draw.held : NULL;
}

bool *split_choose_groups(const uint64_t *groups, size_t rows, HoldOutPlan plan, Error *error)
{
    uint64_t *sorted = memory_array(rows, sizeof *sorted, error);
    if (!sorted)
        return NULL;
    size_t count = 0;
    for (size_t row = 0; row < rows; row++)
        if (!is_taken(&plan, row))
            sorted[count++] = groups[row];
    qsort(sorted, count, sizeof *sorted, order_uint64);
    /* A group is held out if its first row, in sorted order, lies in [first, end). */
    size_t first = plan.folds ? count * (plan.fold - 1) / plan.folds : 0;
    size_t end =
        plan.folds ? count * plan.fold / plan.folds : (size_t)llround((double)count * plan.share);
    bool *held =
        count && sorted[0] < sorted[count - 1] ? memory_array(rows, sizeof *held, error) : NULL;
    if (!count || sorted[0] == sorted[count - 1])
        error_set(error, ERROR_INPUT, "all rows are of one group");
    for (size_t row = 0; held && end && row < rows; row++)
        held[row] = !is_taken(&plan, row) && groups[row] <= sorted[end - 1] &&
                    (first ? groups[row] > sorted[first - 1] : groups[row] < sorted[count - 1]);
    free(sorted);
    return held;
}

bool split_hold_out(Split *train, const bool *held, Split *valid, Error *error)
{
    size_t rows = train->rows, bytes = train->record_bytes, count = 0;
    for (size_t row = 0; row < rows; row++)
        count += held[row];
    if (!split_init(valid, count, bytes, error) ||
        (train->token_counts &&
         !(valid->token_counts = memory_array(count, sizeof *valid->token_counts, error))))
        return false;
    train->rows = valid->rows = 0;
    for (size_t row = 0; row < rows; row++) {
        Split *to = held[row] ? valid : train;
        memmove(to->records + to->rows * bytes, train->records + row * bytes, bytes);
        to->targets[to->rows] = train->targets[row];
        if (train->token_counts)
            to->token_counts[to->rows] = train->token_counts[row];
        to->lines[to->rows++] = train->lines[row];
    }
    return true;
}
