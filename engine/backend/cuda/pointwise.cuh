/* Plain arithmetic; bias, activation and dropout in one pass; gates; and rotary positions. */
#pragma once

#include "engine/backend/cuda/dropout.cuh"
#include "engine/backend/cuda/reduce.cuh"

constexpr float ROOT_HALF = 0.70710678F, NORMAL_PEAK = 0.39894228F, CUBIC = 0.044715F;

struct Convert {
    void *y;
    const void *x;
    DType to, from;

    template <int N> __device__ void operator()(At<N> at) const
    {
        store(y, at.index, load_weights<N>(x, at.index, from), to);
    }
};

static void cuda_convert(Backend *backend, void *y, DType to, const void *x, DType from,
                         size_t count)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda, can_vectorize(cuda, FAST_ARITHMETIC, {y, x}), count, Convert{y, x, to, from});
}

/* y = a + scale b, or a b. */
struct Combine {
    void *y;
    const void *a, *b;
    DType dtype;
    bool multiplies;
    float scale;

    template <int N> __device__ void operator()(At<N> at) const
    {
        Pack<N> left = load<N>(a, at.index, dtype), right = load<N>(b, at.index, dtype);
        FOR_PACK (j)
            left[j] = multiplies ? left[j] * right[j] : left[j] + scale * right[j];
        store(y, at.index, left, dtype);
    }
};

static void combine(Backend *backend, size_t count, const Combine &c)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda, can_vectorize(cuda, FAST_ARITHMETIC, {c.y, c.a, c.b}), count, c);
}

static void cuda_add(Backend *backend, void *y, const void *a, const void *b, size_t count,
                     DType dtype)
{
    combine(backend, count, {y, a, b, dtype, false, 1});
}

static void cuda_add_scaled(Backend *backend, float *y, const float *x, float scale, size_t count)
{
    combine(backend, count, {y, y, x, FLOAT_32, false, scale});
}

static void cuda_multiply(Backend *backend, float *y, const float *x, size_t count)
{
    combine(backend, count, {y, y, x, FLOAT_32, true, 0});
}

static __device__ float tanh_of_cubic(float x)
{
    return tanhf(2 * NORMAL_PEAK * (x + CUBIC * x * x * x));
}

static __device__ float activate(float x, Activation activation)
{
    if (activation == ACTIVATION_RELU)
        return x < 0 ? 0 : x; /* written so that NaN passes */
    if (activation == ACTIVATION_GELU)
        return 0.5F * x * (1 + erff(x * ROOT_HALF));
    if (activation == ACTIVATION_TANH)
        return tanhf(x);
    return activation == ACTIVATION_GELU_TANH ? 0.5F * x * (1 + tanh_of_cubic(x)) : x;
}

static __device__ float through_activation(float gradient, float x, Activation activation)
{
    if (activation == ACTIVATION_RELU)
        return x <= 0 ? 0 : gradient;
    if (activation == ACTIVATION_GELU)
        return gradient *
               (0.5F * (1 + erff(x * ROOT_HALF)) + x * expf(-0.5F * x * x) * NORMAL_PEAK);
    if (activation == ACTIVATION_TANH)
        return gradient * (1 - tanhf(x) * tanhf(x));
    float t = tanh_of_cubic(x);
    return gradient * (0.5F * (1 + t) + x * (1 - t * t) * NORMAL_PEAK * (1 + 3 * CUBIC * x * x));
}

struct PointwiseForward {
    void *y;
    const void *x;
    Pointwise p;
    Mask mask;

    template <int N> __device__ void operator()(At<N> at) const
    {
        Pack<N> values = load<N>(x, at.index, p.dtype);
        if (p.bias)
            add_to(values, load<N>(p.bias, at.index % p.columns));
        FOR_PACK (j)
            values[j] = activate(values[j], p.activation) * mask.at(at.index + j);
        store(y, at.index, values, p.dtype);
    }
};

static void cuda_pointwise_forward(Backend *backend, void *y, const void *x, const Pointwise *p)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda, can_vectorize(cuda, FAST_POINTWISE, {y, x, p->bias}, {p->bias ? p->columns : 0}),
             p->rows * p->columns, PointwiseForward{y, x, *p, mask_for(p->dropout)});
}

struct PointwiseBackward {
    void *gradient;
    const void *x;
    const float *added; /* the bias, unless x has it already */
    GradientSink bias;
    Activation activation;
    DType dtype;
    Mask mask;

    template <int N> __device__ Terms<N> terms(At<N> at, size_t column) const
    {
        Pack<N> g = load<N>(gradient, at.index, dtype);
        FOR_PACK (j)
            g[j] *= mask.at(at.index + j);
        if (activation != ACTIVATION_NONE) {
            Pack<N> inputs = load<N>(x, at.index, dtype);
            if (added)
                add_to(inputs, load<N>(added, column));
            FOR_PACK (j)
                g[j] = through_activation(g[j], inputs[j], activation);
        }
        if (activation != ACTIVATION_NONE || mask.threshold)
            store(gradient, at.index, g, dtype);
        return {g, {}};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        give(bias, column, total.a);
    }
};

static void cuda_pointwise_backward(Backend *backend, void *gradient, GradientSink bias,
                                    const void *x, const Pointwise *p)
{
    Cuda *cuda = cuda_of(backend);
    const float *added = activation_works_in_place(p->activation) ? nullptr : p->bias;
    sum_columns(
        cuda, can_vectorize(cuda, FAST_POINTWISE, {gradient, x, added}, {p->columns}),
        PointwiseBackward{gradient, x, added, bias, p->activation, p->dtype, mask_for(p->dropout)},
        p->rows, p->columns);
}

/* If `of_gate` is set, this is the backward pass, which reads y's gradient from y. */
struct Gate {
    void *y, *of_gate, *of_up;
    Gating g;

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t in = at.index / g.columns * g.stride + at.index % g.columns;
        Pack<N> gates = load<N>(g.gate, in, g.dtype), ups = load<N>(g.up, in, g.dtype);
        Pack<N> out = of_gate ? load<N>(y, at.index, g.dtype) : ups;
        FOR_PACK (j) {
            float s = 1 / (1 + expf(-gates[j])), scaled = out[j] * s;
            ups[j] *= scaled * (1 + gates[j] * (1 - s));
            out[j] = scaled * gates[j];
        }
        store(of_gate ? of_up : y, of_gate ? in : at.index, out, g.dtype);
        if (of_gate)
            store(of_gate, in, ups, g.dtype);
    }
};

static void cuda_gate_backward(Backend *backend, void *of_gate, void *of_up, const void *of_y,
                               const Gating *g)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda,
             can_vectorize(cuda, FAST_POINTWISE, {of_gate, of_up, of_y, g->gate, g->up},
                           {g->columns, g->stride}),
             g->rows * g->columns, Gate{const_cast<void *>(of_y), of_gate, of_up, *g});
}

static void cuda_gate_forward(Backend *backend, void *y, const Gating *g)
{
    cuda_gate_backward(backend, nullptr, nullptr, y, g);
}

/* The index runs over the first half of each head. */
struct Rotate {
    void *x;
    Rotation r;

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t half = r.width / 2, head = at.index / half, row = head / r.heads,
               first = row * r.stride + head % r.heads * r.width + at.index % half,
               turn = row * r.width + at.index % half;
        Pack<N> a = load<N>(x, first, r.dtype), b = load<N>(x, first + half, r.dtype),
                cosines = load<N>(r.cos_sin, turn), sines = load<N>(r.cos_sin, turn + half);
        FOR_PACK (j) {
            float sine = r.backward ? -sines[j] : sines[j], before = a[j];
            a[j] = before * cosines[j] - b[j] * sine;
            b[j] = b[j] * cosines[j] + before * sine;
        }
        store(x, first, a, r.dtype);
        store(x, first + half, b, r.dtype);
    }
};

static void cuda_rotate(Backend *backend, void *x, const Rotation *r)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda, can_vectorize(cuda, FAST_POINTWISE, {x, r->cos_sin}, {r->width / 2, r->stride}),
             r->rows * r->heads * r->width / 2, Rotate{x, *r});
}
