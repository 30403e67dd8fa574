/*
 * How the adapters' kernel moves tiles. Each warp works alone: it fetches a tile into registers
 * with 128-bit loads, lays it out in its own part of shared memory, and loads fragments from there.
 */
#pragma once

#include "engine/backend/cuda/fragments.cuh"

#ifdef HAS_BF16_FRAGMENTS

constexpr int STRIP = 4 * SIDE, STRIP_STRIDE = STRIP + BANK_PADDING;

/* A warp's shared memory. It holds two tiles of bf16, and afterwards their product. */
struct alignas(32) TileRoom {
    float sums[SIDE * STRIP_STRIDE];

    __device__ __nv_bfloat16 *halves(int at = 0)
    {
        return reinterpret_cast<__nv_bfloat16 *>(sums) + at;
    }
};

/* Part of a matrix of bf16. It is empty if `values` is null. */
struct Window {
    const void *values;
    int stride, rows, columns;

    __device__ Window from(int row, int column) const
    {
        return {values ? at(row, column) : nullptr, stride, rows - row, columns - column};
    }

    __device__ size_t index(int row, int column) const
    {
        return static_cast<size_t>(int64_t{row} * stride + column);
    }

    __device__ void *at(int row, int column) const
    {
        return float_at(values, index(row, column), FLOAT_BF16);
    }

    __device__ bool has(int row, int column) const
    {
        return values && row < rows && column < columns;
    }
};

/* The top left corner of a window, spread over a warp's registers. Beyond the window it is 0. */
template <int ROWS, int COLUMNS> struct Corner {
    static constexpr int PACKS = COLUMNS / WIDE, EACH = ROWS * PACKS / WARP;
    Halves packs[EACH];

    static __device__ int row(int i)
    {
        return (i * static_cast<int>(WARP) + lane()) / PACKS;
    }

    static __device__ int column()
    {
        return lane() % PACKS * WIDE;
    }

    __device__ __forceinline__ explicit Corner(const Window &window)
    {
        UNROLLED (i, EACH)
            packs[i] = window.has(row(i), column())
                           ? *static_cast<const Halves *>(window.at(row(i), column()))
                           : Halves{};
    }

    __device__ __forceinline__ void lay_out(__nv_bfloat16 *to, int stride) const
    {
        UNROLLED (i, EACH)
            *reinterpret_cast<Halves *>(to + row(i) * stride + column()) = packs[i];
    }

    __device__ __forceinline__ Pack<WIDE> widened(int i) const
    {
        return load<WIDE>(&packs[i], 0, FLOAT_BF16);
    }
};

/* 16 ranks of an adapter's `up` or `down` matrix, along a strip of its long side. */
template <bool IS_UP> struct Factor {
    static constexpr int STRIDE = IS_UP ? SIDE : STRIP_STRIDE, STEP = IS_UP ? SIDE * SIDE : SIDE;
    Corner<IS_UP ? STRIP : SIDE, IS_UP ? SIDE : STRIP> corner;

    /* `size` has the lengths of the two sides, and `first` the place of the tile. */
    struct Sides {
        int ranks, along;
    };

    __device__ __forceinline__ Factor(const void *matrix, Sides size, Sides first)
        : corner(IS_UP ? Window{matrix, size.ranks, size.along, size.ranks}.from(first.along,
                                                                                 first.ranks)
                       : Window{matrix, size.along, size.ranks, size.along}.from(first.ranks,
                                                                                 first.along))
    {
    }

    __device__ __forceinline__ void lay_out(TileRoom &room) const
    {
        corner.lay_out(room.halves(SIDE * STRIP_STRIDE), STRIDE);
    }

    /* Loads fragment `i` of the strip, once it has been laid out. */
    template <typename Fragment>
    static __device__ __forceinline__ void take(Fragment &fragment, TileRoom &room, int i)
    {
        wmma::load_matrix_sync(fragment, room.halves(SIDE * STRIP_STRIDE + i * STEP), STRIDE);
    }
};

/* Adds up the element `at` of every warp's sums. */
static __device__ __forceinline__ float sum_of_rooms(const TileRoom *rooms, int at)
{
    float total = 0;
    UNROLLED (i, static_cast<int>(WARPS))
        total += rooms[i].sums[at];
    return total;
}

#endif
