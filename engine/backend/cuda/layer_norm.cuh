/*
 * Layer and RMS normalisation, with the fused residual connection. The formulas are beside the
 * CPU's kernels. A row is read more than once, but from the cache.
 */
#pragma once

#include "engine/backend/cuda/dropout.cuh"
#include "engine/backend/cuda/reduce.cuh"

constexpr size_t BAND_ROWS = 16;

template <int N>
static __device__ void add_branch(void *x, const Normalization &n, const Mask &mask, size_t start)
{
    FOR_LANE_PACKS (i, n.columns) {
        Pack<N> values = load<N>(x, start + i, n.dtype);
        add_to(values, load<N>(n.branch.bias, i));
        FOR_PACK (j)
            values[j] *= mask.at(start + i + j);
        add_to(values, load<N>(n.branch.residual, start + i, n.dtype));
        store(x, start + i, values, n.dtype);
    }
}

/* The mean of the row's differences from `centre`, or of their squares. */
template <int N>
static __device__ float row_mean(const void *x, const Normalization &n, size_t start, float centre,
                                 bool squared)
{
    float sum = 0;
    FOR_LANE_PACKS (i, n.columns) {
        Pack<N> values = load<N>(x, start + i, n.dtype);
        FOR_PACK (j)
            sum += (values[j] - centre) * (squared ? values[j] - centre : 1);
    }
    return warp_sum(sum) / static_cast<float>(n.columns);
}

template <int N>
static __global__ void layer_norm_kernel(void *y, void *x, Normalization n, Mask mask)
{
    FOR_ROWS (row, n.rows) {
        size_t start = row * n.columns;
        if (n.branch.residual)
            add_branch<N>(x, n, mask, start);
        float mean = n.shift ? row_mean<N>(x, n, start, 0, false) : 0,
              inverse = 1 / sqrtf(row_mean<N>(x, n, start, mean, true) + n.eps);
        FOR_LANE_PACKS (i, n.columns) {
            Pack<N> values = load<N>(x, start + i, n.dtype), gains = load<N>(n.gain, i);
            FOR_PACK (j)
                values[j] = (values[j] - mean) * inverse * gains[j];
            if (n.shift)
                add_to(values, load<N>(n.shift, i));
            store(y, start + i, values, n.dtype);
        }
        if (threadIdx.x % WARP == 0) {
            n.mean[row] = mean;
            n.inverse_deviation[row] = inverse;
        }
    }
}

static bool layer_norm_can_vectorize(const Cuda *cuda, const void *y, const void *x,
                                     const Normalization *n)
{
    return can_vectorize(cuda, FAST_LAYER_NORM,
                         {y, x, n->gain, n->shift, n->branch.residual, n->branch.bias,
                          n->branch.gradient, n->accumulator},
                         {n->columns});
}

static void cuda_layer_norm_forward(Backend *backend, void *y, void *x, const Normalization *n)
{
    Cuda *cuda = cuda_of(backend);
    LAUNCH(cuda,
           layer_norm_can_vectorize(cuda, y, x, n) ? layer_norm_kernel<WIDE> : layer_norm_kernel<1>,
           blocks_for(n->rows, WARPS), y, x, *n, mask_for(n->branch.dropout));
}

/* For each row of the block's band: mean(g) and mean(g z). */
static __device__ Pair *band_means()
{
    __shared__ Pair means[BAND_ROWS];
    return means;
}

template <int N>
static __device__ Pair gradient_means(const void *gradient, const void *x, const Normalization &n,
                                      size_t row)
{
    float mean = n.mean[row], sum_g = 0, sum_gz = 0, count = static_cast<float>(n.columns);
    FOR_LANE_PACKS (i, n.columns) {
        Pack<N> dy = load<N>(gradient, row * n.columns + i, n.dtype),
                values = load<N>(x, row * n.columns + i, n.dtype), gains = load<N>(n.gain, i);
        FOR_PACK (j) {
            sum_g += dy[j] * gains[j];
            sum_gz += dy[j] * gains[j] * (values[j] - mean);
        }
    }
    return {n.shift ? warp_sum(sum_g) / count : 0,
            warp_sum(sum_gz) * n.inverse_deviation[row] / count};
}

/*
 * Handles one pack of columns in every row of a band. sums: [3, columns], the gradients of the
 * gain, the shift and the branch's bias.
 */
template <int N>
static __device__ void down_band(void *gradient, float *sums, const void *x, const Normalization &n,
                                 const Mask &mask, Range band, size_t column)
{
    Pack<N> gains = load<N>(n.gain, column), of_gain = {}, of_shift = {}, of_bias = {};
    for (size_t row = band.offset; row < band.offset + band.count; row++) {
        size_t at = row * n.columns + column;
        Pack<N> g = load<N>(gradient, at, n.dtype), values = load<N>(x, at, n.dtype);
        Pair means = band_means()[row - band.offset];
        float mean = n.mean[row], inverse = n.inverse_deviation[row];
        add_to(of_shift, g);
        FOR_PACK (j) {
            float z = (values[j] - mean) * inverse;
            of_gain[j] += g[j] * z;
            g[j] = inverse * (g[j] * gains[j] - means.a - z * means.b);
        }
        if (n.accumulator)
            add_to(g, load<N>(n.accumulator, at, n.dtype));
        store(n.accumulator ? n.accumulator : gradient, at, g, n.dtype);
        if (!n.branch.residual)
            continue;
        FOR_PACK (j)
            of_bias[j] += g[j] *= mask.at(at + j);
        store(n.branch.gradient, at, g, n.dtype);
    }
    if (sums) {
        store(sums, column, of_gain);
        store(sums, n.columns + column, of_shift);
        store(sums, 2 * n.columns + column, of_bias);
    }
}

/*
 * A block takes a band of rows. First each warp reduces a row, and then each thread takes some
 * columns.
 */
template <int N>
static __global__ void layer_norm_backward_kernel(void *gradient, float *sums, const void *x,
                                                  Normalization n, Mask mask)
{
    for (size_t index = blockIdx.x; index * BAND_ROWS < n.rows; index += gridDim.x) {
        Range band = {index * BAND_ROWS, MIN(BAND_ROWS, n.rows - index * BAND_ROWS)};
        for (size_t row = threadIdx.x / WARP; row < band.count; row += WARPS) {
            Pair means = gradient_means<N>(gradient, x, n, band.offset + row);
            if (threadIdx.x % WARP == 0)
                band_means()[row] = means;
        }
        __syncthreads();
        for (size_t column = threadIdx.x * N; column < n.columns; column += THREADS * N)
            down_band<N>(gradient, sums ? sums + index * 3 * n.columns : nullptr, x, n, mask, band,
                         column);
        __syncthreads();
    }
}

struct BandSums {
    const float *sums;
    size_t columns;
    GradientSink gain, shift, bias;

    __device__ Terms<1> terms(At<1> at, size_t) const
    {
        return {{sums[at.index]}, {}};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        if (column < columns)
            give(gain, column, total.a);
        else if (column < 2 * columns)
            give(shift, column - columns, total.a);
        else
            give(bias, column - 2 * columns, total.a);
    }
};

static void cuda_layer_norm_backward(Backend *backend, void *gradient, GradientSink gain,
                                     GradientSink shift, const void *x, const Normalization *n)
{
    Cuda *cuda = cuda_of(backend);
    size_t bands = CEIL_DIV(n->rows, BAND_ROWS);
    GradientSink bias = n->branch.bias_gradient;
    float *sums = gain.values || shift.values || bias.values
                      ? scratch_for<float>(cuda, &cuda->partials, bands * 3 * n->columns)
                      : nullptr;
    LAUNCH(cuda,
           layer_norm_can_vectorize(cuda, gradient, x, n) ? layer_norm_backward_kernel<WIDE>
                                                          : layer_norm_backward_kernel<1>,
           blocks_for(bands, 1), gradient, sums, x, *n, mask_for(n->branch.dropout));
    if (sums)
        sum_columns_at_once(cuda, BandSums{sums, n->columns, gain, shift, bias}, bands,
                            3 * n->columns);
}
