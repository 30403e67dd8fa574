/* Attention without tensor cores, for any dtype and head width. */
#pragma once

#include "engine/backend/cuda/attention_tiles.cuh"

/* A warp owns OWN rows of its block's tile, and computes up to CHUNKS * WARP of their columns. */
constexpr int TILE = WARP, OWN = TILE / WARPS, CHUNKS = 4, SLAB = CHUNKS * WARP;

#define FOR_OWN(r) UNROLLED (r, OWN)
#define FOR_CHUNKS(c) UNROLLED (c, CHUNKS)

struct PlainTask {
    size_t head;     /* counting the heads of all sequences */
    int first, slab; /* the block's first row, and the first column that it computes */
};

static __device__ int own_row(int r)
{
    return static_cast<int>(threadIdx.x / WARP) * OWN + r;
}

static ANY_DEVICE size_t plain_tasks(const Attention &a)
{
    return a.sequences * a.heads * CEIL_DIV(a.longest, TILE) * CEIL_DIV(a.width, SLAB);
}

static __device__ PlainTask plain_task(const Attention &a, size_t task)
{
    size_t slabs = CEIL_DIV(a.width, SLAB), tiles = CEIL_DIV(a.longest, TILE);
    return {task / slabs / tiles, static_cast<int>(task / slabs % tiles) * TILE,
            static_cast<int>(task % slabs) * SLAB};
}

/* Returns 0 outside the tile. */
static __device__ float element_of(const Attention &a, const Tile &tile, int row, size_t column)
{
    return row < tile.rows && column < a.width
               ? load<1>(tile.values, static_cast<size_t>(row) * tile.stride + column, a.dtype)[0]
               : 0;
}

/*
 * dots[r] is the dot product of the warp's row r with row lane() of `other`. The whole block must
 * call this function and `mix`.
 */
static __device__ __forceinline__ void dot_tiles(float (&dots)[OWN], const Attention &a, Tile own,
                                                 Tile other)
{
    __shared__ float left[TILE][WARP], right[TILE][WARP + 1];
    FOR_OWN (r)
        dots[r] = 0;
    for (size_t column = lane(); column < a.width + lane(); column += WARP) {
        FOR_OWN (r) {
            left[own_row(r)][lane()] = element_of(a, own, own_row(r), column);
            right[own_row(r)][lane()] = element_of(a, other, own_row(r), column);
        }
        __syncthreads();
        for (unsigned i = 0; own_row(0) < own.rows && i < WARP; i++)
            FOR_OWN (r)
                dots[r] += left[own_row(r)][i] * right[lane()][i];
        __syncthreads();
    }
}

/* Adds to sums[r] each row i of `other`, times the weights[r] that lane i holds. */
static __device__ __forceinline__ void mix(float (&sums)[OWN][CHUNKS], const float (&weights)[OWN],
                                           const Attention &a, Tile other, int slab)
{
    __shared__ float all[TILE][TILE];
    FOR_OWN (r)
        all[own_row(r)][lane()] = weights[r];
    __syncthreads();
    FOR_CHUNKS (c) {
        size_t column = static_cast<size_t>(slab + c * TILE + lane());
        for (int row = 0; column < a.width && row < MIN(TILE, other.rows); row++) {
            float value = element_of(a, other, row, column);
            FOR_OWN (r)
                sums[r][c] += all[own_row(r)][row] * value;
        }
    }
    __syncthreads();
}

static __device__ __forceinline__ void store_sums(const Attention &a, Tile to,
                                                  const float (&sums)[OWN][CHUNKS], int slab)
{
    FOR_OWN (r) {
        FOR_CHUNKS (c) {
            size_t column = static_cast<size_t>(slab + c * TILE + lane());
            if (own_row(r) < to.rows && column < a.width)
                store(to.values, static_cast<size_t>(own_row(r)) * to.stride + column,
                      Pack<1>{sums[r][c]}, a.dtype);
        }
    }
}

/* Uses an online softmax: the sums are kept relative to the largest score so far. */
static __global__ void plain_attention_kernel(void *y, Attention a, Mask mask)
{
    clear_padding(y, a);
    for (size_t task = blockIdx.x; task < plain_tasks(a); task += gridDim.x) {
        PlainTask t = plain_task(a, task);
        Head h = head_at(a, mask, t.head);
        Tile own = tile_at(a, h, a.queries, AS_QUERIES, t.first);
        float sums[OWN][CHUNKS] = {}, weights[OWN], top[OWN], total[OWN] = {};
        FOR_OWN (r)
            top[r] = LOWEST_SCORE;
        int end = attention_end(&a, h.span, t.first + MIN(TILE, own.rows) - 1);
        for (int first = 0; own.rows > 0 && first < end; first += TILE) {
            dot_tiles(weights, a, own, tile_at(a, h, a.keys, AS_KEYS, first));
            FOR_OWN (r) {
                int query = t.first + own_row(r), key = first + lane();
                if (own_row(r) >= own.rows)
                    continue;
                float score = sees(a, h, query, key) ? weights[r] * h.scale : -INFINITY;
                float higher = fmaxf(top[r], warp_max(score)), decay = expf(top[r] - higher);
                float power = expf(score - higher);
                total[r] = total[r] * decay + warp_sum(power);
                top[r] = higher;
                weights[r] = power * kept(h, query, key);
                FOR_CHUNKS (c)
                    sums[r][c] *= decay;
            }
            mix(sums, weights, a, tile_at(a, h, a.values, AS_KEYS, first), t.slab);
        }
        FOR_OWN (r) {
            FOR_CHUNKS (c)
                sums[r][c] /= total[r];
            if (own_row(r) < own.rows && lane() == 0 && t.slab == 0)
                *statistics_of(a, h, t.first + own_row(r)) = top[r] + logf(total[r]);
        }
        store_sums(a, tile_at(a, h, y, AS_OUTPUTS, t.first), sums, t.slab);
    }
}

template <int N>
static __global__ void output_dots_kernel(const void *y, const void *of_y, Attention a)
{
    FOR_ELEMENTS (row, (a.query_rows - a.padding_queries) * a.heads) {
        float sum = 0;
        for (size_t i = row * a.width; i < (row + 1) * a.width; i += N) {
            Pack<N> outputs = load<N>(y, i, a.dtype), grads = load<N>(of_y, i, a.dtype);
            FOR_PACK (j)
                sum += outputs[j] * grads[j];
        }
        a.statistics[2 * row + 1] = sum;
    }
}

/*
 * A block that owns queries computes their gradient. A block that owns keys computes the gradients
 * of the keys and values.
 */
template <bool OWNS_KEYS>
static __global__ void plain_attention_backward_kernel(AttentionGradients g, Attention a, Mask mask)
{
    if (OWNS_KEYS)
        clear_padding(g, a);
    for (size_t task = blockIdx.x; task < plain_tasks(a); task += gridDim.x) {
        PlainTask t = plain_task(a, task);
        Head h = head_at(a, mask, t.head);
        Tile to = OWNS_KEYS ? tile_at(a, h, g.of_keys, AS_KEYS, t.first)
                            : tile_at(a, h, g.of_queries, AS_QUERIES, t.first);
        float sums[OWN][CHUNKS] = {}, of_values[OWN][CHUNKS] = {}, weights[OWN], grads[OWN];
        /* Only the block of a group's first head handles the keys that the group shares. */
        size_t group = OWNS_KEYS ? attention_group(&a) : 1;
        if (h.head % group || to.rows <= 0)
            continue;
        size_t tiles = CEIL_DIV(OWNS_KEYS ? h.span.queries : h.span.keys, TILE);
        for (size_t turn = 0; turn < group * tiles; turn++) {
            int first = static_cast<int>(turn % tiles) * TILE,
                first_query = OWNS_KEYS ? first : t.first, first_key = OWNS_KEYS ? t.first : first;
            h = head_at(a, mask, t.head + turn / tiles);
            Tile queries = tile_at(a, h, a.queries, AS_QUERIES, first_query),
                 of_y = tile_at(a, h, g.of_y, AS_OUTPUTS, first_query),
                 keys = tile_at(a, h, a.keys, AS_KEYS, first_key),
                 values = tile_at(a, h, a.values, AS_KEYS, first_key);
            dot_tiles(weights, a, OWNS_KEYS ? keys : queries, OWNS_KEYS ? queries : keys);
            dot_tiles(grads, a, OWNS_KEYS ? values : of_y, OWNS_KEYS ? of_y : values);
            FOR_OWN (r) {
                int query = first_query + (OWNS_KEYS ? lane() : own_row(r)),
                    key = first_key + (OWNS_KEYS ? own_row(r) : lane());
                if (!sees(a, h, query, key)) {
                    weights[r] = grads[r] = 0;
                    continue;
                }
                const float *statistics = statistics_of(a, h, query);
                float weight = expf(weights[r] * h.scale - statistics[0]),
                      keep = kept(h, query, key);
                grads[r] = weight * (grads[r] * keep - statistics[1]) * h.scale;
                weights[r] = weight * keep;
            }
            mix(sums, grads, a, OWNS_KEYS ? queries : keys, t.slab);
            if (OWNS_KEYS)
                mix(of_values, weights, a, of_y, t.slab);
        }
        store_sums(a, to, sums, t.slab);
        if (OWNS_KEYS)
            store_sums(a, tile_at(a, h, g.of_values, AS_KEYS, t.first), of_values, t.slab);
    }
}
