#include "engine/data/long_tail.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/order.h"
#include "engine/base/random.h"

enum { FEWEST_ROWS = 40, MOST_SAMPLED = 20000, FEWEST_IN_TAIL = 8 };
#define FAR_FACTOR 3       /* times the distance from the median that a tenth of the rows exceed */
#define FAR_DEVIATIONS 1.5 /* stored targets are standardised */
#define LONG_INDEX 0.25    /* a normal distribution gives 0.2, and an exponential one 0.4 */
#define LEAST_GAP 2        /* the ratio of two neighbouring distances */
#define GAP_SURPRISE 5     /* a gap is one that the tail would give once in e^5 times */
#define PEER_FACTOR 4      /* how much further out than its peers a row may be */
#define PEERS_SHARE 0.25

typedef struct FarRow {
    size_t row;
    double distance;
    float code; /* the row's value of the input that is being tried */
} FarRow;

typedef struct Tail {
    const Split *train;
    size_t sampled;
    double median, far_distance;
    double index; /* Pareto index: how fast the log of the distance grows with rarity */
    FarRow *far;
    size_t count;
} Tail;

static size_t sampled_row(const Tail *tail, size_t i)
{
    return tail->sampled == tail->train->rows ? i : random_bits(0, i) % tail->train->rows;
}

static double distance_of(const Tail *tail, size_t row)
{
    return fabs(tail->train->targets[row] - tail->median);
}

/* Rows at the median are not counted, so that a target that is mostly 0 is judged by the rest. */
static void measure(Tail *tail, double *values)
{
    for (size_t i = 0; i < tail->sampled; i++)
        values[i] = tail->train->targets[sampled_row(tail, i)];
    qsort(values, tail->sampled, sizeof *values, order_double);
    tail->median = values[tail->sampled / 2];
    size_t count = 0;
    for (size_t i = 0; i < tail->sampled; i++)
        if (values[i] != tail->median)
            values[count++] = fabs(values[i] - tail->median);
    qsort(values, count, sizeof *values, order_double);
    tail->far_distance = INFINITY;
    if (count < FEWEST_ROWS)
        return;
    size_t outer = MAX(count / 100, FEWEST_IN_TAIL), inner = MAX(count / 10, 3 * outer);
    tail->far_distance = FAR_FACTOR * values[count - count / 10];
    tail->index =
        log(values[count - outer] / values[count - inner]) / log((double)inner / (double)outer);
    /* In a target that is mostly 0, even a moderate value is many deviations out. */
    if (tail->index >= LONG_INDEX)
        tail->far_distance = fmin(tail->far_distance, FAR_DEVIATIONS);
}

static int by_code_and_distance(const void *left, const void *right)
{
    const FarRow *a = left, *b = right;
    return a->code != b->code ? (a->code > b->code) - (a->code < b->code)
                              : order_double(&a->distance, &b->distance);
}

/* Marks the far rows before the first gap, and returns whether there is one. In a Pareto tail, the
 * logarithm of the ratio below the k-th furthest row has a mean of index / k. */
static bool mark_up_to_gap(Tail *tail, double nearer, bool *genuine)
{
    qsort(tail->far, tail->count, sizeof *tail->far, by_code_and_distance);
    for (size_t i = 0; i < tail->count; i++) {
        double allowed = exp(GAP_SURPRISE * tail->index / (double)(tail->count - i));
        if (tail->far[i].distance > nearer * fmax(LEAST_GAP, allowed))
            return true;
        nearer = tail->far[i].distance;
        genuine[tail->far[i].row] = true;
    }
    return false;
}

/* A table's record is a float for each input. Missing values count as one value. */
static float code_of(const Tail *tail, size_t row, size_t input)
{
    float code = ((const float *)(tail->train->records + row * tail->train->record_bytes))[input];
    return isnan(code) ? -INFINITY : code;
}

/* Marks the far rows that share a value of an input, if few ordinary rows have that value.
 * `ordinary` holds that input for the sample's other rows, sorted. */
static void mark_rare_values(const Tail *tail, const double *ordinary, size_t count, bool *genuine)
{
    for (size_t first = 0, end = 0, at = 0; first < tail->count; first = end) {
        float code = tail->far[first].code;
        while (end < tail->count && tail->far[end].code == code)
            end++;
        size_t alike = 0, peers = end - first;
        for (; at < count && ordinary[at] <= code; at++)
            alike += ordinary[at] == code;
        double others = (double)alike * (double)tail->train->rows / (double)tail->sampled;
        if (peers < 2 || (peers == 2 && alike) ||
            (double)peers < PEERS_SHARE * ((double)peers + others))
            continue;
        double limit = PEER_FACTOR * tail->far[first + (peers - 1) / 2].distance;
        for (size_t i = first; i < end && tail->far[i].distance <= limit; i++)
            genuine[tail->far[i].row] = true;
    }
}

/* Marks the far rows that this input explains. Besides a rare value, a straight line through the
 * ordinary rows may predict most of a row's distance, as for a house with ten times the area. */
static void mark_explained(Tail *tail, size_t input, double *ordinary, bool *genuine)
{
    size_t count = 0;
    double n = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (size_t i = 0; i < tail->sampled; i++) {
        size_t row = sampled_row(tail, i);
        if (distance_of(tail, row) > tail->far_distance)
            continue;
        double a = ordinary[count++] = code_of(tail, row, input), b = tail->train->targets[row];
        if (isfinite(a))
            n++, x += a, y += b, xx += a * a, xy += a * b;
    }
    double slope = (n * xy - x * y) / (n * xx - x * x);
    for (FarRow *far = tail->far; far < tail->far + tail->count; far++) {
        far->code = code_of(tail, far->row, input);
        double reached = (y / n + slope * (far->code - x / n) - tail->median) /
                         (tail->train->targets[far->row] - tail->median);
        genuine[far->row] |= reached > 0.5 && reached < 2;
    }
    qsort(ordinary, count, sizeof *ordinary, order_double);
    qsort(tail->far, tail->count, sizeof *tail->far, by_code_and_distance);
    mark_rare_values(tail, ordinary, count, genuine);
}

static bool judge_far_rows(Source *source, Tail *tail, double *scratch, Error *error)
{
    const Split *train = tail->train;
    size_t count = 0;
    for (size_t row = 0; row < train->rows; row++)
        count += distance_of(tail, row) > tail->far_distance;
    if (!count)
        return true;
    if (!(tail->far = memory_array(count, sizeof *tail->far, error)) ||
        !(source->in_long_tail = memory_array(train->rows, sizeof(bool), error)))
        return false;
    double furthest_ordinary = 0;
    for (size_t row = 0; row < train->rows; row++) {
        double distance = distance_of(tail, row);
        if (distance > tail->far_distance)
            tail->far[tail->count++] = (FarRow){row, .distance = distance};
        else
            furthest_ordinary = fmax(furthest_ordinary, distance);
    }
    bool has_detached_rows =
        tail->index < LONG_INDEX || mark_up_to_gap(tail, furthest_ordinary, source->in_long_tail);
    if (has_detached_rows && source->kind == &table_source)
        for (size_t input = 0; input < train->record_bytes / sizeof(float); input++)
            mark_explained(tail, input, scratch, source->in_long_tail);
    return true;
}

bool long_tail_find(Source *source, Error *error)
{
    const Split *train = &source->train;
    if (source->task.kind != TASK_REGRESSION || !source->kind->reports_lines || !train->targets ||
        train->rows < FEWEST_ROWS)
        return true;
    Tail tail = {train, .sampled = MIN(train->rows, MOST_SAMPLED)};
    double *scratch = memory_array(tail.sampled, sizeof *scratch, error);
    if (scratch)
        measure(&tail, scratch);
    bool ok = scratch && judge_far_rows(source, &tail, scratch, error);
    free(tail.far);
    free(scratch);
    return ok;
}
