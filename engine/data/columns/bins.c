#include "engine/data/columns/bins.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/order.h"

static bool allocate(Bins *bins, size_t most, Error *error)
{
    if (!(bins->edges = memory_array(3 * most + 1, sizeof(float), error)))
        return false;
    bins->slopes = bins->edges + most + 1;
    bins->centres = bins->slopes + most;
    return true;
}

static bool find_slopes(Bins *bins)
{
    bool sound = true;
    for (size_t i = 0; i < bins->count; i++) {
        bins->slopes[i] = 1 / (bins->edges[i + 1] - bins->edges[i]);
        sound &= isfinite(bins->slopes[i]) && bins->slopes[i] > 0 && isfinite(bins->centres[i]);
    }
    return sound;
}

static size_t run_length(const double *sorted, size_t first, size_t count)
{
    size_t end = first + 1;
    while (end < count && sorted[end] == sorted[first])
        end++;
    return end - first;
}

/* Caps each value's weight at one bin's share. Otherwise a column that is mostly 0 would have no
 * bins left for its other values. If there are few distinct values, each is an edge. */
static void place_edges(Bins *bins, const double *sorted, size_t count, size_t most)
{
    size_t distinct = 0, run;
    for (size_t i = 0; i < count; i += run_length(sorted, i, count))
        distinct++;
    double cap = distinct <= most + 1 ? 1 : (double)count / (double)most, total = 0, passed = 0;
    for (int turn = 0; turn < 2; turn++) {
        cap = turn ? fmax(1, fmin(cap, total / (double)most)) : cap;
        total = 0;
        for (size_t i = run_length(sorted, 0, count); i < count; i += run)
            total += fmin(cap, (double)(run = run_length(sorted, i, count)));
    }
    bins->edges[0] = (float)sorted[0];
    for (size_t i = run_length(sorted, 0, count); i < count; i += run) {
        passed += fmin(cap, (double)(run = run_length(sorted, i, count)));
        bool due =
            bins->count + 1 < most && passed * (double)most >= total * (double)(bins->count + 1);
        if ((due || i + run == count) && sorted[i] - bins->edges[bins->count] > 1e-30)
            bins->edges[++bins->count] = (float)sorted[i];
    }
}

bool bins_fit(Bins *bins, double *sample, size_t count, size_t most, Error *error)
{
    if (!count || most < 2)
        return true;
    if (!allocate(bins, most, error))
        return false;
    qsort(sample, count, sizeof *sample, order_double);
    place_edges(bins, sample, count, most);
    bins->count = bins->count > 1 ? bins->count : 0;
    find_slopes(bins);
    for (size_t i = 0, row = 0; i < bins->count; i++) {
        double sum = 0;
        for (; row < count && sample[row] <= bins->edges[i + 1]; row++)
            sum += (sample[row] - bins->edges[i]) * bins->slopes[i];
        bins->centres[i] = (float)((sum + (double)(count - row)) / (double)count);
    }
    return true;
}

void bins_expand(const Bins *bins, float value, float *features)
{
    const float *edges = bins->edges, *slopes = bins->slopes, *centres = bins->centres;
    size_t count = bins->count;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float rise = (value - edges[i]) * slopes[i];
        rise = rise > 0 ? rise : 0;
        features[i] = (rise < 1 ? rise : 1) - centres[i];
    }
}

void bins_free(Bins *bins)
{
    free(bins->edges);
}

static json_t *floats_to_json(const float *values, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_real(values[i]));
    return array;
}

void bins_to_json(const Bins *bins, json_t *object)
{
    if (!bins->count)
        return;
    json_object_set_new(object, "edges", floats_to_json(bins->edges, bins->count + 1));
    json_object_set_new(object, "centres", floats_to_json(bins->centres, bins->count));
}

bool bins_from_json(Bins *bins, const json_t *object)
{
    const json_t *edges = json_object_get(object, "edges"),
                 *centres = json_object_get(object, "centres");
    size_t count = json_array_size(centres);
    if (!count)
        return !edges;
    if (!allocate(bins, count, &(Error){0}))
        return false;
    for (size_t i = 0; i <= count; i++)
        bins->edges[i] = (float)json_to_number(json_array_get(edges, i));
    for (size_t i = 0; i < count; i++)
        bins->centres[i] = (float)json_to_number(json_array_get(centres, i));
    bins->count = count;
    return find_slopes(bins);
}
