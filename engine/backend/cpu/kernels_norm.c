/* Layer and batch normalisation. With z the standardised input and g the gradient of z, both
 * backward passes are dx = inverse_deviation * (g - mean(g) - z * mean(g z)). */
#include "engine/backend/cpu/kernels_private.h"

static void normalize(float *y, const float *x, const Normalization *n, size_t row)
{
    size_t count = n->columns;
    const float *gain = n->gain, *shift = n->shift;
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += x[i];
    float mean = shift ? sum / (float)count : 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < count; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    float inverse = 1 / sqrtf(squares / (float)count + n->eps);
#pragma omp simd
    for (size_t i = 0; i < (shift ? count : 0); i++)
        y[i] = (x[i] - mean) * inverse * gain[i] + shift[i];
#pragma omp simd
    for (size_t i = 0; i < (shift ? 0 : count); i++)
        y[i] = x[i] * inverse * gain[i];
    n->mean[row] = mean;
    n->inverse_deviation[row] = inverse;
}

void KERNEL(layer_norm_row)(void *y, void *x, const Normalization *n, size_t row, float *scratch)
{
    const Branch *branch = &n->branch;
    Range part = {row * n->columns, n->columns};
    float *in = floats_of(scratch, x, part, n->dtype),
          *out = floats_for(scratch + part.count, y, part.offset, n->dtype);
    if (branch->residual) {
        KERNEL(add)(in, in, branch->bias, part.count);
        drop(in, part.count, &branch->dropout, part.offset);
        KERNEL(add)(in, in, floats_of(out, branch->residual, part, n->dtype), part.count);
        floats_keep(x, part, in, n->dtype);
        /* reload it rounded, as the backward pass will see it */
        floats_of(scratch, x, part, n->dtype);
    }
    normalize(out, in, n, row);
    floats_keep(y, part, out, n->dtype);
}

static void through_norm(float *gradient, float *sums, const float *x, const Normalization *n,
                         size_t row)
{
    size_t count = n->columns;
    const float *gain = n->gain;
    float mean = n->mean[row], inverse = n->inverse_deviation[row], sum_g = 0, sum_gz = 0;
#pragma omp simd reduction(+ : sum_g, sum_gz)
    for (size_t i = 0; i < count; i++) {
        float dy = gradient[i], z = (x[i] - mean) * inverse, g = dy * gain[i];
        sums[i] += dy * z;
        sums[count + i] += dy;
        gradient[i] = g;
        sum_g += g;
        sum_gz += g * z;
    }
    float mean_g = n->shift ? sum_g / (float)count : 0, mean_gz = sum_gz / (float)count;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        gradient[i] = inverse * (gradient[i] - mean_g - (x[i] - mean) * inverse * mean_gz);
}

/* sums: [3, columns], the gradients of the gain, the shift and the branch's bias. */
void KERNEL(layer_norm_backward_row)(void *gradient, float *sums, const void *x,
                                     const Normalization *n, size_t row, float *scratch)
{
    const Branch *branch = &n->branch;
    Range part = {row * n->columns, n->columns};
    float *g = floats_of(scratch, gradient, part, n->dtype);
    through_norm(g, sums, floats_of(scratch + part.count, x, part, n->dtype), n, row);
    if (n->accumulator) {
        float *total = floats_of(scratch + part.count, n->accumulator, part, n->dtype);
        KERNEL(add)(total, total, g, part.count);
        floats_keep(n->accumulator, part, total, n->dtype);
        return;
    }
    floats_keep(gradient, part, g, n->dtype);
    if (!branch->residual)
        return;
    float *own = floats_for(scratch + part.count, branch->gradient, part.offset, n->dtype);
    memcpy(own, g, part.count * sizeof *own);
    drop(own, part.count, &branch->dropout, part.offset);
    KERNEL(add)(sums + 2 * part.count, sums + 2 * part.count, own, part.count);
    floats_keep(branch->gradient, part, own, n->dtype);
}

/*
 * Writes the batch's mean to n->mean and its variance to `variance`, and updates the running
 * statistics.
 */
static void measure_batch(float *variance, const float *x, const Normalization *n,
                          const RunningStatistics *running, Range strip)
{
    float mean[STRIP_COLUMNS] = {0}, rows = (float)n->rows;
    for (size_t row = 0; row < n->rows; row++)
        KERNEL(add)(mean, mean, x + row * n->columns + strip.offset, strip.count);
    for (size_t i = 0; i < strip.count; i++)
        mean[i] /= rows;
    for (size_t row = 0; row < n->rows; row++) {
        const float *values = x + row * n->columns + strip.offset;
        for (size_t i = 0; i < strip.count; i++)
            variance[i] += (values[i] - mean[i]) * (values[i] - mean[i]);
    }
    for (size_t i = 0, at = strip.offset; i < strip.count; i++, at++) {
        if (n->rows > 1) { /* one row says nothing of the variance */
            float unbiased = variance[i] / (rows - 1);
            running->mean[at] += running->momentum * (mean[i] - running->mean[at]);
            running->variance[at] += running->momentum * (unbiased - running->variance[at]);
        }
        n->mean[at] = mean[i];
        variance[i] /= rows;
    }
}

void KERNEL(batch_norm_strip)(float *y, const float *x, const Normalization *n,
                              const RunningStatistics *running, Range strip)
{
    float variance[STRIP_COLUMNS] = {0};
    float *mean = n->mean + strip.offset, *inverse = n->inverse_deviation + strip.offset;
    const float *gain = n->gain + strip.offset, *shift = n->shift + strip.offset;
    if (running->frozen) {
        memcpy(mean, running->mean + strip.offset, strip.count * sizeof *mean);
        memcpy(variance, running->variance + strip.offset, strip.count * sizeof *variance);
    } else {
        measure_batch(variance, x, n, running, strip);
    }
    for (size_t i = 0; i < strip.count; i++)
        inverse[i] = 1 / sqrtf(variance[i] + n->eps);
    for (size_t row = 0; row < n->rows; row++) {
        size_t start = row * n->columns + strip.offset;
#pragma omp simd
        for (size_t i = 0; i < strip.count; i++)
            y[start + i] = (x[start + i] - mean[i]) * inverse[i] * gain[i] + shift[i];
    }
}

void KERNEL(batch_norm_backward_strip)(float *gradient, GradientSink gain, GradientSink shift,
                                       const float *x, const Normalization *n, Range strip)
{
    float gain_sums[STRIP_COLUMNS] = {0}, shift_sums[STRIP_COLUMNS] = {0};
    const float *mean = n->mean + strip.offset, *inverse = n->inverse_deviation + strip.offset;
    const float *gains = n->gain + strip.offset;
    float per_row = 1 / (float)n->rows;
    for (size_t row = 0; row < n->rows; row++) {
        size_t start = row * n->columns + strip.offset;
        for (size_t i = 0; i < strip.count; i++) {
            gain_sums[i] += gradient[start + i] * (x[start + i] - mean[i]) * inverse[i];
            shift_sums[i] += gradient[start + i];
        }
    }
    for (size_t row = 0; row < n->rows; row++) {
        size_t start = row * n->columns + strip.offset;
#pragma omp simd
        for (size_t i = 0; i < strip.count; i++) {
            float z = (x[start + i] - mean[i]) * inverse[i];
            float centred = gradient[start + i] - (shift_sums[i] + z * gain_sums[i]) * per_row;
            gradient[start + i] = gains[i] * inverse[i] * centred;
        }
    }
    sink_strip(gain, gain_sums, strip);
    sink_strip(shift, shift_sums, strip);
}
