/* Bias, activation and dropout in one pass over memory: each piece stays in the first-level cache.
 */
#include "engine/backend/cpu/kernels_private.h"

#define ROOT_HALF 0.70710678F
#define NORMAL_PEAK 0.39894228F /* 1 / sqrt(2 pi) */
#define CUBIC 0.044715F

void KERNEL(add)(float *y, const float *a, const float *b, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] = a[i] + b[i];
}

static void erf_of_scaled(float *y, const float *x, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] * ROOT_HALF;
    vector_erf(y, count);
}

static void tanh_of_cubic(float *y, const float *x, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = 2 * NORMAL_PEAK * (x[i] + CUBIC * x[i] * x[i] * x[i]);
    vector_tanh(y, count);
}

static void activate(float *y, const float *x, size_t count, Activation activation)
{
    if (activation == ACTIVATION_RELU) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            y[i] = x[i] < 0 ? 0 : x[i]; /* written so that NaN passes */
    } else if (activation == ACTIVATION_GELU || activation == ACTIVATION_GELU_TANH) {
        (activation == ACTIVATION_GELU ? erf_of_scaled : tanh_of_cubic)(y, x, count);
        for (size_t i = 0; i < count; i++)
            y[i] = 0.5F * x[i] * (1 + y[i]);
    } else {
        if (y != x)
            memcpy(y, x, count * sizeof *y);
        if (activation == ACTIVATION_TANH)
            vector_tanh(y, count);
    }
}

void KERNEL(pointwise_row)(void *y, void *x, const float *bias, const Pointwise *p, size_t row)
{
    float scratch[2][STRIP_COLUMNS];
    for (size_t at = 0; at < p->columns; at += STRIP_COLUMNS) {
        Range strip = {row * p->columns + at, MIN(STRIP_COLUMNS, p->columns - at)};
        float *in = floats_of(scratch[0], x, strip, p->dtype),
              *out = floats_for(scratch[y != x], y, strip.offset, p->dtype);
        if (bias)
            KERNEL(add)(in, in, bias + at, strip.count);
        if (bias && y != x)
            floats_keep(x, strip, in, p->dtype);
        activate(out, in, strip.count, p->activation);
        drop(out, strip.count, &p->dropout, strip.offset);
        floats_keep(y, strip, out, p->dtype);
    }
}

static void times_derivative(float *gradient, const float *x, size_t count, Activation activation)
{
    float a[STRIP_COLUMNS], b[STRIP_COLUMNS];
    if (activation == ACTIVATION_RELU) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            gradient[i] = x[i] <= 0 ? 0 : gradient[i];
    } else if (activation == ACTIVATION_GELU) {
        erf_of_scaled(a, x, count);
        for (size_t i = 0; i < count; i++)
            b[i] = exponent_in_range(-0.5F * x[i] * x[i]);
        vector_exp(b, count);
        for (size_t i = 0; i < count; i++)
            gradient[i] *= 0.5F * (1 + a[i]) + x[i] * b[i] * NORMAL_PEAK;
    } else if (activation == ACTIVATION_GELU_TANH) {
        tanh_of_cubic(a, x, count);
        for (size_t i = 0; i < count; i++)
            gradient[i] *= 0.5F * (1 + a[i]) +
                           x[i] * (1 - a[i] * a[i]) * NORMAL_PEAK * (1 + 3 * CUBIC * x[i] * x[i]);
    } else if (activation == ACTIVATION_TANH) {
        memcpy(a, x, count * sizeof *a);
        vector_tanh(a, count);
        for (size_t i = 0; i < count; i++)
            gradient[i] *= 1 - a[i] * a[i];
    }
}

void KERNEL(pointwise_backward_row)(void *gradient, float *sums, const void *x, const Pointwise *p,
                                    size_t row)
{
    float scratch[2][STRIP_COLUMNS];
    for (size_t at = 0; at < p->columns; at += STRIP_COLUMNS) {
        Range strip = {row * p->columns + at, MIN(STRIP_COLUMNS, p->columns - at)};
        float *g = floats_of(scratch[0], gradient, strip, p->dtype);
        drop(g, strip.count, &p->dropout, strip.offset);
        if (p->activation != ACTIVATION_NONE)
            times_derivative(g, floats_of(scratch[1], x, strip, p->dtype), strip.count,
                             p->activation);
        if (sums)
            KERNEL(add)(sums + at, sums + at, g, strip.count);
        if (p->activation != ACTIVATION_NONE || p->dropout.rate > 0)
            floats_keep(gradient, strip, g, p->dtype);
    }
}

static void sigmoid(float *y, const float *x, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] = exponent_in_range(-exponent_in_range(x[i]));
    vector_exp(y, count);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] = 1 / (1 + y[i]);
}

void KERNEL(gate)(void *y, const void *gate, const void *up, Range strip, DType dtype)
{
    float scratch[3][STRIP_COLUMNS], *out = floats_for(scratch[0], y, strip.offset, dtype);
    const float *gates = floats_of(scratch[1], gate, strip, dtype),
                *ups = floats_of(scratch[2], up, strip, dtype);
    sigmoid(out, gates, strip.count);
#pragma omp simd
    for (size_t i = 0; i < strip.count; i++)
        out[i] *= gates[i] * ups[i];
    floats_keep(y, strip, out, dtype);
}

void KERNEL(gate_backward)(void *of_gate, void *gradient, const void *gate, const void *up,
                           Range strip, DType dtype)
{
    float scratch[4][STRIP_COLUMNS],
        *of_gates = floats_for(scratch[0], of_gate, strip.offset, dtype),
        *grads = floats_of(scratch[1], gradient, strip, dtype);
    const float *gates = floats_of(scratch[2], gate, strip, dtype),
                *ups = floats_of(scratch[3], up, strip, dtype);
    sigmoid(of_gates, gates, strip.count);
#pragma omp simd
    for (size_t i = 0; i < strip.count; i++) {
        float s = of_gates[i], g = grads[i] * s;
        of_gates[i] = g * ups[i] * (1 + gates[i] * (1 - s));
        grads[i] = g * gates[i];
    }
    floats_keep(of_gate, strip, of_gates, dtype);
    floats_keep(gradient, strip, grads, dtype);
}

void KERNEL(rotate_row)(void *x, const Rotation *r, size_t row)
{
    size_t half = r->width / 2;
    float sign = r->backward ? -1 : 1, scratch[2][STRIP_COLUMNS];
    for (size_t at = 0; at < half; at += STRIP_COLUMNS) {
        const float *cosines = r->cos_sin + row * r->width + at, *sines = cosines + half;
        for (size_t head = 0; head < r->heads; head++) {
            Range one = {(row * r->heads + head) * r->width + at, MIN(STRIP_COLUMNS, half - at)},
                  other = {one.offset + half, one.count};
            float *first = floats_of(scratch[0], x, one, r->dtype),
                  *second = floats_of(scratch[1], x, other, r->dtype);
#pragma omp simd
            for (size_t i = 0; i < one.count; i++) {
                float a = first[i], b = second[i], sine = sign * sines[i];
                first[i] = a * cosines[i] - b * sine;
                second[i] = b * cosines[i] + a * sine;
            }
            floats_keep(x, one, first, r->dtype);
            floats_keep(x, other, second, r->dtype);
        }
    }
}
