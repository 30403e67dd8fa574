#include "engine/data/near_leak.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/random.h"

enum { FEWEST_ROWS = 100 };
#define MOST_ERROR 0.15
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

void near_leak_offer(LeakSearch *search, const char *name, ColumnSample column, bool is_category)
{
    enum { STRANGERS = 8 };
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
        return;
    double skill = 1 - by_neighbour / by_chance - strangers / (double)count;
    search->second = fmax(search->second, fmin(skill, search->best));
    if (skill > search->best) {
        search->best = skill;
        search->name = name;
    }
}

void near_leak_conclude(const LeakSearch *search)
{
    Suspicions *suspicions = &search->source->suspicions;
    const BatchShape *shape = &search->source->shape;
    double error = 1 - search->best;
    if (error > MOST_ERROR || 1 - search->second < fmax(LEAST_RIVAL_ERROR, RIVAL_FACTOR * error) ||
        shape->features + shape->fields < 2)
        return;
    TEXT_COPY(suspicions->leak, search->name);
    suspicions->leak_error = error;
    source_warn(search->source,
                "column \"%s\" all but gives the target away; if it will not be known when "
                "predicting, list it in data.ignore",
                text_excerpt(search->name).text);
}
