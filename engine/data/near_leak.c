#include "engine/data/near_leak.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/random.h"

enum { FEWEST_ROWS = 100 };
#define MOST_ERROR 0.15
#define MOST_ERROR_AMONG_SEVERAL 0.05 /* for the best of several suspects */
#define LEAST_RIVAL_ERROR 0.3
#define RIVAL_FACTOR 4

typedef struct Pair {
    float code, target;
    uint64_t tie; /* random, since a file may be in the order of its targets */
} Pair;

static int by_code(const void *left, const void *right)
{
    const Pair *a = left, *b = right;
    return a->code != b->code ? (a->code > b->code) - (a->code < b->code)
                              : (a->tie > b->tie) - (a->tie < b->tie);
}

static double gap(bool classes, float a, float b)
{
    return classes ? a != b : (double)(a - b) * (a - b);
}

/* The error of predicting each target from its neighbour's, divided by that of predicting it from a
 * random row; NaN if it cannot be judged. Sorts the pairs. */
static double neighbour_error(Pair *pairs, size_t count, bool classes, bool is_category)
{
    enum { STRANGERS = 8 };
    qsort(pairs, count, sizeof *pairs, by_code);
    double by_neighbour = 0, by_chance = 0, strangers = 0;
    for (size_t i = 1; i < count; i++) {
        for (size_t j = 0; j < STRANGERS; j++)
            by_chance +=
                gap(classes, pairs[i].target, pairs[random_bits(i, j) % count].target) / STRANGERS;
        if (is_category && pairs[i].code != pairs[i - 1].code)
            strangers++;
        else
            by_neighbour += gap(classes, pairs[i].target, pairs[i - 1].target);
    }
    /* A handful of rows of a rare class would show nothing. */
    if (classes && by_chance < FEWEST_ROWS / 4.0)
        return NAN;
    return by_neighbour / by_chance + strangers / (double)count;
}

static int by_target(const void *left, const void *right)
{
    const Pair *a = left, *b = right;
    return (a->target > b->target) - (a->target < b->target);
}

/* Replaces each target by its rank. Equal targets share their mean rank. */
static void rank_targets(Pair *pairs, size_t count)
{
    qsort(pairs, count, sizeof *pairs, by_target);
    for (size_t first = 0, end = 0; first < count;) {
        while (end < count && pairs[end].target == pairs[first].target)
            end++;
        float rank = (float)(first + end) / 2;
        for (; first < end; first++)
            pairs[first].target = rank;
    }
}

void near_leak_offer(LeakSearch *search, const char *name, ColumnSample column, bool is_category)
{
    Pair pairs[NEAR_LEAK_ROWS];
    bool classes = task_classes(&search->source->task) > 0;
    size_t count = MIN(column.rows, NEAR_LEAK_ROWS);
    if (count < FEWEST_ROWS)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t row = i * column.rows / count;
        float code = column.codes[row * column.stride];
        pairs[i] = (Pair){isnan(code) ? -INFINITY : code, column.targets[row], random_bits(0, i)};
    }
    double error = neighbour_error(pairs, count, classes, is_category);
    if (isnan(error))
        return;
    /* A column that marks a few huge targets explains most of the variance, but not the ranks. */
    if (!classes && error < 1) {
        rank_targets(pairs, count);
        error = fmax(error, neighbour_error(pairs, count, classes, is_category));
    }
    LeakCandidate candidate = {name, fmin(error, 1)};
    for (size_t i = 0; i < search->count; i++) {
        LeakCandidate kept = search->best[i];
        if (candidate.error < kept.error) {
            search->best[i] = candidate;
            candidate = kept;
        }
    }
    if (search->count < COUNT_OF(search->best))
        search->best[search->count++] = candidate;
}

/* How many of the best columns are far better than all the others. At least one input must
 * remain. */
static size_t count_suspects(const LeakSearch *search)
{
    const Source *source = search->source;
    const LeakCandidate *best = search->best;
    if (search->count == 1)
        return best->error <= MOST_ERROR && !*source->suspicions.leak &&
               source->shape.features + source->shape.fields > 1;
    for (size_t count = 1; count < search->count && best[count - 1].error <= MOST_ERROR; count++)
        if (best[count].error >= fmax(LEAST_RIVAL_ERROR, RIVAL_FACTOR * best[count - 1].error))
            return count == 1 || best->error <= MOST_ERROR_AMONG_SEVERAL ? count : 0;
    return 0;
}

void near_leak_conclude(const LeakSearch *search)
{
    Suspicions *suspicions = &search->source->suspicions;
    size_t count = count_suspects(search);
    if (count && !*suspicions->leak)
        suspicions->leak_error = search->best->error;
    for (const LeakCandidate *suspect = search->best; suspect < search->best + count; suspect++) {
        text_append(suspicions->leak, sizeof suspicions->leak, "%s%s", *suspicions->leak ? "," : "",
                    suspect->name);
        source_warn(search->source, "label-leak",
                    "column \"%s\" almost gives the target away; if it will not be known when "
                    "predicting, list it in data.ignore",
                    text_excerpt(suspect->name).text);
    }
}
