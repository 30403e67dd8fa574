/* Bias, activation and dropout in one pass, plain arithmetic, and embeddings. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

constexpr float ROOT_HALF = 0.70710678F, NORMAL_PEAK = 0.39894228F, CUBIC = 0.044715F;

static __global__ void add_kernel(float *y, const float *a, const float *b, float scale,
                                  size_t count)
{
    FOR_ELEMENTS (i, count)
        y[i] = a[i] + scale * b[i];
}

static __global__ void multiply_kernel(float *y, const float *x, size_t count)
{
    FOR_ELEMENTS (i, count)
        y[i] *= x[i];
}

static void cuda_add(Backend *backend, float *y, const float *a, const float *b, size_t count)
{
    LAUNCH(cuda_of(backend), add_kernel, blocks_for(count, THREADS), y, a, b, 1.0F, count);
}

static void cuda_add_scaled(Backend *backend, float *y, const float *x, float scale, size_t count)
{
    LAUNCH(cuda_of(backend), add_kernel, blocks_for(count, THREADS), y, y, x, scale, count);
}

static void cuda_multiply(Backend *backend, float *y, const float *x, size_t count)
{
    LAUNCH(cuda_of(backend), multiply_kernel, blocks_for(count, THREADS), y, x, count);
}

struct Mask {
    uint64_t key;
    uint32_t first, threshold;
    float scale;

    __device__ float at(size_t index) const
    {
        return threshold && random_bits32(key, first + static_cast<uint32_t>(index)) < threshold
                   ? 0
                   : scale;
    }
};

static Mask mask_for(const Dropout &dropout)
{
    return {dropout.key, static_cast<uint32_t>(dropout.first),
            static_cast<uint32_t>(fmin(dropout.rate * 4294967296.0, 4294967295.0)),
            1 / (1 - dropout.rate)};
}

static __device__ float tanh_of_cubic(float x)
{
    return tanhf(2 * NORMAL_PEAK * (x + CUBIC * x * x * x));
}

static __global__ void pointwise_kernel(float *y, float *x, const float *bias, size_t count,
                                        size_t columns, Activation activation, Mask mask)
{
    FOR_ELEMENTS (i, count) {
        float value = x[i] + (bias ? bias[i % columns] : 0);
        if (bias && x != y)
            x[i] = value;
        if (activation == ACTIVATION_RELU)
            value = value < 0 ? 0 : value; /* written so that NaN passes */
        else if (activation == ACTIVATION_GELU)
            value = 0.5F * value * (1 + erff(value * ROOT_HALF));
        else if (activation == ACTIVATION_TANH)
            value = tanhf(value);
        else if (activation == ACTIVATION_GELU_TANH)
            value = 0.5F * value * (1 + tanh_of_cubic(value));
        y[i] = value * mask.at(i);
    }
}

static void cuda_pointwise_forward(Backend *backend, float *y, float *x, const float *bias,
                                   const Pointwise *p)
{
    size_t count = p->rows * p->columns;
    LAUNCH(cuda_of(backend), pointwise_kernel, blocks_for(count, THREADS), y, x, bias, count,
           p->columns, p->activation, mask_for(p->dropout));
}

struct PointwiseBackward {
    float *gradient;
    const float *x;
    GradientSink bias;
    Activation activation;
    Mask mask;

    __device__ Pair term(size_t, size_t, size_t i) const
    {
        float g = gradient[i] * mask.at(i);
        if (activation == ACTIVATION_RELU)
            g = x[i] <= 0 ? 0 : g;
        else if (activation == ACTIVATION_GELU)
            g *= 0.5F * (1 + erff(x[i] * ROOT_HALF)) +
                 x[i] * expf(-0.5F * x[i] * x[i]) * NORMAL_PEAK;
        else if (activation == ACTIVATION_TANH)
            g *= 1 - tanhf(x[i]) * tanhf(x[i]);
        if (activation == ACTIVATION_GELU_TANH) {
            float t = tanh_of_cubic(x[i]);
            g *= 0.5F * (1 + t) + x[i] * (1 - t * t) * NORMAL_PEAK * (1 + 3 * CUBIC * x[i] * x[i]);
        }
        gradient[i] = g;
        return {g, 0};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        give(bias, column, total.a);
    }
};

static void cuda_pointwise_backward(Backend *backend, float *gradient, GradientSink bias,
                                    const float *x, const Pointwise *p)
{
    sum_columns(cuda_of(backend),
                PointwiseBackward{gradient, x, bias, p->activation, mask_for(p->dropout)}, p->rows,
                p->columns);
}

static __global__ void gate_kernel(float *y, const float *gate, const float *up, size_t count)
{
    FOR_ELEMENTS (i, count)
        y[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
}

static void cuda_gate_forward(Backend *backend, float *y, const float *gate, const float *up,
                              size_t count)
{
    LAUNCH(cuda_of(backend), gate_kernel, blocks_for(count, THREADS), y, gate, up, count);
}

static __global__ void gate_backward_kernel(float *of_gate, float *gradient, const float *gate,
                                            const float *up, size_t count)
{
    FOR_ELEMENTS (i, count) {
        float s = 1 / (1 + expf(-gate[i])), g = gradient[i] * s;
        of_gate[i] = g * up[i] * (1 + gate[i] * (1 - s));
        gradient[i] = g * gate[i];
    }
}

static void cuda_gate_backward(Backend *backend, float *of_gate, float *gradient, const float *gate,
                               const float *up, size_t count)
{
    LAUNCH(cuda_of(backend), gate_backward_kernel, blocks_for(count, THREADS), of_gate, gradient,
           gate, up, count);
}

static __global__ void rotate_kernel(float *x, Rotation r)
{
    size_t half = r.width / 2;
    FOR_ELEMENTS (i, r.rows * r.heads * half) {
        const float *turn = r.turns + i / half / r.heads * r.width + i % half;
        float *pair = x + i / half * r.width + i % half;
        float a = pair[0], b = pair[half], sine = r.backward ? -turn[half] : turn[half];
        pair[0] = a * turn[0] - b * sine;
        pair[half] = b * turn[0] + a * sine;
    }
}

static void cuda_rotate(Backend *backend, float *x, const Rotation *r)
{
    LAUNCH(cuda_of(backend), rotate_kernel, blocks_for(r->rows * r->heads * r->width / 2, THREADS),
           x, *r);
}

static __global__ void lookup_kernel(float *y, const float *dense, const float *table, Lookup l)
{
    size_t columns = l.dense_columns + l.fields * l.width;
    FOR_ELEMENTS (i, l.rows * columns) {
        size_t row = i / columns, column = i % columns, past = column - l.dense_columns;
        y[i] =
            column < l.dense_columns
                ? dense[row * l.dense_columns + column]
                : element_of(table,
                             static_cast<size_t>(l.ids[row * l.fields + past / l.width]) * l.width +
                                 past % l.width,
                             l.form);
    }
}

static void cuda_lookup_forward(Backend *backend, float *y, const float *dense, const float *table,
                                const Lookup *l)
{
    LAUNCH(cuda_of(backend), lookup_kernel,
           blocks_for(l->rows * (l->dense_columns + l->fields * l->width), THREADS), y, dense,
           table, *l);
}

/* A bit for each of the 32 rows from `first` on, and before `end`, that has this id. */
static __device__ unsigned rows_with(const Lookup &l, size_t field, int32_t id, size_t first,
                                     size_t end)
{
    size_t row = first + threadIdx.x % WARP;
    return __ballot_sync(ALL_LANES, row < end && l.ids[row * l.fields + field] == id);
}

/* The warp of an id's first occurrence adds up all of its occurrences, in order. */
static __global__ void lookup_backward_kernel(float *table_gradient, const float *gradient,
                                              Lookup l)
{
    size_t columns = l.dense_columns + l.fields * l.width;
    FOR_ROWS (use, l.rows * l.fields) {
        size_t own_row = use / l.fields, field = use % l.fields;
        int32_t id = l.ids[use];
        bool is_first = true;
        for (size_t first = 0; is_first && first < own_row; first += WARP)
            is_first = !rows_with(l, field, id, first, own_row);
        float *to = table_gradient + static_cast<size_t>(id) * l.width;
        for (size_t first = own_row; is_first && first < l.rows; first += WARP) {
            for (unsigned found = rows_with(l, field, id, first, l.rows); found;
                 found &= found - 1) {
                const float *from = gradient +
                                    (first + __ffs(static_cast<int>(found)) - 1) * columns +
                                    l.dense_columns + field * l.width;
                FOR_LANES (i, l.width)
                    to[i] += from[i];
            }
        }
    }
}

static void cuda_lookup_backward(Backend *backend, float *table_gradient, const float *gradient,
                                 const Lookup *l)
{
    LAUNCH(cuda_of(backend), lookup_backward_kernel, blocks_for(l->rows * l->fields, WARPS),
           table_gradient, gradient, *l);
}
