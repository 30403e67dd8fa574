/* Layer and batch normalisation. The formulas are beside the CPU's kernels. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

static __global__ void layer_norm_kernel(float *y, const float *x, Normalization n)
{
    FOR_ROWS (row, n.rows) {
        size_t start = row * n.columns;
        float sum = 0, squares = 0, count = static_cast<float>(n.columns);
        FOR_LANES (i, n.columns)
            sum += x[start + i];
        float mean = n.shift ? warp_sum(sum) / count : 0;
        FOR_LANES (i, n.columns)
            squares += (x[start + i] - mean) * (x[start + i] - mean);
        float inverse = 1 / sqrtf(warp_sum(squares) / count + n.eps);
        FOR_LANES (i, n.columns)
            y[start + i] = (x[start + i] - mean) * inverse * n.gain[i] + (n.shift ? n.shift[i] : 0);
        if (threadIdx.x % WARP == 0) {
            n.mean[row] = mean;
            n.inverse_deviation[row] = inverse;
        }
    }
}

static void cuda_layer_norm_forward(Backend *backend, float *y, const float *x,
                                    const Normalization *n)
{
    LAUNCH(cuda_of(backend), layer_norm_kernel, blocks_for(n->rows, WARPS), y, x, *n);
}

/* The gradients of the gain and the shift. Batch norm, whose statistics go by column, keeps them.
 */
struct NormSums {
    const float *gradient, *x;
    Normalization n;
    GradientSink gain, shift;
    Pair *kept;

    __device__ Pair term(size_t row, size_t column, size_t i) const
    {
        size_t at = kept ? column : row;
        return {gradient[i] * (x[i] - n.mean[at]) * n.inverse_deviation[at], gradient[i]};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        give(gain, column, total.a);
        give(shift, column, total.b);
        if (kept)
            kept[column] = total;
    }
};

static __global__ void layer_norm_backward_kernel(float *gradient, const float *x, Normalization n)
{
    FOR_ROWS (row, n.rows) {
        size_t start = row * n.columns;
        float mean = n.mean[row], inverse = n.inverse_deviation[row], sum_g = 0, sum_gz = 0;
        FOR_LANES (i, n.columns) {
            float g = gradient[start + i] *= n.gain[i];
            sum_g += g;
            sum_gz += g * (x[start + i] - mean) * inverse;
        }
        float count = static_cast<float>(n.columns), mean_g = n.shift ? warp_sum(sum_g) / count : 0,
              mean_gz = warp_sum(sum_gz) / count;
        FOR_LANES (i, n.columns)
            gradient[start + i] = inverse * (gradient[start + i] - mean_g -
                                             (x[start + i] - mean) * inverse * mean_gz);
    }
}

static void cuda_layer_norm_backward(Backend *backend, float *gradient, GradientSink gain,
                                     GradientSink shift, const float *x, const Normalization *n)
{
    if (gain.values || shift.values)
        sum_columns(cuda_of(backend), NormSums{gradient, x, *n, gain, shift, nullptr}, n->rows,
                    n->columns);
    LAUNCH(cuda_of(backend), layer_norm_backward_kernel, blocks_for(n->rows, WARPS), gradient, x,
           *n);
}

struct BatchMean {
    const float *x;
    Normalization n;

    __device__ Pair term(size_t, size_t, size_t i) const
    {
        return {x[i], 0};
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

    __device__ Pair term(size_t, size_t column, size_t i) const
    {
        return {(x[i] - n.mean[column]) * (x[i] - n.mean[column]), 0};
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

static __global__ void batch_norm_kernel(float *y, const float *x, Normalization n)
{
    FOR_ELEMENTS (i, n.rows * n.columns) {
        size_t column = i % n.columns;
        y[i] = (x[i] - n.mean[column]) * n.inverse_deviation[column] * n.gain[column] +
               n.shift[column];
    }
}

static void cuda_batch_norm_forward(Backend *backend, float *y, const float *x,
                                    const Normalization *n, const RunningStatistics *running)
{
    Cuda *cuda = cuda_of(backend);
    if (running->frozen) {
        LAUNCH(cuda, take_running_statistics, blocks_for(n->columns, THREADS), *n, *running);
    } else {
        sum_columns(cuda, BatchMean{x, *n}, n->rows, n->columns);
        sum_columns(cuda, BatchVariance{x, *n, *running}, n->rows, n->columns);
    }
    LAUNCH(cuda, batch_norm_kernel, blocks_for(n->rows * n->columns, THREADS), y, x, *n);
}

static __global__ void batch_norm_backward_kernel(float *gradient, const float *x, Normalization n,
                                                  const Pair *sums)
{
    FOR_ELEMENTS (i, n.rows * n.columns) {
        size_t column = i % n.columns;
        float inverse = n.inverse_deviation[column], z = (x[i] - n.mean[column]) * inverse;
        gradient[i] =
            n.gain[column] * inverse *
            (gradient[i] - (sums[column].b + z * sums[column].a) / static_cast<float>(n.rows));
    }
}

static void cuda_batch_norm_backward(Backend *backend, float *gradient, GradientSink gain,
                                     GradientSink shift, const float *x, const Normalization *n)
{
    Cuda *cuda = cuda_of(backend);
    Pair *sums = scratch_for<Pair>(cuda, &cuda->totals, n->columns);
    sum_columns(cuda, NormSums{gradient, x, *n, gain, shift, sums}, n->rows, n->columns);
    LAUNCH(cuda, batch_norm_backward_kernel, blocks_for(n->rows * n->columns, THREADS), gradient, x,
           *n, sums);
}
