/* Batch normalisation. The formulas are beside the CPU's kernels. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

template <int N>
static __device__ Pack<N> standardised(const float *x, const Normalization &n, size_t index,
                                       size_t column)
{
    Pack<N> z = load<N>(x, index), means = load<N>(n.mean, column),
            inverses = load<N>(n.inverse_deviation, column);
    FOR_PACK (j)
        z[j] = (z[j] - means[j]) * inverses[j];
    return z;
}

static bool batch_norm_can_vectorize(const Cuda *cuda, const float *y, const float *x,
                                     const Normalization *n)
{
    return can_vectorize(cuda, FAST_BATCH_NORM,
                         {y, x, n->gain, n->shift, n->mean, n->inverse_deviation}, {n->columns});
}

struct BatchMean {
    const float *x;
    Normalization n;

    template <int N> __device__ Terms<N> terms(At<N> at, size_t) const
    {
        return {load<N>(x, at.index), {}};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        n.mean[column] = total.a / static_cast<float>(n.rows);
    }
};

struct BatchVariance {
    const float *x;
    Normalization n;
    RunningStatistics running;

    template <int N> __device__ Terms<N> terms(At<N> at, size_t column) const
    {
        Pack<N> squares = load<N>(x, at.index), means = load<N>(n.mean, column);
        FOR_PACK (j)
            squares[j] = (squares[j] - means[j]) * (squares[j] - means[j]);
        return {squares, {}};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        float rows = static_cast<float>(n.rows);
        n.inverse_deviation[column] = 1 / sqrtf(total.a / rows + n.eps);
        if (n.rows > 1) { /* one row says nothing of the variance */
            running.mean[column] += running.momentum * (n.mean[column] - running.mean[column]);
            running.variance[column] +=
                running.momentum * (total.a / (rows - 1) - running.variance[column]);
        }
    }
};

static __global__ void take_running_statistics(Normalization n, RunningStatistics running)
{
    FOR_ELEMENTS (column, n.columns) {
        n.mean[column] = running.mean[column];
        n.inverse_deviation[column] = 1 / sqrtf(running.variance[column] + n.eps);
    }
}

struct BatchNormForward {
    float *y;
    const float *x;
    Normalization n;

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t column = at.index % n.columns;
        Pack<N> z = standardised<N>(x, n, at.index, column), gains = load<N>(n.gain, column),
                out = load<N>(n.shift, column);
        FOR_PACK (j)
            out[j] += z[j] * gains[j];
        store(y, at.index, out);
    }
};

static void cuda_batch_norm_forward(Backend *backend, float *y, const float *x,
                                    const Normalization *n, const RunningStatistics *running)
{
    Cuda *cuda = cuda_of(backend);
    bool wide = batch_norm_can_vectorize(cuda, y, x, n);
    if (running->frozen) {
        LAUNCH(cuda, take_running_statistics, blocks_for(n->columns, THREADS), *n, *running);
    } else {
        sum_columns(cuda, wide, BatchMean{x, *n}, n->rows, n->columns);
        sum_columns(cuda, wide, BatchVariance{x, *n, *running}, n->rows, n->columns);
    }
    for_each(cuda, wide, n->rows * n->columns, BatchNormForward{y, x, *n});
}

/*
 * Two passes. The column sums come first, and are the gradients of the gain and the shift. The
 * elementwise pass then uses them.
 */
struct BatchNormBackward {
    float *gradient;
    const float *x;
    Normalization n;
    GradientSink gain, shift;
    float *sums; /* [2, columns] */

    template <int N> __device__ Terms<N> terms(At<N> at, size_t column) const
    {
        Terms<N> terms = {standardised<N>(x, n, at.index, column), load<N>(gradient, at.index)};
        FOR_PACK (j)
            terms.a[j] *= terms.b[j];
        return terms;
    }

    __device__ void finish(size_t column, Pair total) const
    {
        give(gain, column, sums[column] = total.a);
        give(shift, column, sums[n.columns + column] = total.b);
    }

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t column = at.index % n.columns;
        Pack<N> z = standardised<N>(x, n, at.index, column), g = load<N>(gradient, at.index),
                gains = load<N>(n.gain, column), inverses = load<N>(n.inverse_deviation, column),
                of_gain = load<N>(sums, column), of_shift = load<N>(sums, n.columns + column);
        FOR_PACK (j)
            g[j] = gains[j] * inverses[j] *
                   (g[j] - (of_shift[j] + z[j] * of_gain[j]) / static_cast<float>(n.rows));
        store(gradient, at.index, g);
    }
};

static void cuda_batch_norm_backward(Backend *backend, float *gradient, GradientSink gain,
                                     GradientSink shift, const float *x, const Normalization *n)
{
    Cuda *cuda = cuda_of(backend);
    bool wide = batch_norm_can_vectorize(cuda, gradient, x, n);
    BatchNormBackward work = {
        gradient, x, *n, gain, shift, scratch_for<float>(cuda, &cuda->totals, 2 * n->columns)};
    sum_columns(cuda, wide, work, n->rows, n->columns);
    for_each(cuda, wide, n->rows * n->columns, work);
}
