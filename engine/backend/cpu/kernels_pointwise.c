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

void KERNEL(pointwise_row)(float *y, float *x, const float *bias, const Pointwise *p, size_t row)
{
    size_t start = row * p->columns;
    if (bias)
        KERNEL(add)(x + start, x + start, bias, p->columns);
    activate(y + start, x + start, p->columns, p->activation);
    drop(y + start, p->columns, &p->dropout, start);
}

static void times_slope(float *gradient, const float *x, size_t count, Activation activation)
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

void KERNEL(pointwise_backward_row)(float *gradient, float *sums, const float *x,
                                    const Pointwise *p, size_t row)
{
    size_t start = row * p->columns;
    drop(gradient + start, p->columns, &p->dropout, start);
    for (size_t at = 0; p->activation != ACTIVATION_NONE && at < p->columns; at += STRIP_COLUMNS)
        times_slope(gradient + start + at, x + start + at, MIN(STRIP_COLUMNS, p->columns - at),
                    p->activation);
    if (sums)
        KERNEL(add)(sums, sums, gradient + start, p->columns);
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

void KERNEL(gate)(float *y, const float *gate, const float *up, size_t count)
{
    sigmoid(y, gate, count);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] *= gate[i] * up[i];
}

void KERNEL(gate_backward)(float *of_gate, float *gradient, const float *gate, const float *up,
                           size_t count)
{
    sigmoid(of_gate, gate, count);
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float s = of_gate[i], g = gradient[i] * s;
        of_gate[i] = g * up[i] * (1 + gate[i] * (1 - s));
        gradient[i] = g * gate[i];
    }
}

void KERNEL(rotate_row)(float *x, const Rotation *r, size_t row)
{
    size_t half = r->width / 2;
    const float *cosines = r->turns + row * r->width, *sines = cosines + half;
    float sign = r->backward ? -1 : 1;
    for (size_t head = 0; head < r->heads; head++) {
        float *first = x + (row * r->heads + head) * r->width, *second = first + half;
#pragma omp simd
        for (size_t i = 0; i < half; i++) {
            float a = first[i], b = second[i], sine = sign * sines[i];
            first[i] = a * cosines[i] - b * sine;
            second[i] = b * cosines[i] + a * sine;
        }
    }
}
