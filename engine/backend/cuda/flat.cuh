/*
 * Operations on the flat parameter buffers. One launch handles all ranges: each row of the grid
 * takes a range, and the blocks in the row divide it.
 */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

constexpr size_t ELEMENTS_PER_BLOCK = 8 * THREADS, MOST_PIECES = 512, MOST_GRID_ROWS = 1024;

#define FOR_RANGES(r, count) for (size_t r = blockIdx.y; r < (count); r += gridDim.y)

template <typename Item>
static const Item *table_on_device(Cuda *cuda, const Item *items, size_t count)
{
    Item *table = scratch_for<Item>(cuda, &cuda->table, count);
    if (table)
        cuda_upload(&cuda->backend, table, items, count * sizeof(Item));
    return table;
}

static dim3 grid_for_ranges(size_t longest, size_t count)
{
    return dim3(blocks_for(longest, ELEMENTS_PER_BLOCK, MOST_PIECES),
                blocks_for(count, 1, MOST_GRID_ROWS));
}

/* Every thread of the block calls this. partials: [sums, pieces] */
static __device__ void leave_partial(double *partials, size_t sum, double own)
{
    double total = block_sum(own);
    if (threadIdx.x == 0)
        partials[sum * gridDim.x + blockIdx.x] = total;
}

static __global__ void join_pieces(double *totals, const double *partials, size_t count,
                                   size_t pieces)
{
    FOR_ROWS (sum, count) {
        double own = 0;
        FOR_LANES (piece, pieces)
            own += partials[sum * pieces + piece];
        own = warp_sum(own);
        if (threadIdx.x % WARP == 0)
            totals[sum] = own;
    }
}

static void request_sums(Cuda *cuda, void *host, const double *partials, size_t count,
                         size_t pieces)
{
    double *totals = scratch_for<double>(cuda, &cuda->totals, count);
    LAUNCH(cuda, join_pieces, blocks_for(count, WARPS), totals, partials, count, pieces);
    cuda_download_async(&cuda->backend, host, totals, count * sizeof(double));
}

template <int N>
static __global__ void squares_kernel(double *partials, const float *values, const Range *ranges,
                                      size_t count)
{
    FOR_RANGES (r, count) {
        float own = 0;
        grid_shares<N>(ranges[r], [&](auto at) {
            auto pack = load<decltype(at)::size>(values, at.index);
            UNROLLED (j, decltype(at)::size)
                own += pack[j] * pack[j];
        });
        leave_partial(partials, r, own);
    }
}

static void cuda_sum_squares(Backend *backend, double *sums, const float *values,
                             const Range *ranges, size_t count)
{
    Cuda *cuda = cuda_of(backend);
    size_t longest = 0;
    for (size_t r = 0; r < count; r++)
        longest = MAX(longest, ranges[r].count);
    dim3 grid = grid_for_ranges(longest, count);
    double *partials = scratch_for<double>(cuda, &cuda->partials, count * grid.x);
    const Range *table = table_on_device(cuda, ranges, count);
    LAUNCH(cuda,
           can_vectorize(cuda, FAST_FLAT, {values}) ? squares_kernel<WIDE_FLOATS>
                                                    : squares_kernel<1>,
           grid, partials, values, table, count);
    request_sums(cuda, sums, partials, count, grid.x);
}

/* Updates a weight's moments, and returns the new weight. */
static __device__ float moved(const Update &u, const Segment &s, float w, float gradient,
                              float &first, float &second)
{
    float g = gradient * s.gradient_scale + s.decay * w;
    if (u.rule == UPDATE_SGD) {
        first = u.beta1 * first + g;
        return w - s.lr * (u.nesterov ? g + u.beta1 * first : first);
    }
    if (u.rule == UPDATE_ADAGRAD) {
        first += g * g;
        return w - s.lr * g / (sqrtf(first) + u.eps);
    }
    second = u.beta2 * second + u.one_minus_beta2 * g * g;
    if (u.rule == UPDATE_RMSPROP) {
        first = u.beta1 * first + g / (sqrtf(second) + u.eps);
        return w - s.lr * first;
    }
    first += u.one_minus_beta1 * (g - first);
    return w * s.shrink -
           s.lr * (u.of_moment * first + u.of_gradient * g) / (u.of_root * sqrtf(second) + u.eps);
}

template <int N>
static __device__ __forceinline__ void update_pack(const Update &u, const Segment &s, At<N> at,
                                                   float &change, float &size)
{
    bool has_second = u.rule == UPDATE_ADAM || u.rule == UPDATE_RMSPROP;
    Pack<N> weights = load<N>(u.weights, at.index), gradients = load<N>(u.gradients, at.index),
            first = load<N>(u.moments[0], at.index),
            second = has_second ? load<N>(u.moments[1], at.index) : Pack<N>{};
    FOR_PACK (j) {
        float before = weights[j];
        weights[j] = moved(u, s, before, gradients[j], first[j], second[j]);
        change += (weights[j] - before) * (weights[j] - before);
        size += before * before;
    }
    store(u.weights, at.index, weights);
    store(u.moments[0], at.index, first);
    if (has_second)
        store(u.moments[1], at.index, second);
    if (s.writes_bf16)
        store(u.working, at.index, weights, FLOAT_BF16);
}

/* `partials` may be null. */
template <int N>
static __global__ void update_kernel(double *partials, Update u, const Segment *segments,
                                     size_t count)
{
    FOR_RANGES (r, count) {
        Segment segment = segments[r];
        float change = 0, size = 0;
        grid_shares<N>(segment.range, [&](auto at) { update_pack(u, segment, at, change, size); });
        if (partials) {
            leave_partial(partials, 2 * r, change);
            leave_partial(partials, 2 * r + 1, size);
        }
    }
}

static void cuda_update(Backend *backend, UpdateSize *update_sizes, const Update *update,
                        const Segment *segments, size_t count)
{
    static_assert(sizeof(UpdateSize) == 2 * sizeof(double),
                  "update sizes are downloaded as pairs of sums");
    Cuda *cuda = cuda_of(backend);
    size_t longest = 0;
    for (size_t r = 0; r < count; r++)
        longest = MAX(longest, segments[r].range.count);
    dim3 grid = grid_for_ranges(longest, count);
    double *partials =
        update_sizes ? scratch_for<double>(cuda, &cuda->partials, 2 * count * grid.x) : nullptr;
    const Segment *table = table_on_device(cuda, segments, count);
    bool wide = can_vectorize(cuda, FAST_FLAT,
                              {update->weights, update->gradients, update->moments[0],
                               update->moments[1], update->working});
    LAUNCH(cuda, wide ? update_kernel<WIDE_FLOATS> : update_kernel<1>, grid, partials, *update,
           table, count);
    if (!update_sizes)
        return;
    request_sums(cuda, update_sizes, partials, 2 * count, grid.x);
    cuda_wait(backend);
}

/* One block's part of a histogram. The last count is of the non-finite values. */
struct Found {
    double min, max, sum, squares;
    unsigned counts[HISTOGRAM_BUCKETS + 1];
};

/* Integer addition gives the same result in any order, so these atomics are deterministic. */
template <int N>
static __global__ void count_kernel(Found *found, const float *values, size_t count)
{
    __shared__ unsigned counts[HISTOGRAM_BUCKETS + 1];
    for (unsigned i = threadIdx.x; i <= HISTOGRAM_BUCKETS; i += THREADS)
        counts[i] = 0;
    __syncthreads();
    float least = INFINITY, most = -INFINITY;
    double sum = 0, squares = 0;
    grid_shares<N>({0, count}, [&](auto at) {
        auto pack = load<decltype(at)::size>(values, at.index);
        UNROLLED (j, decltype(at)::size) {
            float value = pack[j];
            atomicAdd(&counts[isfinite(value) ? histogram_bucket(value) : HISTOGRAM_BUCKETS], 1U);
            if (isfinite(value)) {
                least = fminf(least, value);
                most = fmaxf(most, value);
                sum += value;
                squares += static_cast<double>(value) * value;
            }
        }
    });
    __syncthreads();
    Found *own = &found[blockIdx.x];
    for (unsigned i = threadIdx.x; i <= HISTOGRAM_BUCKETS; i += THREADS)
        own->counts[i] = counts[i];
    double low = -block_max(-least), high = block_max(most);
    sum = block_sum(sum);
    squares = block_sum(squares);
    if (threadIdx.x == 0) {
        own->min = low;
        own->max = high;
        own->sum = sum;
        own->squares = squares;
    }
}

static __global__ void join_counts(Histogram *histogram, const Found *found, size_t pieces)
{
    FOR_ELEMENTS (bucket, HISTOGRAM_BUCKETS + 1) {
        uint64_t total = 0;
        for (size_t piece = 0; piece < pieces; piece++)
            total += found[piece].counts[bucket];
        (bucket < HISTOGRAM_BUCKETS ? histogram->counts[bucket] : histogram->nonfinite) = total;
    }
    if (blockIdx.x > 0 || threadIdx.x > 0)
        return;
    double least = INFINITY, most = -INFINITY, sum = 0, squares = 0;
    for (const Found *own = found; own < found + pieces; own++) {
        least = fmin(least, own->min);
        most = fmax(most, own->max);
        sum += own->sum;
        squares += own->squares;
    }
    histogram->min = least <= most ? least : 0;
    histogram->max = least <= most ? most : 0;
    histogram->sum = sum;
    histogram->sum_squares = squares;
}

static void cuda_histogram(Backend *backend, Histogram *histogram, const float *values,
                           size_t count)
{
    Cuda *cuda = cuda_of(backend);
    unsigned pieces = blocks_for(count, ELEMENTS_PER_BLOCK, MOST_PIECES);
    Found *found = scratch_for<Found>(cuda, &cuda->partials, pieces);
    Histogram *joined = scratch_for<Histogram>(cuda, &cuda->totals, 1);
    LAUNCH(cuda,
           can_vectorize(cuda, FAST_FLAT, {values}) ? count_kernel<WIDE_FLOATS> : count_kernel<1>,
           pieces, found, values, count);
    LAUNCH(cuda, join_counts, blocks_for(HISTOGRAM_BUCKETS + 1, THREADS), joined, found, pieces);
    cuda_download(backend, histogram, joined, sizeof *histogram);
}
