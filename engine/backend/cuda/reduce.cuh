/* Sums over a warp, a block, and the columns of a matrix. Each has a fixed order, and none uses a
 * floating-point atomic, so equal inputs give equal bits. */
#pragma once

#include "engine/backend/cuda/device.cuh"

constexpr unsigned ALL_LANES = 0xFFFFFFFFU;
constexpr size_t ROWS_PER_SLICE = 64, MOST_SLICES = 64;

/* Consecutive threads take consecutive elements, and a warp takes a row. */
#define FOR_ELEMENTS(i, count)                                               \
    for (size_t i = size_t{blockIdx.x} * THREADS + threadIdx.x; i < (count); \
         i += size_t{gridDim.x} * THREADS)
#define FOR_ROWS(row, count)                                                          \
    for (size_t row = size_t{blockIdx.x} * WARPS + threadIdx.x / WARP; row < (count); \
         row += size_t{gridDim.x} * WARPS)
#define FOR_LANES(i, count) for (size_t i = threadIdx.x % WARP; i < (count); i += WARP)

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

/* Joins one value from each warp. Every thread of the block calls it, and gets the result. */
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

/* The sum over the block's warps, for each lane apart. */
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

/* A block takes 32 columns of one slice of the rows. A lone slice finishes its columns itself. */
template <typename Sums>
static __global__ void sum_slices(Sums sums, size_t rows, size_t columns, Pair *partials)
{
    for (size_t first = size_t{blockIdx.x} * WARP; first < columns;
         first += size_t{gridDim.x} * WARP) {
        size_t column = first + threadIdx.x % WARP;
        Pair own = {0, 0};
        for (size_t row = blockIdx.y * WARPS + threadIdx.x / WARP; column < columns && row < rows;
             row += gridDim.y * WARPS) {
            Pair term = sums.term(row, column, row * columns + column);
            own = {own.a + term.a, own.b + term.b};
        }
        Pair total = down_warps(own);
        if (threadIdx.x < WARP && column < columns && gridDim.y == 1)
            sums.finish(column, total);
        else if (threadIdx.x < WARP && column < columns)
            partials[blockIdx.y * columns + column] = total;
    }
}

template <typename Sums>
static __global__ void join_slices(Sums sums, size_t slices, size_t columns, const Pair *partials)
{
    FOR_ELEMENTS (column, columns) {
        Pair total = {0, 0};
        for (const Pair *part = partials + column; part < partials + slices * columns;
             part += columns)
            total = {total.a + part->a, total.b + part->b};
        sums.finish(column, total);
    }
}

/* Calls sums.term(row, column, index) once for each element, and then sums.finish(column, total).
 */
template <typename Sums>
static void sum_columns(Cuda *cuda, const Sums &sums, size_t rows, size_t columns)
{
    dim3 grid(blocks_for(columns, WARP), blocks_for(rows, ROWS_PER_SLICE, MOST_SLICES));
    Pair *partials = scratch_for<Pair>(cuda, &cuda->partials, grid.y * columns);
    LAUNCH(cuda, sum_slices<Sums>, grid, sums, rows, columns, partials);
    if (grid.y > 1)
        LAUNCH(cuda, join_slices<Sums>, blocks_for(columns, THREADS), sums, grid.y, columns,
               partials);
}

static __device__ void give(const GradientSink &sink, size_t index, float value)
{
    if (sink.values)
        sink.values[index] = sink.accumulate ? sink.values[index] + value : value;
}

static __device__ float element_of(const float *values, size_t index, FloatForm form)
{
    return form == FLOAT_32 ? values[index]
                            : half_widen(reinterpret_cast<const uint16_t *>(values)[index], form);
}
