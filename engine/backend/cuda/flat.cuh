/* Passes over the flat parameter buffers. One launch takes all ranges: the grid's rows go to the
 * ranges, and a row's blocks share one. */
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

static void download_sums(Cuda *cuda, void *host, const double *partials, size_t count,
                          size_t pieces)
{
    double *totals = scratch_for<double>(cuda, &cuda->totals, count);
    LAUNCH(cuda, join_pieces, blocks_for(count, WARPS), totals, partials, count, pieces);
    cuda_download(&cuda->backend, host, totals, count * sizeof(double));
}

static __global__ void squares_kernel(double *partials, const float *values, const Range *ranges,
                                      size_t count)
{
    FOR_RANGES (r, count) {
        Range range = ranges[r];
        float own = 0;
        FOR_ELEMENTS (i, range.count)
            own += values[range.offset + i] * values[range.offset + i];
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
    LAUNCH(cuda, squares_kernel, grid, partials, values, table, count);
    download_sums(cuda, sums, partials, count, grid.x);
}

/* Moves the moments of weight i, and returns its new value. */
static __device__ float moved(const Update &u, const Segment &s, size_t i, float w)
{
    float g = u.gradients[i] * s.gradient_scale + s.decay * w, first = u.moments[0][i];
    if (u.rule == UPDATE_SGD) {
        u.moments[0][i] = first = u.beta1 * first + g;
        return w - s.lr * (u.nesterov ? g + u.beta1 * first : first);
    }
    if (u.rule == UPDATE_ADAGRAD) {
        u.moments[0][i] = first = first + g * g;
        return w - s.lr * g / (sqrtf(first) + u.eps);
    }
    float second = u.moments[1][i] = u.beta2 * u.moments[1][i] + u.rest2 * g * g;
    if (u.rule == UPDATE_RMSPROP) {
        u.moments[0][i] = first = u.beta1 * first + g / (sqrtf(second) + u.eps);
        return w - s.lr * first;
    }
    u.moments[0][i] = first = first + u.rest1 * (g - first);
    return w * s.shrink -
           s.lr * (u.of_moment * first + u.of_gradient * g) / (u.of_root * sqrtf(second) + u.eps);
}

/* `partials` may be null. */
static __global__ void update_kernel(double *partials, Update u, const Segment *segments,
                                     size_t count)
{
    FOR_RANGES (r, count) {
        Segment segment = segments[r];
        float change = 0, size = 0;
        FOR_ELEMENTS (i, segment.range.count) {
            size_t at = segment.range.offset + i;
            float before = u.weights[at], after = moved(u, segment, at, before);
            u.weights[at] = after;
            change += (after - before) * (after - before);
            size += before * before;
        }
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
                  "movements are downloaded as pairs of sums");
    Cuda *cuda = cuda_of(backend);
    size_t longest = 0;
    for (size_t r = 0; r < count; r++)
        longest = MAX(longest, segments[r].range.count);
    dim3 grid = grid_for_ranges(longest, count);
    double *partials =
        update_sizes ? scratch_for<double>(cuda, &cuda->partials, 2 * count * grid.x) : nullptr;
    const Segment *table = table_on_device(cuda, segments, count);
    LAUNCH(cuda, update_kernel, grid, partials, *update, table, count);
    if (update_sizes)
        download_sums(cuda, update_sizes, partials, 2 * count, grid.x);
}

/* What one block found. The last count is of the values that are not finite. */
struct Found {
    double min, max, sum, squares;
    unsigned counts[HISTOGRAM_BUCKETS + 1];
};

/* Whole numbers add up the same in any order, so these atomics keep the result exact. */
static __global__ void count_kernel(Found *found, const float *values, size_t count)
{
    __shared__ unsigned counts[HISTOGRAM_BUCKETS + 1];
    for (unsigned i = threadIdx.x; i <= HISTOGRAM_BUCKETS; i += THREADS)
        counts[i] = 0;
    __syncthreads();
    float least = INFINITY, most = -INFINITY;
    double sum = 0, squares = 0;
    FOR_ELEMENTS (i, count) {
        float value = values[i];
        atomicAdd(&counts[isfinite(value) ? histogram_bucket(value) : HISTOGRAM_BUCKETS], 1U);
        if (isfinite(value)) {
            least = fminf(least, value);
            most = fmaxf(most, value);
            sum += value;
            squares += static_cast<double>(value) * value;
        }
    }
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
    LAUNCH(cuda, count_kernel, pieces, found, values, count);
    LAUNCH(cuda, join_counts, blocks_for(HISTOGRAM_BUCKETS + 1, THREADS), joined, found, pieces);
    cuda_download(backend, histogram, joined, sizeof *histogram);
}
