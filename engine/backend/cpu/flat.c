/*
 * Operations on the flat parameter buffers. A range is cut into pieces that depend only on its
 * length, and the pieces' sums are added in order, so the result is the same for any thread count.
 */
#include <omp.h>

#include "engine/backend/cpu/operations.h"
#include "engine/base/memory.h"

enum { MOST_PIECES = 256 };

static size_t piece_length(size_t count)
{
    return MAX(1, CEIL_DIV(count, (size_t)MOST_PIECES * UPDATE_ELEMENTS)) * UPDATE_ELEMENTS;
}

void cpu_add_scaled(Backend *backend, float *y, const float *x, float scale, size_t count)
{
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (size_t at = 0; at < count; at += UPDATE_ELEMENTS)
        cpu_kernels(backend)->add_scaled(y + at, x + at, scale, MIN(UPDATE_ELEMENTS, count - at));
}

void cpu_multiply(Backend *backend, float *y, const float *x, size_t count)
{
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (size_t at = 0; at < count; at += UPDATE_ELEMENTS)
        cpu_kernels(backend)->multiply(y + at, x + at, MIN(UPDATE_ELEMENTS, count - at));
}

/* The threads synchronise once at the end, not after each range. */
void cpu_sum_squares(Backend *backend, double *sums, const float *values, const Range *ranges,
                     size_t count)
{
    double *partial = cpu_scratch(backend, count * MOST_PIECES * sizeof *partial);
    size_t all = 0;
    for (size_t r = 0; partial && r < count; r++)
        all += ranges[r].count;
#pragma omp parallel if (all > PARALLEL_ELEMENTS)
    for (size_t r = 0; all && r < count; r++) {
        const Range range = ranges[r];
        size_t length = piece_length(range.count);
#pragma omp for nowait
        for (size_t at = 0; at < range.count; at += length)
            partial[r * MOST_PIECES + at / length] = cpu_kernels(backend)->sum_squares(
                values + range.offset + at, MIN(length, range.count - at));
    }
    for (size_t r = 0; r < count; r++) {
        sums[r] = 0;
        for (size_t i = 0; all && i < CEIL_DIV(ranges[r].count, piece_length(ranges[r].count)); i++)
            sums[r] += partial[r * MOST_PIECES + i];
    }
}

typedef struct Moments {
    double min, max, sum, sum_squares;
} Moments;

void cpu_histogram(Backend *backend, Histogram *histogram, const float *values, size_t count)
{
    size_t length = piece_length(count), pieces = CEIL_DIV(count, length);
    uint64_t counts[HISTOGRAM_BUCKETS] = {0}, nonfinite = 0;
    Moments partial[MOST_PIECES];
#pragma omp parallel for schedule(dynamic) reduction(+ : counts, nonfinite) if (count > PARALLEL_ELEMENTS)
    for (size_t i = 0; i < pieces; i++) {
        Histogram own = {.min = INFINITY, .max = -INFINITY};
        cpu_kernels(backend)->count_values(&own, values + i * length,
                                           MIN(length, count - i * length));
        partial[i] = (Moments){own.min, own.max, own.sum, own.sum_squares};
        nonfinite += own.nonfinite;
        for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            counts[bucket] += own.counts[bucket];
    }

    *histogram = (Histogram){INFINITY, -INFINITY, .nonfinite = nonfinite};
    memcpy(histogram->counts, counts, sizeof histogram->counts);
    for (size_t i = 0; i < pieces; i++) {
        histogram->min = MIN(histogram->min, partial[i].min);
        histogram->max = MAX(histogram->max, partial[i].max);
        histogram->sum += partial[i].sum;
        histogram->sum_squares += partial[i].sum_squares;
    }
    if (histogram->nonfinite == count)
        histogram->min = histogram->max = 0;
}

/* A thread gets the same part of each segment every time, which keeps it in that thread's cache.
 * Segments that are too small to share go to the threads in turn. */
void cpu_update(Backend *backend, UpdateSize *update_sizes, const Update *update,
                const Segment *segments, size_t count)
{
    size_t all = 0;
    for (size_t s = 0; s < count; s++)
        all += CEIL_DIV(segments[s].range.count, UPDATE_ELEMENTS);
    UpdateSize *partial = update_sizes ? cpu_scratch(backend, all * sizeof *partial) : NULL;
#pragma omp parallel if (all > 2)
    for (size_t s = 0, first = 0, threads = (size_t)omp_get_num_threads(); s < count; s++) {
        const Range range = segments[s].range;
        size_t pieces = CEIL_DIV(range.count, UPDATE_ELEMENTS);
        size_t turn = ((size_t)omp_get_thread_num() + (pieces < threads ? s : 0)) % threads;
        for (size_t piece = turn * pieces / threads; piece < (turn + 1) * pieces / threads;
             piece++) {
            size_t at = piece * UPDATE_ELEMENTS;
            UpdateSize moved = {0};
            cpu_kernels(backend)->update(
                partial ? &moved : NULL, update, &segments[s],
                (Range){range.offset + at, MIN(UPDATE_ELEMENTS, range.count - at)});
            if (partial)
                partial[first + piece] = moved;
        }
        first += pieces;
    }
    for (size_t i = 0; update_sizes && i < count; i++) {
        update_sizes[i] = (UpdateSize){0};
        for (size_t at = 0; partial && at < segments[i].range.count;
             at += UPDATE_ELEMENTS, partial++)
            update_sizes[i] = (UpdateSize){update_sizes[i].change + partial->change,
                                           update_sizes[i].weight + partial->weight};
    }
}
