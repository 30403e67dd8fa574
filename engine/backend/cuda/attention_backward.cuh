/*
 * Attention's backward pass in bf16 on tensor cores. A block owns a tile of keys, for one query
 * head, and walks through the queries. It makes each score once, puts the weights and the scores'
 * gradient into shared memory, and takes all three gradients from those.
 *
 * A query's gradient is a sum over the tiles of keys, and a shared key's is a sum over the heads of
 * its group. So that the order is fixed, those parts go to fp32 scratch memory, and a second kernel
 * adds them up. With one tile and no groups, the gradients are written directly.
 */
#pragma once

#include "engine/backend/cuda/attention_fragments.cuh"

constexpr int QUERIES_AT_ONCE = 2 * SIDE;

/* As many as fit a block's shared memory. */
static constexpr ANY_DEVICE int keys_of_tile(int steps)
{
    return steps <= 4 ? WARPS * SIDE : WARPS * SIDE / 2;
}

struct AttentionParts {
    size_t splits;     /* blocks for each head. Each takes every `splits`-th tile of keys. */
    float *of_queries; /* [splits, query_rows, heads * width], or null */
    float *of_keys;    /* [2, key_rows, heads * width], with the values' second; or null */
};

/* Adds up the parts, for the rows before the padding. */
struct JoinParts {
    AttentionGradients g;
    Attention a;
    AttentionParts parts;
    size_t query_count, key_count; /* of elements; 0 where there are no parts */

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t columns = a.heads * a.width, group = attention_group(&a);
        Pack<N> sum = {};
        if (at.index < query_count) {
            for (size_t split = 0; split < parts.splits; split++)
                add_to(sum, load<N>(parts.of_queries, split * a.query_rows * columns + at.index));
            store(g.of_queries,
                  at.index / columns * attention_query_stride(&a) + at.index % columns, sum,
                  FLOAT_BF16);
            return;
        }
        size_t which = (at.index - query_count) / key_count,
               index = (at.index - query_count) % key_count, row = index / (columns / group),
               column = index % (columns / group),
               first = (which * a.key_rows + row) * columns + column / a.width * group * a.width +
                       column % a.width;
        for (size_t member = 0; member < group; member++)
            add_to(sum, load<N>(parts.of_keys, first + member * a.width));
        store(which ? g.of_values : g.of_keys, row * attention_key_stride(&a) + column, sum,
              FLOAT_BF16);
    }
};

#ifdef HAS_BF16_FRAGMENTS

constexpr int SCORES_STRIDE = QUERIES_AT_ONCE + BANK_PADDING;

template <int STEPS> struct alignas(32) BackwardMemory {
    static constexpr int KEYS = keys_of_tile(STEPS), STRIDE = STEPS * SIDE + BANK_PADDING;
    __nv_bfloat16 keys[KEYS][STRIDE], queries[QUERIES_AT_ONCE][STRIDE],
        of_y[QUERIES_AT_ONCE][STRIDE];
    __nv_bfloat16 weights[KEYS][SCORES_STRIDE], of_scores[KEYS][SCORES_STRIDE];
    Pair statistics[QUERIES_AT_ONCE]; /* a query's log-sum-exp, and its y . dy */
    /* By lane. If it were a local, the compiler would keep all that follows from it in registers.
     */
    Places places[WARP];
};

/* Where a gradient goes: a head's rows of the gradient itself, or of its fp32 parts. */
struct Target {
    Tile tile;
    bool is_part;
};

static __device__ __forceinline__ Target target_at(const Attention &a, const Head &h, void *whole,
                                                   float *parts, Layout layout)
{
    if (!parts)
        return {tile_at(a, h, whole, layout, 0), false};
    bool keys = layout == AS_KEYS;
    size_t row = static_cast<size_t>(keys ? h.span.first_key : h.span.first_query);
    return {{parts + (row * a.heads + h.head) * a.width, a.heads * a.width,
             keys ? h.span.keys : h.span.queries},
            true};
}

/* Writes a fragment whose first element is at that row and column. A part can also be added to. */
static __device__ __forceinline__ void put(const Attention &a, const Target &to, Places places,
                                           const Sums &sums, int first_row, int first_column,
                                           bool adds)
{
    size_t corner = static_cast<size_t>(first_row) * to.tile.stride + first_column;
    float *part = static_cast<float *>(to.tile.values) + (to.is_part ? corner : 0);
    __nv_bfloat16 *whole = static_cast<__nv_bfloat16 *>(to.tile.values) + corner;
    FOR_SUMS (i) {
        int row = places.row(i), column = places.column(i),
            at = row * static_cast<int>(to.tile.stride) + column;
        if (row >= to.tile.rows - first_row || column >= static_cast<int>(a.width) - first_column)
            continue;
        if (to.is_part)
            part[at] = sums.x[i] + (adds ? part[at] : 0);
        else
            whole[at] = __float2bfloat16_rn(sums.x[i]);
    }
}

/* Loads the queries from `first` on, with their dy and their statistics. The whole block calls it.
 */
template <int STEPS>
static __device__ __forceinline__ void load_queries(BackwardMemory<STEPS> &memory,
                                                    const Attention &a, const Head &h,
                                                    const void *y, const void *of_y, int first)
{
    constexpr int LANES = THREADS / QUERIES_AT_ONCE; /* that share a row */
    load_tile(memory.queries, a, input_at(a, h, a.queries, AS_QUERIES, first));
    Tile outputs = tile_at(a, h, y, AS_OUTPUTS, first),
         grads = tile_at(a, h, of_y, AS_OUTPUTS, first);
    int row = static_cast<int>(threadIdx.x) / LANES;
    float dot = 0;
    for (int column = lane() % LANES * WIDE; column < STEPS * SIDE; column += LANES * WIDE) {
        Halves own = halves_of(a, outputs, row, column), grad = halves_of(a, grads, row, column);
        *reinterpret_cast<Halves *>(&memory.of_y[row][column]) = grad;
        UNROLLED (j, WIDE)
            dot += half_widen(own[j], FLOAT_BF16) * half_widen(grad[j], FLOAT_BF16);
    }
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        dot += __shfl_xor_sync(ALL_LANES, dot, distance);
    if (lane() % LANES == 0)
        memory.statistics[row] = {row < outputs.rows ? *statistics_of(a, h, first + row) : 0, dot};
}

/* The state of a warp, which owns 16 of the tile's keys. With a small tile, two warps share them.
 */
template <int STEPS> struct KeyWarp {
    using Memory = BackwardMemory<STEPS>;
    static constexpr int BLOCKS = Memory::KEYS / SIDE, SHARERS = WARPS / BLOCKS,
                         OWN = STEPS / SHARERS;
    Left<> values[STEPS];
    Sums of_keys[OWN], of_values[OWN];

    static __device__ int row()
    {
        return warp() % BLOCKS * SIDE;
    }

    static __device__ int column()
    {
        return warp() / BLOCKS * OWN * SIDE;
    }

    static __device__ __forceinline__ void load_own(Left<> (&to)[STEPS], Memory &memory)
    {
        UNROLLED (i, STEPS)
            wmma::load_matrix_sync(to[i], &memory.keys[row()][i * SIDE], Memory::STRIDE);
    }

    /* The values pass through the keys' place in shared memory. The whole block calls it. */
    __device__ __forceinline__ void begin(Memory &memory, const Attention &a, const Head &h,
                                          int first)
    {
        UNROLLED (turn, 2) {
            __syncthreads();
            load_tile(memory.keys, a, input_at(a, h, turn ? a.keys : a.values, AS_KEYS, first));
            __syncthreads();
            if (!turn)
                load_own(values, memory);
        }
        UNROLLED (i, OWN) {
            wmma::fill_fragment(of_keys[i], 0.0F);
            wmma::fill_fragment(of_values[i], 0.0F);
        }
    }

    /* Fills the warp's part of memory.weights and memory.of_scores. */
    __device__ __forceinline__ void score(Memory &memory, const Attention &a, const Head &h,
                                          int first_query, int first_key)
    {
        Places places = memory.places[lane()];
        for (int block = warp() / BLOCKS * SIDE; block < QUERIES_AT_ONCE; block += SHARERS * SIDE) {
            Sums dots, grads;
            Left<> keys[STEPS]; /* there are no registers to keep them in */
            load_own(keys, memory);
            dot_rows(dots, keys, memory.queries[block]);
            dot_rows(grads, values, memory.of_y[block]);
            FOR_SUMS (i) {
                int own = row() + places.row(i), other = block + places.column(i),
                    query = first_query + other, key = first_key + own;
                Pair statistics = memory.statistics[other];
                float weight =
                          sees(a, h, query, key) ? expf(dots.x[i] * h.scale - statistics.a) : 0,
                      keep = kept(h, query, key);
                memory.weights[own][other] = __float2bfloat16_rn(weight * keep);
                memory.of_scores[own][other] =
                    __float2bfloat16_rn(weight * (grads.x[i] * keep - statistics.b) * h.scale);
            }
        }
    }

    __device__ __forceinline__ void add_up(Memory &memory)
    {
        UNROLLED (block, QUERIES_AT_ONCE / SIDE) {
            Left<> weights;
            wmma::load_matrix_sync(weights, &memory.weights[row()][block * SIDE], SCORES_STRIDE);
            add_weighted(of_values, weights, &memory.of_y[block * SIDE][column()], Memory::STRIDE);
            wmma::load_matrix_sync(weights, &memory.of_scores[row()][block * SIDE], SCORES_STRIDE);
            add_weighted(of_keys, weights, &memory.queries[block * SIDE][column()], Memory::STRIDE);
        }
    }
};

/* The warps share out the fragments of these queries' gradient. */
template <int STEPS>
static __device__ __forceinline__ void put_queries(BackwardMemory<STEPS> &memory,
                                                   const Attention &a, const Target &to, int first)
{
    for (int block = warp(); block < QUERIES_AT_ONCE / SIDE * STEPS; block += WARPS) {
        int row = block / STEPS * SIDE, column = block % STEPS * SIDE;
        Sums sums[1];
        wmma::fill_fragment(sums[0], 0.0F);
        for (int key = 0; key < BackwardMemory<STEPS>::KEYS; key += SIDE) {
            Left<wmma::col_major> weights;
            wmma::load_matrix_sync(weights, &memory.of_scores[key][row], SCORES_STRIDE);
            add_weighted(sums, weights, &memory.keys[key][column], BackwardMemory<STEPS>::STRIDE);
        }
        put(a, to, memory.places[lane()], sums[0], first + row, column, to.is_part);
    }
}

static __device__ __forceinline__ void clear_part(const Attention &a, const Target &to)
{
    size_t packs = a.width / WIDE;
    for (size_t i = threadIdx.x; to.is_part && i < static_cast<size_t>(to.tile.rows) * packs;
         i += THREADS)
        store(to.tile.values, i / packs * to.tile.stride + i % packs * WIDE, Pack<WIDE>{});
}

template <int STEPS>
static __global__ void tensor_attention_backward_kernel(AttentionGradients g, const void *y,
                                                        Attention a, AttentionParts parts,
                                                        Mask mask)
{
    constexpr int KEYS = keys_of_tile(STEPS);
    __shared__ BackwardMemory<STEPS> memory;
    clear_padding(g, a);
    Places found = find_places(memory.weights);
    if (warp() == 0)
        memory.places[lane()] = found;
    size_t columns = a.heads * a.width;
    for (size_t task = blockIdx.x; task < a.sequences * a.heads * parts.splits; task += gridDim.x) {
        Head h = head_at(a, mask, task / parts.splits);
        size_t split = task % parts.splits;
        Target of_queries = target_at(
            a, h, g.of_queries,
            parts.of_queries ? parts.of_queries + split * a.query_rows * columns : nullptr,
            AS_QUERIES);
        clear_part(a, of_queries);
        for (int key = static_cast<int>(split) * KEYS; key < h.span.keys;
             key += static_cast<int>(parts.splits) * KEYS) {
            KeyWarp<STEPS> own;
            own.begin(memory, a, h, key);
            for (int query = 0; query < h.span.queries; query += QUERIES_AT_ONCE) {
                if (!meet(a, h, query, QUERIES_AT_ONCE, key, KEYS))
                    continue;
                load_queries(memory, a, h, y, g.of_y, query);
                __syncthreads();
                own.score(memory, a, h, query, key);
                __syncthreads();
                own.add_up(memory);
                put_queries(memory, a, of_queries, query);
                __syncthreads();
            }
            Target of_keys = target_at(a, h, g.of_keys, parts.of_keys, AS_KEYS),
                   of_values = target_at(
                       a, h, g.of_values,
                       parts.of_keys ? parts.of_keys + a.key_rows * columns : nullptr, AS_KEYS);
            Places places = memory.places[lane()];
            UNROLLED (i, own.OWN) {
                put(a, of_keys, places, own.of_keys[i], key + own.row(), own.column() + i * SIDE,
                    false);
                put(a, of_values, places, own.of_values[i], key + own.row(),
                    own.column() + i * SIDE, false);
            }
        }
    }
}

#else

template <int STEPS>
static __global__ void tensor_attention_backward_kernel(AttentionGradients, const void *, Attention,
                                                        AttentionParts, Mask)
{
}

#endif
