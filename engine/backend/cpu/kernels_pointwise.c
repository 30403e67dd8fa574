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

/* glibc has no vector erf or tanh before 2.35, which most clusters lack. These are minimax rational
 * approximations that the compiler can vectorise, with a relative error below 5e-7. */
static inline float rational_erf(float x)
{
    float s = x * x;
    float above = 1.12837911F +
                  s * (0.190406501F +
                       s * (0.0527487323F +
                            s * (0.00376561983F + s * (0.000284882961F + s * 2.05008951e-06F))));
    float below =
        1 +
        s * (0.502076089F +
             s * (0.114109136F + s * (0.0149692222F + s * (0.00116253656F + s * 3.80917518e-05F))));
    float y = x * above / below;
    return ((fabsf(x) >= 3.92F) | (fabsf(y) > 1)) ? copysignf(1, x) : y;
}

static inline float rational_tanh(float x)
{
    float s = x * x;
    float above =
        1 + s * (0.133810297F + s * (0.00349559239F + s * (2.06091463e-05F + s * 1.33547404e-08F)));
    float below =
        1 + s * (0.467143446F + s * (0.0258769989F + s * (0.000328564143F + s * 7.77659238e-07F)));
    float y = x * above / below;
    return ((fabsf(x) >= 9) | (fabsf(y) > 1)) ? copysignf(1, x) : y;
}

static inline float tanh_of_cubic(float x)
{
    return rational_tanh(2 * NORMAL_PEAK * (x + CUBIC * x * x * x));
}

/* NOLINTBEGIN(bugprone-branch-clone): clang-tidy does not look inside OpenMP loops. */
static void activate(float *y, const float *x, size_t count, Activation activation)
{
    if (activation == ACTIVATION_RELU) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            y[i] = x[i] < 0 ? 0 : x[i]; /* written so that NaN passes */
    } else if (activation == ACTIVATION_GELU) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            y[i] = 0.5F * x[i] * (1 + rational_erf(x[i] * ROOT_HALF));
    } else if (activation == ACTIVATION_GELU_TANH) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            y[i] = 0.5F * x[i] * (1 + tanh_of_cubic(x[i]));
    } else if (activation == ACTIVATION_TANH) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            y[i] = rational_tanh(x[i]);
    } else if (y != x) {
        memcpy(y, x, count * sizeof *y);
    }
}

/* A strip of x + bias, which starts at that column. The result may be in `room`. */
static const float *with_bias(float *room, const void *x, Range strip, const Pointwise *p,
                              size_t column)
{
    const float *values = floats_of(room, x, strip, p->dtype);
    if (p->bias)
        KERNEL(add)(room, values, p->bias + column, strip.count);
    return p->bias ? room : values;
}

void KERNEL(pointwise_row)(void *y, const void *x, const Pointwise *p, size_t row)
{
    float scratch[2][STRIP_COLUMNS];
    for (size_t at = 0; at < p->columns; at += STRIP_COLUMNS) {
        Range strip = {row * p->columns + at, MIN(STRIP_COLUMNS, p->columns - at)};
        float *out = floats_for(scratch[1], y, strip.offset, p->dtype);
        float *biased = activation_works_in_place(p->activation) ? out : scratch[0];
        activate(out, with_bias(biased, x, strip, p, at), strip.count, p->activation);
        drop(out, strip.count, &p->dropout, strip.offset);
        floats_keep(y, strip, out, p->dtype);
    }
}

static void times_derivative(float *gradient, const float *x, size_t count, Activation activation)
{
    float density[STRIP_COLUMNS];
    if (activation == ACTIVATION_RELU) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            gradient[i] = x[i] <= 0 ? 0 : gradient[i];
    } else if (activation == ACTIVATION_GELU) {
        for (size_t i = 0; i < count; i++)
            density[i] = exponent_in_range(-0.5F * x[i] * x[i]);
        vector_exp(density, count);
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            gradient[i] *=
                0.5F * (1 + rational_erf(x[i] * ROOT_HALF)) + x[i] * density[i] * NORMAL_PEAK;
    } else if (activation == ACTIVATION_GELU_TANH) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            float t = tanh_of_cubic(x[i]);
            gradient[i] *=
                0.5F * (1 + t) + x[i] * (1 - t * t) * NORMAL_PEAK * (1 + 3 * CUBIC * x[i] * x[i]);
        }
    } else if (activation == ACTIVATION_TANH) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            float t = rational_tanh(x[i]);
            gradient[i] *= 1 - t * t;
        }
    }
}
/* NOLINTEND(bugprone-branch-clone) */

void KERNEL(pointwise_backward_row)(void *gradient, float *sums, const void *x, const Pointwise *p,
                                    size_t row)
{
    float scratch[2][STRIP_COLUMNS];
    for (size_t at = 0; at < p->columns; at += STRIP_COLUMNS) {
        Range strip = {row * p->columns + at, MIN(STRIP_COLUMNS, p->columns - at)};
        float *g = floats_of(scratch[0], gradient, strip, p->dtype);
        drop(g, strip.count, &p->dropout, strip.offset);
        if (p->activation != ACTIVATION_NONE)
            times_derivative(g,
                             activation_works_in_place(p->activation)
                                 ? floats_of(scratch[1], x, strip, p->dtype)
                                 : with_bias(scratch[1], x, strip, p, at),
                             strip.count, p->activation);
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

void KERNEL(gate_row)(void *y, const Gating *g, size_t row)
{
    float scratch[3][STRIP_COLUMNS];
    for (size_t at = 0; at < g->columns; at += STRIP_COLUMNS) {
        Range in = {row * g->stride + at, MIN(STRIP_COLUMNS, g->columns - at)},
              strip = {row * g->columns + at, in.count};
        float *out = floats_for(scratch[0], y, strip.offset, g->dtype);
        const float *gates = floats_of(scratch[1], g->gate, in, g->dtype),
                    *ups = floats_of(scratch[2], g->up, in, g->dtype);
        sigmoid(out, gates, strip.count);
#pragma omp simd
        for (size_t i = 0; i < strip.count; i++)
            out[i] *= gates[i] * ups[i];
        floats_keep(y, strip, out, g->dtype);
    }
}

void KERNEL(gate_backward_row)(void *of_gate, void *of_up, const void *of_y, const Gating *g,
                               size_t row)
{
    float scratch[4][STRIP_COLUMNS];
    for (size_t at = 0; at < g->columns; at += STRIP_COLUMNS) {
        Range in = {row * g->stride + at, MIN(STRIP_COLUMNS, g->columns - at)};
        float *of_gates = floats_for(scratch[0], of_gate, in.offset, g->dtype),
              *of_ups = floats_for(scratch[1], of_up, in.offset, g->dtype);
        const float *grads = floats_of(scratch[1], of_y, (Range){row * g->columns + at, in.count},
                                       g->dtype),
                    *gates = floats_of(scratch[2], g->gate, in, g->dtype),
                    *ups = floats_of(scratch[3], g->up, in, g->dtype);
        sigmoid(of_gates, gates, in.count);
#pragma omp simd
        for (size_t i = 0; i < in.count; i++) {
            float s = of_gates[i], scaled = grads[i] * s;
            of_gates[i] = scaled * ups[i] * (1 + gates[i] * (1 - s));
            of_ups[i] = scaled * gates[i];
        }
        floats_keep(of_gate, in, of_gates, g->dtype);
        floats_keep(of_up, in, of_ups, g->dtype);
    }
}

void KERNEL(rotate_row)(void *x, const Rotation *r, size_t row)
{
    size_t half = r->width / 2;
    float sign = r->backward ? -1 : 1, scratch[2][STRIP_COLUMNS];
    for (size_t at = 0; at < half; at += STRIP_COLUMNS) {
        const float *cosines = r->cos_sin + row * r->width + at, *sines = cosines + half;
        for (size_t head = 0; head < r->heads; head++) {
            Range one = {row * r->stride + head * r->width + at, MIN(STRIP_COLUMNS, half - at)},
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
