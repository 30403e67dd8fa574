/*
 * Attention's forward pass in bf16 on tensor cores. A warp owns 16 queries, and keeps them and
 * their sums in registers. The block walks through the keys once, with an online softmax: the sums
 * are relative to a score near each row's largest so far.
 */
#pragma once

#include "engine/backend/cuda/attention_fragments.cuh"

constexpr int BLOCK_QUERIES = WARPS * SIDE, KEYS_AT_ONCE = 2 * SIDE;
/* The sums are rescaled only when a score is this far above their reference, which is seldom. */
constexpr float SCORE_SLACK = 4;

static ANY_DEVICE size_t forward_tasks(const Attention &a)
{
    return a.sequences * a.heads * CEIL_DIV(a.longest, BLOCK_QUERIES);
}

#ifdef HAS_BF16_FRAGMENTS

constexpr int DOTS_STRIDE = SIDE + 4, LEFT_STRIDE = SIDE + BANK_PADDING;

/* A warp's way between fragments and rows. Outside the fragments, each lane holds half a row. */
struct alignas(32) WarpRoom {
    float dots[SIDE][DOTS_STRIDE];
    __nv_bfloat16 left[SIDE][LEFT_STRIDE];
};

template <int STEPS> struct alignas(32) ForwardMemory {
    __nv_bfloat16 keys[KEYS_AT_ONCE][STEPS * SIDE + BANK_PADDING],
        values[KEYS_AT_ONCE][STEPS * SIDE + BANK_PADDING];
    WarpRoom rooms[WARPS];
};

static __device__ int lane_row()
{
    return lane() / 2;
}

static __device__ int lane_column()
{
    return lane() % 2 * WIDE;
}

/* Builds a fragment from the half rows that the lanes hold. */
static __device__ __forceinline__ void gather(WarpRoom &room, Left<> &fragment, Halves own)
{
    *reinterpret_cast<Halves *>(&room.left[lane_row()][lane_column()]) = own;
    __syncwarp();
    wmma::load_matrix_sync(fragment, room.left[0], LEFT_STRIDE);
    __syncwarp();
}

/* Returns this lane's half row of the fragment. */
static __device__ __forceinline__ Pack<WIDE> scatter(WarpRoom &room, const Sums &fragment)
{
    wmma::store_matrix_sync(room.dots[0], fragment, DOTS_STRIDE, wmma::mem_row_major);
    __syncwarp();
    Pack<WIDE> own = load<WIDE>(room.dots[lane_row()], lane_column());
    __syncwarp();
    return own;
}

/* Multiplies each row of the sums by the factor that its lanes give. */
template <int STEPS>
static __device__ __forceinline__ void rescale(WarpRoom &room, Sums (&sums)[STEPS], float factor)
{
    UNROLLED (j, WIDE)
        room.dots[lane_row()][lane_column() + j] = factor;
    __syncwarp();
    Sums factors;
    wmma::load_matrix_sync(factors, room.dots[0], DOTS_STRIDE, wmma::mem_row_major);
    __syncwarp();
    UNROLLED (step, STEPS)
        FOR_SUMS (i)
            sums[step].x[i] *= factors.x[i];
}

/* A lane's state of the softmax of its query. */
struct Softmax {
    float reference, total; /* `total` is over this lane's half of the keys */
};

/* Turns this lane's dot products with the keys from `key` on into weights. */
template <int STEPS>
static __device__ __forceinline__ Halves weigh(WarpRoom &room, Softmax &softmax,
                                               Sums (&sums)[STEPS], Pack<WIDE> scores,
                                               const Attention &a, const Head &h, int query,
                                               int key)
{
    float top = LOWEST_SCORE;
    UNROLLED (j, WIDE) {
        scores[j] = sees(a, h, query, key + j) ? scores[j] * h.scale : -INFINITY;
        top = fmaxf(top, scores[j]);
    }
    top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 1));
    if (__ballot_sync(ALL_LANES, top > softmax.reference + SCORE_SLACK)) {
        top = fmaxf(top, softmax.reference);
        float decay = expf(softmax.reference - top);
        rescale(room, sums, decay);
        softmax = {top, softmax.total * decay};
    }
    UNROLLED (j, WIDE) {
        scores[j] = expf(scores[j] - softmax.reference);
        softmax.total += scores[j];
        scores[j] *= kept(h, query, key + j);
    }
    Halves rounded;
    store(&rounded, 0, scores, FLOAT_BF16);
    return rounded;
}

template <int STEPS> static __global__ void tensor_attention_kernel(void *y, Attention a, Mask mask)
{
    __shared__ ForwardMemory<STEPS> memory;
    WarpRoom &room = memory.rooms[warp()];
    clear_padding(y, a);
    size_t tiles = CEIL_DIV(a.longest, BLOCK_QUERIES);
    for (size_t task = blockIdx.x; task < forward_tasks(a); task += gridDim.x) {
        Head h = head_at(a, mask, task / tiles);
        int first = static_cast<int>(task % tiles) * BLOCK_QUERIES,
            own_first = first + warp() * SIDE, query = own_first + lane_row();
        if (first >= h.span.queries)
            continue;
        Left<> queries[STEPS];
        Sums sums[STEPS];
        UNROLLED (i, STEPS) {
            gather(room, queries[i],
                   halves_of(a, input_at(a, h, a.queries, AS_QUERIES, 0), query,
                             i * SIDE + lane_column()));
            wmma::fill_fragment(sums[i], 0.0F);
        }
        Softmax softmax = {LOWEST_SCORE, 0};
        for (int key = 0; key < h.span.keys; key += KEYS_AT_ONCE) {
            if (!meet(a, h, first, BLOCK_QUERIES, key, KEYS_AT_ONCE))
                continue;
            load_tile(memory.keys, a, input_at(a, h, a.keys, AS_KEYS, key));
            load_tile(memory.values, a, input_at(a, h, a.values, AS_KEYS, key));
            __syncthreads();
            for (int row = 0; row < KEYS_AT_ONCE; row += SIDE) {
                if (!meet(a, h, own_first, SIDE, key + row, SIDE))
                    continue;
                Sums dots;
                Left<> weights;
                dot_rows(dots, queries, memory.keys[row]);
                gather(room, weights,
                       weigh(room, softmax, sums, scatter(room, dots), a, h, query,
                             key + row + lane_column()));
                add_weighted(sums, weights, memory.values[row], STEPS * SIDE + BANK_PADDING);
            }
            __syncthreads();
        }
        float total = softmax.total + __shfl_xor_sync(ALL_LANES, softmax.total, 1);
        if (query < h.span.queries && lane_column() == 0)
            *statistics_of(a, h, query) = softmax.reference + logf(total);
        Tile to = tile_at(a, h, y, AS_OUTPUTS, 0);
        UNROLLED (i, STEPS) {
            Pack<WIDE> own = scatter(room, sums[i]);
            UNROLLED (j, WIDE)
                own[j] /= total;
            int column = i * SIDE + lane_column();
            if (query < to.rows && column < static_cast<int>(a.width))
                store(to.values, static_cast<size_t>(query) * to.stride + column, own, FLOAT_BF16);
        }
    }
}

#else

template <int STEPS> static __global__ void tensor_attention_kernel(void *, Attention, Mask)
{
}

#endif
