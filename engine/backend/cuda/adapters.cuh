/*
 * LoRA's adapters in bf16 on tensor cores: one launch for each pass, where cuBLAS would take two or
 * four for each adapter. Their matmuls are thin, so moving the activations is all that costs time.
 *
 * A block takes a band of 16 rows. It projects them down to the low rank, keeps the result in
 * shared memory, and expands it again. The backward pass is the same with the two matrices swapped.
 * Further blocks make the weights' gradients, each for a few columns over all rows, so no partial
 * sum ever leaves a block.
 */
#pragma once

#include <type_traits>

#include "engine/backend/cuda/adapter_tiles.cuh"
#include "engine/backend/plain_adapters.h"

constexpr int HIGHEST_RANK = 64, PATCH = 2 * SIDE;

/* A WeightGradient as thin' wide, whichever of its two operands is the thin one. */
struct ThinProduct {
    GradientSink sink;
    const void *wide, *thin;
    int rows, columns, stride, rank;
    float scale;
    bool is_up; /* the result is [columns, rank], and not [rank, columns] */
};

struct ThinProducts {
    ThinProduct items[MOST_WEIGHT_GRADIENTS];
    int tasks;
};

static ANY_DEVICE int tasks_of(const ThinProduct &p)
{
    return CEIL_DIV(p.columns, PATCH) * CEIL_DIV(p.rank, SIDE);
}

static ANY_DEVICE int bands_of(const Adapters &a)
{
    return a.count ? CEIL_DIV(static_cast<int>(a.rows), SIDE) : 0;
}

#ifdef HAS_BF16_FRAGMENTS

constexpr int BLOCKS_AT_ONCE = 2; /* on a multiprocessor, so that one loads while the other waits */
constexpr int LOW_STRIDE = MOST_ADAPTERS * HIGHEST_RANK + BANK_PADDING, SUMS_STRIDE = STRIP + 4;

struct alignas(32) AdapterMemory {
    TileRoom rooms[WARPS];
    __nv_bfloat16 low_rank[SIDE][LOW_STRIDE]; /* the band's, for one adapter after another */
};

/* The forward pass multiplies by the transposes of the matrices. */
template <bool BACKWARD>
using FactorFragment = Right<std::conditional_t<BACKWARD, wmma::row_major, wmma::col_major>>;

static __device__ Window band_of(const void *matrix, size_t columns, const Adapters &a, int band)
{
    return Window{matrix, static_cast<int>(columns), static_cast<int>(a.rows),
                  static_cast<int>(columns)}
        .from(band * SIDE, 0);
}

static __device__ Window columns_of(Window window, Range columns)
{
    window = window.from(0, static_cast<int>(columns.offset));
    window.columns = static_cast<int>(columns.count);
    return window;
}

/* Multiplies the band by 16 ranks of the matrix. The warps share the strips, and each leaves its
 * sums in its room. */
template <bool BACKWARD>
static __device__ __forceinline__ void project_down(TileRoom &room, Window band, const void *matrix,
                                                    int rank, int first_rank)
{
    Sums sums;
    wmma::fill_fragment(sums, 0.0F);
    for (int column = warp() * STRIP; column < band.columns; column += WARPS * STRIP) {
        Corner<SIDE, STRIP> values(band.from(0, column));
        Factor<BACKWARD> factor(matrix, {rank, band.columns}, {first_rank, column});
        values.lay_out(room.halves(), STRIP_STRIDE);
        factor.lay_out(room);
        __syncwarp();
        UNROLLED (i, STRIP / SIDE) {
            Left<> left;
            FactorFragment<BACKWARD> right;
            wmma::load_matrix_sync(left, room.halves(i * SIDE), STRIP_STRIDE);
            factor.take(right, room, i);
            wmma::mma_sync(sums, left, right, sums);
        }
        __syncwarp();
    }
    wmma::store_matrix_sync(room.sums, sums, SIDE, wmma::mem_row_major);
}

/* Makes the band's `low_rank` for one adapter, both in shared memory and outside. */
template <bool BACKWARD>
static __device__ __forceinline__ void make_low_rank(AdapterMemory &memory, Window from,
                                                     const Adapters &a, int index, int band)
{
    const AdapterPart &part = a.parts[index];
    int rank = static_cast<int>(a.rank), own = static_cast<int>(threadIdx.x), row = own / SIDE;
    Window kept = band_of(part.low_rank, a.rank, a, band);
    for (int first = 0; part.down && first < rank; first += SIDE) {
        project_down<BACKWARD>(memory.rooms[warp()],
                               BACKWARD ? columns_of(from, part.columns) : from,
                               BACKWARD ? part.up : part.down, rank, first);
        __syncthreads();
        int column = first + own % SIDE;
        __nv_bfloat16 value =
            __float2bfloat16_rn(sum_of_rooms(memory.rooms, own) * (BACKWARD ? a.scale : 1));
        memory.low_rank[row][index * HIGHEST_RANK + column] = value;
        if (kept.has(row, column))
            *static_cast<__nv_bfloat16 *>(kept.at(row, column)) = value;
        __syncthreads();
    }
}

/* Leaves in the warp's room a strip of the sum of these adapters' expansions. */
template <bool BACKWARD>
static __device__ __forceinline__ void expand_strip(AdapterMemory &memory, const Adapters &a,
                                                    int first_part, int end_part, int columns,
                                                    int column)
{
    TileRoom &room = memory.rooms[warp()];
    int rank = static_cast<int>(a.rank);
    Sums sums[STRIP / SIDE];
    UNROLLED (i, STRIP / SIDE)
        wmma::fill_fragment(sums[i], 0.0F);
    for (int index = first_part; index < end_part; index++) {
        const void *matrix = BACKWARD ? a.parts[index].down : a.parts[index].up;
        for (int first = 0; matrix && first < rank; first += SIDE) {
            Factor<!BACKWARD> factor(matrix, {rank, columns}, {first, column});
            factor.lay_out(room);
            __syncwarp();
            Left<> left;
            wmma::load_matrix_sync(left, &memory.low_rank[0][index * HIGHEST_RANK + first],
                                   LOW_STRIDE);
            UNROLLED (i, STRIP / SIDE) {
                FactorFragment<BACKWARD> right;
                factor.take(right, room, i);
                wmma::mma_sync(sums[i], left, right, sums[i]);
            }
            __syncwarp();
        }
    }
    UNROLLED (i, STRIP / SIDE)
        wmma::store_matrix_sync(room.sums + i * SIDE, sums[i], SUMS_STRIDE, wmma::mem_row_major);
    __syncwarp();
}

/* Where expansions go: to (+)= scale * expansions + bias + residual. */
struct Destination {
    Window to;
    bool accumulate;
    float scale;
    const float *bias;    /* may be null */
    const void *residual; /* null, or laid out as `to` */
};

template <bool BACKWARD>
static __device__ __forceinline__ void expand(AdapterMemory &memory, const Destination &d,
                                              const Adapters &a, int first_part, int end_part)
{
    using Strip = Corner<SIDE, STRIP>;
    for (int first = warp() * STRIP; first < d.to.columns; first += WARPS * STRIP) {
        expand_strip<BACKWARD>(memory, a, first_part, end_part, d.to.columns, first);
        Strip earlier(d.accumulate ? d.to.from(0, first) : Window{});
        int column = first + Strip::column();
        UNROLLED (i, Strip::EACH) {
            if (!d.to.has(Strip::row(i), column))
                continue;
            size_t at = d.to.index(Strip::row(i), column);
            Pack<WIDE> values = load<WIDE>(memory.rooms[warp()].sums,
                                           Strip::row(i) * SUMS_STRIDE + Strip::column());
            UNROLLED (j, WIDE)
                values[j] *= d.scale;
            add_to(values, earlier.widened(i));
            if (d.bias)
                add_to(values, load<WIDE>(d.bias, column));
            if (d.residual)
                add_to(values, load<WIDE>(d.residual, at, FLOAT_BF16));
            store(d.to.at(0, 0), at, values, FLOAT_BF16);
        }
        __syncwarp();
    }
}

static __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    tensor_adapters_kernel(void *y, const void *x, Adapters a)
{
    __shared__ AdapterMemory memory;
    int count = static_cast<int>(a.count);
    for (int band = static_cast<int>(blockIdx.x); band < bands_of(a);
         band += static_cast<int>(gridDim.x)) {
        for (int i = 0; i < count; i++)
            make_low_rank<false>(memory, band_of(x, a.inputs, a, band), a, i, band);
        for (int i = 0; i < count; i++) {
            Range columns = a.parts[i].columns;
            Destination d = {columns_of(band_of(y, a.outputs, a, band), columns), true, a.scale,
                             a.bias ? a.bias + columns.offset : nullptr,
                             columns_of(band_of(a.residual, a.outputs, a, band), columns).values};
            if (a.parts[i].down || d.bias || d.residual)
                expand<false>(memory, d, a, i, i + 1);
        }
        __syncthreads();
    }
}

/* Makes a patch of 16 ranks and 32 columns. The warps share the rows. */
static __device__ __forceinline__ void multiply_thin(TileRoom *rooms, const ThinProduct &p,
                                                     int task)
{
    constexpr int WIDE_STRIDE = PATCH + BANK_PADDING, THIN_STRIDE = SIDE + BANK_PADDING;
    int slabs = CEIL_DIV(p.rank, SIDE), first_column = task / slabs * PATCH,
        first_rank = task % slabs * SIDE;
    Window wide = {p.wide, p.stride, p.rows, p.columns}, thin = {p.thin, p.rank, p.rows, p.rank};
    TileRoom &room = rooms[warp()];
    __nv_bfloat16 *wide_tile = room.halves(), *thin_tile = room.halves(PATCH * WIDE_STRIDE);
    Sums sums[PATCH / SIDE];
    UNROLLED (i, PATCH / SIDE)
        wmma::fill_fragment(sums[i], 0.0F);
    for (int row = warp() * PATCH; row < p.rows; row += WARPS * PATCH) {
        Corner<PATCH, PATCH> of_wide(wide.from(row, first_column));
        Corner<PATCH, SIDE> of_thin(thin.from(row, first_rank));
        of_wide.lay_out(wide_tile, WIDE_STRIDE);
        of_thin.lay_out(thin_tile, THIN_STRIDE);
        __syncwarp();
        UNROLLED (i, PATCH / SIDE) {
            Left<wmma::col_major> ranks;
            wmma::load_matrix_sync(ranks, thin_tile + i * SIDE * THIN_STRIDE, THIN_STRIDE);
            add_weighted(sums, ranks, wide_tile + i * SIDE * WIDE_STRIDE, WIDE_STRIDE);
        }
        __syncwarp();
    }
    UNROLLED (i, PATCH / SIDE)
        wmma::store_matrix_sync(room.sums + i * SIDE, sums[i], PATCH, wmma::mem_row_major);
    __syncthreads();
    for (int at = static_cast<int>(threadIdx.x); at < SIDE * PATCH; at += THREADS) {
        int rank = first_rank + at / PATCH, column = first_column + at % PATCH;
        if (rank < p.rank && column < p.columns)
            give(p.sink,
                 static_cast<size_t>(p.is_up ? column * p.rank + rank : rank * p.columns + column),
                 p.scale * sum_of_rooms(rooms, at));
    }
}

/* The weights' tasks are the longest, so they go first. */
static __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    tensor_adapters_backward_kernel(GradientSink dx, const void *dy, Adapters a,
                                    ThinProducts products)
{
    __shared__ AdapterMemory memory;
    int count = static_cast<int>(a.count), tasks = products.tasks + bands_of(a);
    for (int task = static_cast<int>(blockIdx.x); task < tasks;
         task += static_cast<int>(gridDim.x)) {
        if (task < products.tasks) {
            int index = 0, own = task;
            for (; own >= tasks_of(products.items[index]); index++)
                own -= tasks_of(products.items[index]);
            multiply_thin(memory.rooms, products.items[index], own);
        } else {
            int band = task - products.tasks;
            for (int i = 0; i < count; i++)
                make_low_rank<true>(memory, band_of(dy, a.outputs, a, band), a, i, band);
            if (dx.values)
                expand<true>(
                    memory,
                    {band_of(dx.values, a.inputs, a, band), dx.accumulate, 1, nullptr, nullptr}, a,
                    0, count);
        }
        __syncthreads();
    }
}

#else

static __global__ void tensor_adapters_kernel(void *, const void *, Adapters)
{
}

static __global__ void tensor_adapters_backward_kernel(GradientSink, const void *, Adapters,
                                                       ThinProducts)
{
}

#endif

static bool can_fuse(const Cuda *cuda, DType dtype, size_t rank)
{
    return dtype == FLOAT_BF16 && cuda->backend.precision == PRECISION_BF16 && rank <= HIGHEST_RANK;
}

static bool can_fuse(const Cuda *cuda, const void *x, const void *y, const Adapters *a)
{
    bool suits =
        can_fuse(cuda, a->dtype, a->rank) &&
        can_vectorize(cuda, FAST_ADAPTERS, {x, y, a->bias, a->residual}, {a->inputs, a->rank});
    for (const AdapterPart *part = a->parts; part < a->parts + a->count; part++)
        suits = suits &&
                can_vectorize(cuda, FAST_ADAPTERS, {part->down, part->up}, {part->columns.count});
    return suits;
}

/* The arithmetic of one pass, apart from the weights' gradients. */
static double flops_of(const Adapters *a)
{
    size_t sides = 0;
    for (const AdapterPart *part = a->parts; part < a->parts + a->count; part++)
        sides += part->down ? a->inputs + part->columns.count : 0;
    return 2 * static_cast<double>(a->rows * a->rank * sides);
}

static void cuda_adapters_forward(Backend *backend, void *y, const void *x, const Adapters *a)
{
    Cuda *cuda = cuda_of(backend);
    if (!can_fuse(cuda, x, y, a)) {
        plain_adapters_forward(backend, y, x, a);
        return;
    }
    backend->matmul_flops += flops_of(a);
    LAUNCH(cuda, tensor_adapters_kernel, blocks_for(bands_of(*a), 1), y, x, *a);
}

/* Returns false if the kernel cannot make this gradient. */
static bool make_thin(const Cuda *cuda, const WeightGradient &w, ThinProduct *product)
{
    const Matmul &p = w.matmul;
    size_t dy_stride = matmul_a_stride(&p);
    bool is_up = p.n <= p.m || dy_stride != p.m;
    *product = {{w.gradient, p.accumulate},
                is_up ? w.dy : w.x,
                is_up ? w.x : w.dy,
                static_cast<int>(p.k),
                static_cast<int>(is_up ? p.m : p.n),
                static_cast<int>(is_up ? dy_stride : p.n),
                static_cast<int>(is_up ? p.n : p.m),
                p.scale != 0 ? p.scale : 1,
                is_up};
    return can_fuse(cuda, p.a_dtype, static_cast<size_t>(product->rank)) &&
           can_vectorize(cuda, FAST_ADAPTERS, {w.dy, w.x}, {p.m, p.n, dy_stride});
}

static void cuda_adapters_backward(Backend *backend, GradientSink dx, const void *dy,
                                   const Adapters *a, const WeightGradients *weights)
{
    Cuda *cuda = cuda_of(backend);
    ThinProducts products = {};
    bool suits = !a->count || can_fuse(cuda, dx.values, dy, a);
    double flops = flops_of(a);
    for (size_t i = 0; suits && i < weights->count; i++) {
        const Matmul &p = weights->items[i].matmul;
        suits = make_thin(cuda, weights->items[i], &products.items[i]);
        products.tasks += tasks_of(products.items[i]);
        flops += 2 * static_cast<double>(p.m * p.n * p.k);
    }
    if (!suits) {
        plain_adapters_backward(backend, dx, dy, a, weights);
        return;
    }
    backend->matmul_flops += flops;
    LAUNCH(cuda, tensor_adapters_backward_kernel, blocks_for(products.tasks + bands_of(*a), 1), dx,
           dy, *a, products);
}
