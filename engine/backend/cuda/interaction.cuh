/* The click-through models' operations. The formulas are beside the CPU's kernels. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

struct CopyColumns {
    float *to;
    const float *from;
    ColumnCopy c;

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t row = at.index / c.columns, column = at.index % c.columns;
        Pack<N> values = load<N>(from, row * c.from_columns + column);
        if (c.accumulate)
            add_to(values, load<N>(to, row * c.to_columns + column));
        store(to, row * c.to_columns + column, values);
    }
};

static void cuda_copy_columns(Backend *backend, float *to, const float *from, const ColumnCopy *c)
{
    Cuda *cuda = cuda_of(backend);
    for_each(
        cuda,
        can_vectorize(cuda, FAST_LOOKUP, {to, from}, {c->columns, c->to_columns, c->from_columns}),
        c->rows * c->columns, CopyColumns{to, from, *c});
}

/* The sum and the sum of squares of one component, over a row's fields. */
static __device__ Pair sum_and_squares(const float *component, const Pairs &p)
{
    Pair total = {0, 0};
    for (size_t at = 0; at < p.fields * p.width; at += p.width)
        total = {total.a + component[at], total.b + component[at] * component[at]};
    return total;
}

static __global__ void summed_pairs_kernel(float *y, const float *x, Pairs p)
{
    FOR_ROWS (row, p.rows) {
        float total = 0;
        FOR_LANES (i, p.width) {
            Pair sums = sum_and_squares(x + row * pairs_inputs(&p) + p.skipped + i, p);
            total += sums.a * sums.a - sums.b;
        }
        total = warp_sum(total);
        if (threadIdx.x % WARP == 0)
            y[row] = total / 2;
    }
}

static __global__ void pairs_kernel(float *y, const float *x, Pairs p)
{
    FOR_ELEMENTS (i, p.rows * p.fields * p.fields) {
        size_t row = i / p.fields / p.fields, a = i / p.fields % p.fields, b = i % p.fields;
        const float *vectors = x + row * pairs_inputs(&p) + p.skipped;
        float sum = 0;
        for (size_t k = 0; a < b && k < p.width; k++)
            sum += vectors[a * p.width + k] * vectors[b * p.width + k];
        if (a < b)
            y[row * pairs_outputs(&p) + pair_index(&p, a, b)] = sum;
    }
}

static void cuda_pairs_forward(Backend *backend, float *y, const float *x, const Pairs *p)
{
    if (p->summed)
        LAUNCH(cuda_of(backend), summed_pairs_kernel, blocks_for(p->rows, WARPS), y, x, *p);
    else
        LAUNCH(cuda_of(backend), pairs_kernel, blocks_for(p->rows * p->fields * p->fields, THREADS),
               y, x, *p);
}

/* A thread takes one component of all of a row's vectors. */
static __global__ void pairs_backward_kernel(float *dx, const float *dy, const float *x, Pairs p)
{
    FOR_ELEMENTS (i, p.rows * p.width) {
        size_t row = i / p.width, at = row * pairs_inputs(&p) + p.skipped + i % p.width;
        const float *grads = dy + row * pairs_outputs(&p);
        float all = p.summed ? sum_and_squares(x + at, p).a : 0;
        for (size_t a = 0; a < p.fields; a++) {
            float sum = p.summed ? *grads * (all - x[at + a * p.width]) : 0;
            for (size_t b = 0; !p.summed && b < p.fields; b++)
                sum +=
                    a == b ? 0 : grads[pair_index(&p, MIN(a, b), MAX(a, b))] * x[at + b * p.width];
            dx[at + a * p.width] += sum;
        }
    }
}

static void cuda_pairs_backward(Backend *backend, float *dx, const float *dy, const float *x,
                                const Pairs *p)
{
    LAUNCH(cuda_of(backend), pairs_backward_kernel, blocks_for(p->rows * p->width, THREADS), dx, dy,
           x, *p);
}

/* Returns a pack of u. With a bias, u has one value per row, which is repeated N times. */
template <int N> static __device__ Pack<N> cross_factors(const Cross &c, size_t index)
{
    if (!c.bias)
        return load<N>(c.u, index);
    Pack<N> factors;
    FOR_PACK (j)
        factors[j] = c.u[index / c.columns];
    return factors;
}

struct CrossForward {
    float *y;
    const float *x;
    Cross c;

    template <int N> __device__ void operator()(At<N> at) const
    {
        Pack<N> sums = c.bias ? load<N>(c.bias, at.index % c.columns) : Pack<N>{},
                x0 = load<N>(c.x0, at.index), u = cross_factors<N>(c, at.index);
        FOR_PACK (j)
            sums[j] += x0[j] * u[j];
        add_to(sums, load<N>(x, at.index));
        store(y, at.index, sums);
    }
};

static void cuda_cross_forward(Backend *backend, float *y, const float *x, const Cross *c)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda, can_vectorize(cuda, FAST_ARITHMETIC, {y, x, c->x0, c->u, c->bias}, {c->columns}),
             c->rows * c->columns, CrossForward{y, x, *c});
}

template <int N>
static __global__ void cross_backward_kernel(float *du, float *dx0, const float *dy, Cross c)
{
    FOR_ROWS (row, c.rows) {
        float sum = 0;
        FOR_LANE_PACKS (column, c.columns) {
            size_t i = row * c.columns + column;
            Pack<N> grads = load<N>(dy, i), of_u = load<N>(c.x0, i), of_x0 = cross_factors<N>(c, i);
            FOR_PACK (j) {
                sum += of_u[j] *= grads[j];
                of_x0[j] *= grads[j];
            }
            if (!c.bias)
                store(du, i, of_u);
            if (dx0) {
                add_to(of_x0, load<N>(dx0, i));
                store(dx0, i, of_x0);
            }
        }
        sum = c.bias ? warp_sum(sum) : 0;
        if (c.bias && threadIdx.x % WARP == 0)
            du[row] = sum;
    }
}

static void cuda_cross_backward(Backend *backend, float *du, float *dx0, const float *dy,
                                const Cross *c)
{
    Cuda *cuda = cuda_of(backend);
    bool wide = can_vectorize(cuda, FAST_ARITHMETIC, {du, dx0, dy, c->x0, c->u}, {c->columns});
    LAUNCH(cuda, wide ? cross_backward_kernel<WIDE> : cross_backward_kernel<1>,
           blocks_for(c->rows, WARPS), du, dx0, dy, *c);
}
