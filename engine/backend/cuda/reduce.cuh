/* Sums over a warp, a block, and the columns of a matrix. Each has a fixed order, and none uses a
 * floating-point atomic, so equal inputs give equal bits. */
#pragma once

#include "engine/backend/cuda/packs.cuh"

constexpr unsigned ALL_LANES = 0xFFFFFFFFU;
constexpr size_t ROWS_PER_SLICE = 64, MOST_SLICES = 64;

static __device__ int lane()
{
    return static_cast<int>(threadIdx.x % WARP);
}

/* Every lane of the warp calls these, and every lane gets the result. */
template <typename Number> static __device__ Number warp_sum(Number value)
{
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

static __device__ float warp_max(float value)
{
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

/* Reduces one value from each warp. Every thread of the block must call it, and gets the result. */
static __device__ double across_warps(double value, bool largest)
{
    __shared__ double of_warp[WARPS];
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    double result = of_warp[0];
    for (unsigned i = 1; i < WARPS; i++)
        result = largest ? fmax(result, of_warp[i]) : result + of_warp[i];
    __syncthreads();
    return result;
}

static __device__ double block_sum(double value)
{
    return across_warps(warp_sum(value), false);
}

static __device__ double block_max(float value)
{
    return across_warps(warp_max(value), true);
}

struct Pair {
    float a, b;
};

/* Sums over the block's warps, separately for each lane. */
static __device__ Pair down_warps(Pair own)
{
    __shared__ Pair of_thread[THREADS];
    of_thread[threadIdx.x] = own;
    __syncthreads();
    Pair total = {0, 0};
    for (unsigned at = threadIdx.x % WARP; at < THREADS; at += WARP)
        total = {total.a + of_thread[at].a, total.b + of_thread[at].b};
    __syncthreads();
    return total;
}

/* What a pack adds to the two sums of each of its columns. */
template <int N> struct Terms {
    Pack<N> a, b;
};

/*
 * A block takes 32 packs of columns in one slice of the rows. If there is only one slice, the block
 * also calls `finish`.
 */
template <int N, typename Sums>
static __global__ void sum_slices(Sums sums, size_t rows, size_t columns, Pair *partials)
{
    for (size_t first = size_t{blockIdx.x} * WARP * N; first < columns;
         first += size_t{gridDim.x} * WARP * N) {
        size_t column = first + threadIdx.x % WARP * N;
        Terms<N> own = {};
        for (size_t row = blockIdx.y * WARPS + threadIdx.x / WARP; column < columns && row < rows;
             row += gridDim.y * WARPS) {
            Terms<N> terms = sums.terms(At<N>{row * columns + column}, column);
            add_to(own.a, terms.a);
            add_to(own.b, terms.b);
        }
        FOR_PACK (j) {
            Pair total = down_warps({own.a[j], own.b[j]});
            if (threadIdx.x < WARP && column < columns && gridDim.y == 1)
                sums.finish(column + j, total);
            else if (threadIdx.x < WARP && column < columns)
                partials[blockIdx.y * columns + column + j] = total;
        }
    }
}

/* Treats the slices' partial sums as the rows of a second matrix to sum. */
template <typename Sums> struct Joined {
    Sums sums;
    const Pair *partials;

    __device__ Terms<1> terms(At<1> at, size_t) const
    {
        return {{partials[at.index].a}, {partials[at.index].b}};
    }

    __device__ void finish(size_t column, Pair total) const
    {
        sums.finish(column, total);
    }
};

template <typename Sums>
static void sum_columns_at_once(Cuda *cuda, const Sums &sums, size_t rows, size_t columns)
{
    LAUNCH(cuda, (sum_slices<1, Sums>), blocks_for(columns, WARP), sums, rows, columns, nullptr);
}

/* Calls sums.terms(At<N>, column) once for each pack, and then sums.finish(column, total). */
template <typename Sums>
static void sum_columns(Cuda *cuda, bool wide, const Sums &sums, size_t rows, size_t columns)
{
    dim3 grid(blocks_for(columns, wide ? WARP * WIDE : WARP),
              blocks_for(rows, ROWS_PER_SLICE, MOST_SLICES));
    Pair *partials = scratch_for<Pair>(cuda, &cuda->partials, grid.y * columns);
    LAUNCH(cuda, (wide ? sum_slices<WIDE, Sums> : sum_slices<1, Sums>), grid, sums, rows, columns,
           partials);
    if (grid.y > 1)
        sum_columns_at_once(cuda, Joined<Sums>{sums, partials}, grid.y, columns);
}

static __device__ void give(GradientSink sink, size_t index, float value)
{
    if (sink.values)
        sink.values[index] = sink.accumulate ? sink.values[index] + value : value;
}
