/*
 * Attention in bf16 on tensor cores, using WMMA. A warp owns some queries or some keys. Each of the
 * four results is a weighted sum of rows from the other side, and the weights come from one or two
 * dot products between the warp's own rows and the other side's:
 *
 *   result    first dot product   second dot product   weights           rows that are summed
 *   y         queries, keys                            the softmax       values
 *   dv        keys, queries                            the softmax       dy
 *   dq        queries, keys       dy, values           scores' gradient  keys
 *   dk        keys, queries       values, dy           scores' gradient  queries
 *
 * So one kernel computes all four. A warp keeps its 16 rows and their sums in registers. WMMA does
 * not say which lane holds which element, so the dot products pass through shared memory on their
 * way to becoming weights.
 */
#pragma once

#include <mma.h>

#include "engine/backend/cuda/attention_tiles.cuh"

constexpr int SIDE = 16; /* the side of a WMMA fragment */
constexpr int BLOCK_ROWS = WARPS * SIDE, OTHER_ROWS = 2 * SIDE, WIDEST_HEAD = 128;

enum Result { RESULT_Y, RESULT_OF_VALUES, RESULT_OF_QUERIES, RESULT_OF_KEYS };

static ANY_DEVICE size_t tensor_tasks(const Attention &a)
{
    return a.sequences * a.heads * CEIL_DIV(a.longest, BLOCK_ROWS);
}

#if !defined __CUDA_ARCH__ || __CUDA_ARCH__ >= 800

namespace wmma = nvcuda::wmma;
using Left = wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, __nv_bfloat16, wmma::row_major>;
template <typename Order>
using Right = wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, __nv_bfloat16, Order>;
using Sums = wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float>;
using Halves = Items<uint16_t, WIDE>;

/* Rows are padded to avoid shared-memory bank conflicts. */
constexpr int OTHER_STRIDE = WIDEST_HEAD + 8, DOTS_STRIDE = SIDE + 4, LEFT_STRIDE = SIDE + 8;

struct alignas(32) TensorMemory {
    __nv_bfloat16 others[2][OTHER_ROWS][OTHER_STRIDE];
    float dots[WARPS][SIDE][DOTS_STRIDE];
    __nv_bfloat16 left[WARPS][SIDE][LEFT_STRIDE];
};

static __device__ TensorMemory &tensor_memory()
{
    __shared__ TensorMemory memory;
    return memory;
}

/* Outside the WMMA products, each lane holds half a row of a fragment. */
static __device__ int lane_row()
{
    return lane() / 2;
}

static __device__ int lane_column()
{
    return lane() % 2 * WIDE;
}

static __device__ int warp_first()
{
    return static_cast<int>(threadIdx.x / WARP) * SIDE;
}

/* Returns zeros outside the tile. */
static __device__ __forceinline__ Halves halves_of(const Attention &a, const Tile &tile, int row,
                                                   int column)
{
    if (row >= tile.rows || column >= static_cast<int>(a.width))
        return {};
    return *static_cast<const Halves *>(
        float_at(tile.values, static_cast<size_t>(row) * tile.stride + column, FLOAT_BF16));
}

/* Builds a fragment from the half rows that the lanes hold. */
static __device__ __forceinline__ void gather(Left &fragment, Halves own)
{
    auto &left = tensor_memory().left[threadIdx.x / WARP];
    *reinterpret_cast<Halves *>(&left[lane_row()][lane_column()]) = own;
    __syncwarp();
    wmma::load_matrix_sync(fragment, left[0], LEFT_STRIDE);
    __syncwarp();
}

/* Returns this lane's half row of the fragment. */
static __device__ __forceinline__ Pack<WIDE> scatter(const Sums &fragment)
{
    auto &dots = tensor_memory().dots[threadIdx.x / WARP];
    wmma::store_matrix_sync(dots[0], fragment, DOTS_STRIDE, wmma::mem_row_major);
    __syncwarp();
    Pack<WIDE> own = load<WIDE>(dots[lane_row()], lane_column());
    __syncwarp();
    return own;
}

/* Here and below, STEPS is the number of fragments that span a head. */
template <int STEPS>
static __device__ __forceinline__ void load_own(Left (&own)[STEPS], const Attention &a, Tile tile)
{
    UNROLLED (i, STEPS)
        gather(own[i], halves_of(a, tile, warp_first() + lane_row(), i * SIDE + lane_column()));
}

template <int STEPS>
static __device__ __forceinline__ void load_other(int which, const Attention &a, Tile tile)
{
    constexpr int PACKS = STEPS * SIDE / WIDE;
    for (int i = static_cast<int>(threadIdx.x); i < OTHER_ROWS * PACKS; i += THREADS)
        *reinterpret_cast<Halves *>(&tensor_memory().others[which][i / PACKS][i % PACKS * WIDE]) =
            halves_of(a, tile, i / PACKS, i % PACKS * WIDE);
}

/* The dot products of the warp's own rows with 16 rows of the other tile, starting at `first`. */
template <int STEPS>
static __device__ __forceinline__ Pack<WIDE> dots_with(const Left (&own)[STEPS], int which,
                                                       int first)
{
    Sums dots;
    wmma::fill_fragment(dots, 0.0F);
    UNROLLED (i, STEPS) {
        Right<wmma::col_major> other;
        wmma::load_matrix_sync(other, &tensor_memory().others[which][first][i * SIDE],
                               OTHER_STRIDE);
        wmma::mma_sync(dots, own[i], other, dots);
    }
    return scatter(dots);
}

template <int STEPS>
static __device__ __forceinline__ void add_weighted(Sums (&sums)[STEPS], Pack<WIDE> weights,
                                                    int which, int first)
{
    Halves rounded;
    store(&rounded, 0, weights, FLOAT_BF16);
    Left left;
    gather(left, rounded);
    UNROLLED (i, STEPS) {
        Right<wmma::row_major> other;
        wmma::load_matrix_sync(other, &tensor_memory().others[which][first][i * SIDE],
                               OTHER_STRIDE);
        wmma::mma_sync(sums[i], left, other, sums[i]);
    }
}

/* What a block computes, and for which rows. */
struct TensorTask {
    Head h;
    int first;
    bool owns_keys, of_scores; /* `of_scores`: the weights are the scores' gradient */

    /* Whether the mask lets any of the given own rows interact with any of the given other rows. */
    __device__ bool meets(const Attention &a, int own, int own_rows, int other,
                          int other_rows) const
    {
        int query = owns_keys ? other : own, queries = owns_keys ? other_rows : own_rows,
            key = owns_keys ? own : other, keys = owns_keys ? own_rows : other_rows;
        return query < h.span.queries && key < attention_end(&a, h.span, query + queries - 1) &&
               key + keys > attention_start(&a, attention_end(&a, h.span, query));
    }
};

/*
 * An operand of the first (`which` is 0) or second dot product: keys or values if `keys` is set,
 * and otherwise queries or dy.
 */
static __device__ __forceinline__ Tile side_tile(const Attention &a, const void *of_y,
                                                 const Head &h, bool keys, int which, int first)
{
    return tile_at(a, h,
                   keys    ? (which ? a.values : a.keys)
                   : which ? of_y
                           : a.queries,
                   keys    ? AS_KEYS
                   : which ? AS_OUTPUTS
                           : AS_QUERIES,
                   first);
}

/*
 * Loads the other side's tiles into shared memory in turn. Calls visit(row in the sequence, row in
 * the tile) for each 16 rows that interact with the warp's own rows. The whole block must call it.
 */
template <int STEPS, typename Visit>
static __device__ __forceinline__ void walk(const Attention &a, const void *of_y,
                                            const TensorTask &t, int tiles, Visit visit)
{
    for (int first = 0; first < (t.owns_keys ? t.h.span.queries : t.h.span.keys);
         first += OTHER_ROWS) {
        if (!t.meets(a, t.first, BLOCK_ROWS, first, OTHER_ROWS))
            continue;
        for (int which = 0; which < tiles; which++)
            load_other<STEPS>(which, a, side_tile(a, of_y, t.h, !t.owns_keys, which, first));
        __syncthreads();
        for (int row = 0; row < OTHER_ROWS; row += SIDE)
            if (t.meets(a, t.first + warp_first(), SIDE, first + row, SIDE))
                visit(first + row, row);
        __syncthreads();
    }
}

/* A first pass finds each query's softmax denominator, so that the sums never need rescaling. */
template <int STEPS>
static __device__ __forceinline__ void find_totals(const Attention &a, const TensorTask &t,
                                                   const Left (&queries)[STEPS])
{
    int query = t.first + warp_first() + lane_row();
    float top = LOWEST_SCORE, total = 0;
    walk<STEPS>(a, nullptr, t, 1, [&](int first, int row) {
        Pack<WIDE> scores = dots_with(queries, 0, row);
        float higher = top;
        UNROLLED (j, WIDE) {
            scores[j] =
                sees(a, t.h, query, first + lane_column() + j) ? scores[j] * t.h.scale : -INFINITY;
            higher = fmaxf(higher, scores[j]);
        }
        total *= expf(top - higher);
        top = higher;
        UNROLLED (j, WIDE)
            total += expf(scores[j] - top);
    });
    float highest = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 1));
    total *= expf(top - highest);
    total += __shfl_xor_sync(ALL_LANES, total, 1);
    if (query < t.h.span.queries && lane_column() == 0)
        *statistics_of(a, t.h, query) = highest + logf(total);
    __syncwarp();
}

static __device__ __forceinline__ float weight_for(const Attention &a, const TensorTask &t,
                                                   int other, float dot, float grad)
{
    int own = t.first + warp_first() + lane_row(), query = t.owns_keys ? other : own,
        key = t.owns_keys ? own : other;
    if (!sees(a, t.h, query, key))
        return 0;
    const float *statistics = statistics_of(a, t.h, query);
    float weight = expf(dot * t.h.scale - statistics[0]), keep = kept(t.h, query, key);
    return weight * (t.of_scores ? (grad * keep - statistics[1]) * t.h.scale : keep);
}

template <int STEPS>
static __device__ __forceinline__ void store_own(const Attention &a, Tile to,
                                                 const Sums (&sums)[STEPS])
{
    UNROLLED (i, STEPS) {
        Pack<WIDE> own = scatter(sums[i]);
        int row = warp_first() + lane_row(), column = i * SIDE + lane_column();
        if (row < to.rows && column < static_cast<int>(a.width))
            store(to.values, static_cast<size_t>(row) * to.stride + column, own, FLOAT_BF16);
    }
}

/* Computes y if `y` is not null. Otherwise the grid's three rows compute the three gradients. */
template <int STEPS>
static __global__ void tensor_attention_kernel(void *y, AttentionGradients g, Attention a,
                                               Mask mask)
{
    Result result = y ? RESULT_Y : static_cast<Result>(RESULT_OF_VALUES + blockIdx.y);
    bool owns_keys = result == RESULT_OF_VALUES || result == RESULT_OF_KEYS;
    void *out = y                          ? y
                : !owns_keys               ? g.of_queries
                : result == RESULT_OF_KEYS ? g.of_keys
                                           : g.of_values;
    /* Only the block of a group's first head handles the keys that the group shares. */
    size_t tiles = CEIL_DIV(a.longest, BLOCK_ROWS), group = owns_keys ? attention_group(&a) : 1;
    for (size_t task = blockIdx.x; task < tensor_tasks(a); task += gridDim.x) {
        TensorTask t = {head_at(a, mask, task / tiles), static_cast<int>(task % tiles) * BLOCK_ROWS,
                        owns_keys, result >= RESULT_OF_QUERIES};
        Tile to = tile_at(a, t.h, out, owns_keys ? AS_KEYS : y ? AS_OUTPUTS : AS_QUERIES, t.first);
        if (t.h.head % group || to.rows <= 0)
            continue;
        Left own[STEPS], second[STEPS];
        Sums sums[STEPS];
        load_own(own, a, side_tile(a, g.of_y, t.h, owns_keys, 0, t.first));
        if (t.of_scores)
            load_own(second, a, side_tile(a, g.of_y, t.h, owns_keys, 1, t.first));
        if (y)
            find_totals(a, t, own);
        UNROLLED (i, STEPS)
            wmma::fill_fragment(sums[i], 0.0F);
        for (size_t member = 0; member < group; member++) {
            t.h = head_at(a, mask, task / tiles + member);
            walk<STEPS>(a, g.of_y, t, 2, [&](int first, int row) {
                Pack<WIDE> weights = dots_with(own, 0, row),
                           grads = t.of_scores ? dots_with(second, 1, row) : Pack<WIDE>{};
                UNROLLED (j, WIDE)
                    weights[j] = weight_for(a, t, first + lane_column() + j, weights[j], grads[j]);
                add_weighted(sums, weights, t.of_scores ? 0 : 1, row);
            });
        }
        store_own(a, to, sums);
    }
}

#else /* Never launched: a GPU older than Ampere is not opened for bf16. */

template <int STEPS>
static __global__ void tensor_attention_kernel(void *, AttentionGradients, Attention, Mask)
{
}

#endif
