/* What the two attention kernels for tensor cores share. */
#pragma once

#include "engine/backend/cuda/attention_tiles.cuh"
#include "engine/backend/cuda/fragments.cuh"

constexpr int WIDEST_HEAD = 128;

#ifdef HAS_BF16_FRAGMENTS

/* Returns zeros outside the tile. */
static __device__ __forceinline__ Halves halves_of(const Attention &a, const Tile &tile, int row,
                                                   int column)
{
    if (row >= tile.rows || column >= static_cast<int>(a.width))
        return {};
    return *static_cast<const Halves *>(
        float_at(tile.values, static_cast<size_t>(row) * tile.stride + column, FLOAT_BF16));
}

/* A head's rows of the queries, keys or values, with the bias that they still lack, or null. */
struct Input {
    Tile tile;
    const float *bias;
};

static __device__ __forceinline__ Input input_at(const Attention &a, const Head &h,
                                                 const void *matrix, Layout layout, int first)
{
    size_t start = static_cast<size_t>(static_cast<const uint16_t *>(matrix) -
                                       static_cast<const uint16_t *>(a.queries));
    return {tile_at(a, h, matrix, layout, first),
            a.bias ? a.bias + start + h.head * a.width : nullptr};
}

static __device__ __forceinline__ Halves halves_of(const Attention &a, const Input &input, int row,
                                                   int column)
{
    Halves halves = halves_of(a, input.tile, row, column);
    if (!input.bias || row >= input.tile.rows || column >= static_cast<int>(a.width))
        return halves;
    Pack<WIDE> sums = load<WIDE>(input.bias, static_cast<size_t>(column));
    UNROLLED (j, WIDE)
        halves[j] =
            __bfloat16_as_ushort(__float2bfloat16_rn(sums[j] + half_widen(halves[j], FLOAT_BF16)));
    return halves;
}

/* Copies the start of a tile into shared memory. The whole block calls it. */
template <int ROWS, int STRIDE>
static __device__ __forceinline__ void load_tile(__nv_bfloat16 (&to)[ROWS][STRIDE],
                                                 const Attention &a, Input tile)
{
    constexpr int PACKS = (STRIDE - BANK_PADDING) / WIDE;
    for (int i = static_cast<int>(threadIdx.x); i < ROWS * PACKS; i += THREADS)
        *reinterpret_cast<Halves *>(&to[i / PACKS][i % PACKS * WIDE]) =
            halves_of(a, tile, i / PACKS, i % PACKS * WIDE);
}

/*
 * Which elements of a Sums fragment this lane holds. WMMA does not say, but it is the same for all
 * fragments of a type. So this loads one whose elements are their own indices.
 */
struct Places {
    uint64_t indices; /* a byte for each element */

    __device__ int row(int i) const
    {
        return static_cast<int>(indices >> 8 * i & 0xFF) / SIDE;
    }

    __device__ int column(int i) const
    {
        return static_cast<int>(indices >> 8 * i & 0xFF) % SIDE;
    }
};

/* The whole block calls it. `room` is shared memory for 256 floats. */
static __device__ __forceinline__ Places find_places(void *room)
{
    static_assert(THREADS == SIDE * SIDE && Sums::num_elements == sizeof(uint64_t),
                  "the indices fit");
    static_cast<float *>(room)[threadIdx.x] = static_cast<float>(threadIdx.x);
    __syncthreads();
    Sums indices;
    wmma::load_matrix_sync(indices, static_cast<const float *>(room), SIDE, wmma::mem_row_major);
    __syncthreads();
    Places places = {0};
    FOR_SUMS (i)
        places.indices |= static_cast<uint64_t>(static_cast<int>(indices.x[i])) << 8 * i;
    return places;
}

/* Whether the mask lets any of these queries see any of these keys. */
static __device__ bool meet(const Attention &a, const Head &h, int query, int queries, int key,
                            int keys)
{
    return query < h.span.queries && key < attention_end(&a, h.span, query + queries - 1) &&
           key + keys > attention_start(&a, attention_end(&a, h.span, query));
}

/* The dot products of a warp's 16 rows with 16 rows in shared memory. STEPS fragments span a head.
 */
template <int STEPS>
static __device__ __forceinline__ void dot_rows(Sums &dots, const Left<> (&own)[STEPS],
                                                const __nv_bfloat16 *rows)
{
    wmma::fill_fragment(dots, 0.0F);
    UNROLLED (i, STEPS) {
        Right<wmma::col_major> other;
        wmma::load_matrix_sync(other, rows + i * SIDE, STEPS * SIDE + BANK_PADDING);
        wmma::mma_sync(dots, own[i], other, dots);
    }
}

#endif
