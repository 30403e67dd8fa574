/* Adds values to a histogram. */
#include "engine/backend/cpu/kernels_private.h"

enum { BLOCK = 256 };

static void count_carefully(Histogram *h, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value)) {
            h->nonfinite++;
            continue;
        }
        h->counts[histogram_bucket(values[i])]++;
        h->min = MIN(h->min, value);
        h->max = MAX(h->max, value);
        h->sum += value;
        h->sum_squares += value * value;
    }
}

/* Most of an embedding's gradient is 0, so blocks of zeros have a fast path. */
void KERNEL(count_values)(Histogram *h, const float *values, size_t count)
{
    for (; count >= BLOCK; values += BLOCK, count -= BLOCK) {
        float least = INFINITY, most = -INFINITY;
        double sum = 0, squares = 0;
        int buckets[BLOCK];
#pragma omp simd reduction(min : least) reduction(max : most) reduction(+ : sum, squares)
        for (size_t i = 0; i < BLOCK; i++) {
            least = values[i] < least ? values[i] : least;
            most = values[i] > most ? values[i] : most;
            sum += values[i];
            squares += (double)values[i] * values[i];
        }
        if (!isfinite(squares)) {
            count_carefully(h, values, BLOCK);
            continue;
        }
        h->min = MIN(h->min, least);
        h->max = MAX(h->max, most);
        h->sum += sum;
        h->sum_squares += squares;
        if (squares == 0) {
            h->counts[HISTOGRAM_SIDE] += BLOCK;
            continue;
        }
        for (size_t i = 0; i < BLOCK; i++)
            buckets[i] = histogram_bucket(values[i]);
        for (size_t i = 0; i < BLOCK; i++)
            h->counts[buckets[i]]++;
    }
    count_carefully(h, values, count);
}
