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

/* The shuffled rows are dealt to the folds, one class after another. `counts` has each class's
 * rows. */
static void mark_fold(bool *held, const float *targets, size_t rows, size_t classes, size_t *counts,
                      Holding holding)
{
    for (size_t i = 0, dealt = 0; i < MAX(classes, 1); i++) {
        size_t count = counts[i];
        counts[i] = count > 1 ? dealt : SIZE_MAX;
        dealt += count > 1 ? count : 0;
    }
    uint64_t key = random_key(holding.seed, RANDOM_HOLD_OUT, 0);
    for (size_t i = 0; i < rows; i++) {
        size_t row = random_permuted(key, i, rows),
               *next = &counts[classes ? (size_t)targets[row] : 0];
        held[row] = *next != SIZE_MAX && (*next)++ % holding.folds + 1 == holding.fold;
    }
}

bool *split_choose_held_out(const float *targets, size_t rows, size_t classes, Holding holding,
                            Error *error)
{
    size_t strata = MAX(classes, 1);
    size_t *quotas = memory_array(strata, sizeof *quotas, error);
    bool *held = quotas ? memory_array(rows, sizeof *held, error) : NULL;
    for (size_t row = 0; held && row < rows; row++)
        quotas[classes ? (size_t)targets[row] : 0]++;
    if (held && holding.folds) {
        mark_fold(held, targets, rows, classes, quotas, holding);
    } else if (held) {
        /* Rounding the running total keeps the whole share right however many classes there are. */
        size_t seen = 0, given = 0;
        for (size_t i = 0; i < strata; i++) {
            size_t count = quotas[i];
            seen += count;
            quotas[i] =
                MIN((size_t)llround((double)seen * holding.share) - given, MAX(count, 1) - 1);
            given += quotas[i];
        }
        uint64_t key = random_key(holding.seed, RANDOM_HOLD_OUT, 0);
        for (size_t i = 0; i < rows && given; i++) {
            size_t row = random_permuted(key, i, rows);
            size_t *quota = &quotas[classes ? (size_t)targets[row] : 0];
            held[row] = *quota > 0;
            *quota -= held[row];
            given -= held[row];
        }
    }
    free(quotas);
    return held;
}

bool *split_choose_groups(const uint64_t *groups, size_t rows, Holding holding, Error *error)
{
    uint64_t *sorted = memory_array(rows, sizeof *sorted, error);
    if (!sorted)
        return NULL;
    qsort(memcpy(sorted, groups, rows * sizeof *sorted), rows, sizeof *sorted, order_uint64);
    /* A group is held out if its first row, in that order, is from `first` to before `end`. */
    size_t first = holding.folds ? rows * (holding.fold - 1) / holding.folds : 0;
    size_t end = holding.folds ? rows * holding.fold / holding.folds
                               : (size_t)llround((double)rows * holding.share);
    bool *held =
        rows && sorted[0] < sorted[rows - 1] ? memory_array(rows, sizeof *held, error) : NULL;
    if (!rows || sorted[0] == sorted[rows - 1])
        error_set(error, ERROR_INPUT, "all rows are of one group");
    for (size_t row = 0; held && end && row < rows; row++)
        held[row] = groups[row] <= sorted[end - 1] &&
                    (first ? groups[row] > sorted[first - 1] : groups[row] < sorted[rows - 1]);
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
