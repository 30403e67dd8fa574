/* Attention that never stores its weights. A block owns a tile of queries, or of keys, and walks
 * over the other side's tiles. The formulas are beside the CPU's kernels. */
#pragma once

#include "engine/backend/cuda/pointwise.cuh"

/* A warp has OWN rows of its block's tile, and makes up to CHUNKS * WARP of their columns. */
constexpr int TILE = WARP, OWN = TILE / WARPS, CHUNKS = 4, SLAB = CHUNKS * WARP;

/* Not infinite, since a window may hide a whole tile of keys from a query. */
constexpr float LOWEST_SCORE = -3e38F;

#define FOR_OWN(r) _Pragma("unroll") for (int r = 0; r < OWN; r++)
#define FOR_CHUNKS(c) _Pragma("unroll") for (int c = 0; c < CHUNKS; c++)

/* Up to TILE rows of one head. */
struct Tile {
    size_t offset, columns;
    int first, count;
};

struct HeadWork {
    AttentionSpan span;
    size_t head;
    int first, slab; /* of the block's own rows, and of the columns that it makes */
    float scale;
    Mask mask;
};

static __device__ int own_row(int r)
{
    return static_cast<int>(threadIdx.x / WARP) * OWN + r;
}

static __device__ int lane()
{
    return static_cast<int>(threadIdx.x % WARP);
}

static ANY_DEVICE size_t attention_tasks(const Attention &a)
{
    return a.sequences * a.heads * CEIL_DIV(a.longest, TILE) * CEIL_DIV(a.width, SLAB);
}

static __device__ HeadWork work_for(const Attention &a, Mask mask, size_t task)
{
    size_t slabs = CEIL_DIV(a.width, SLAB), tiles = CEIL_DIV(a.longest, TILE);
    size_t head = task / slabs / tiles;
    mask.key = random_bits(a.dropout.key, a.dropout.first + head);
    mask.first = 0;
    return {a.spans[head / a.heads],
            head % a.heads,
            static_cast<int>(task / slabs % tiles) * TILE,
            static_cast<int>(task % slabs) * SLAB,
            1 / sqrtf(static_cast<float>(a.width)),
            mask};
}

static __device__ Tile tile_at(const Attention &a, const HeadWork &w, bool of_keys, int first)
{
    int start = of_keys ? w.span.first_key : w.span.first_query;
    size_t group = of_keys ? attention_group(&a) : 1, columns = a.heads / group * a.width;
    return {static_cast<size_t>(start + first) * columns + w.head / group * a.width, columns, first,
            MIN(TILE, (of_keys ? w.span.keys : w.span.queries) - first)};
}

static __device__ bool sees(const Attention &a, const HeadWork &w, int query, int key)
{
    int end = attention_end(&a, w.span, query);
    return query < w.span.queries && key < end && key >= attention_start(&a, end);
}

static __device__ float kept(const HeadWork &w, int query, int key)
{
    return w.mask.at(static_cast<size_t>(query) * static_cast<size_t>(w.span.keys) +
                     static_cast<size_t>(key));
}

/* Two for each query and head: the log of its total weight, and y . dy. */
static __device__ float *statistics_of(const Attention &a, const HeadWork &w, int query)
{
    return a.statistics + 2 * (static_cast<size_t>(w.span.first_query + query) * a.heads + w.head);
}

/* dots[r] = own row r . the other tile's row of this lane. The whole block calls this and `mix`. */
static __device__ __forceinline__ void dot_tiles(float (&dots)[OWN], const float *ours, Tile own,
                                                 const float *theirs, Tile other, size_t width)
{
    __shared__ float left[TILE][WARP], right[TILE][WARP + 1];
    FOR_OWN (r)
        dots[r] = 0;
    for (size_t column = lane(); column < width + lane(); column += WARP) {
        FOR_OWN (r) {
            int row = own_row(r);
            size_t at = static_cast<size_t>(row);
            left[row][lane()] = row < own.count && column < width
                                    ? ours[own.offset + at * own.columns + column]
                                    : 0;
            right[row][lane()] = row < other.count && column < width
                                     ? theirs[other.offset + at * other.columns + column]
                                     : 0;
        }
        __syncthreads();
        for (unsigned i = 0; own_row(0) < own.count && i < WARP; i++)
            FOR_OWN (r)
                dots[r] += left[own_row(r)][i] * right[lane()][i];
        __syncthreads();
    }
}

/* sums[r] += the other tile's rows, each times weights[r] of its lane. */
static __device__ __forceinline__ void mix(float (&sums)[OWN][CHUNKS], const float (&weights)[OWN],
                                           const float *theirs, Tile other, const HeadWork &w,
                                           size_t width)
{
    __shared__ float all[TILE][TILE];
    FOR_OWN (r)
        all[own_row(r)][lane()] = weights[r];
    __syncthreads();
    FOR_CHUNKS (c) {
        size_t column = static_cast<size_t>(w.slab + c * TILE + lane());
        for (int row = 0; column < width && row < other.count; row++) {
            float value = theirs[other.offset + static_cast<size_t>(row) * other.columns + column];
            FOR_OWN (r)
                sums[r][c] += all[own_row(r)][row] * value;
        }
    }
    __syncthreads();
}

static __device__ __forceinline__ void store(float *to, const float (&sums)[OWN][CHUNKS], Tile own,
                                             const HeadWork &w, size_t width)
{
    FOR_OWN (r) {
        FOR_CHUNKS (c) {
            size_t column = static_cast<size_t>(w.slab + c * TILE + lane());
            if (own_row(r) < own.count && column < width)
                to[own.offset + static_cast<size_t>(own_row(r)) * own.columns + column] =
                    sums[r][c];
        }
    }
}

/* The softmax is kept relative to the largest score so far. */
static __global__ void attention_kernel(float *y, Attention a, Mask mask)
{
    for (size_t task = blockIdx.x; task < attention_tasks(a); task += gridDim.x) {
        HeadWork w = work_for(a, mask, task);
        Tile own = tile_at(a, w, false, w.first);
        float sums[OWN][CHUNKS] = {}, weights[OWN], top[OWN], total[OWN] = {};
        FOR_OWN (r)
            top[r] = LOWEST_SCORE;
        int end = attention_end(&a, w.span, w.first + own.count - 1);
        for (int first = 0; own.count > 0 && first < end; first += TILE) {
            Tile other = tile_at(a, w, true, first);
            dot_tiles(weights, a.queries, own, a.keys, other, a.width);
            FOR_OWN (r) {
                int query = w.first + own_row(r), key = first + lane();
                if (own_row(r) >= own.count)
                    continue;
                float score = sees(a, w, query, key) ? weights[r] * w.scale : -INFINITY;
                float higher = fmaxf(top[r], warp_max(score)), decay = expf(top[r] - higher);
                float power = expf(score - higher);
                total[r] = total[r] * decay + warp_sum(power);
                top[r] = higher;
                weights[r] = power * kept(w, query, key);
                FOR_CHUNKS (c)
                    sums[r][c] *= decay;
            }
            mix(sums, weights, a.values, other, w, a.width);
        }
        FOR_OWN (r) {
            FOR_CHUNKS (c)
                sums[r][c] /= total[r];
            if (own_row(r) < own.count && lane() == 0 && w.slab == 0)
                *statistics_of(a, w, w.first + own_row(r)) = top[r] + logf(total[r]);
        }
        store(y, sums, own, w, a.width);
    }
}

static void cuda_attention_forward(Backend *backend, float *y, const Attention *a)
{
    LAUNCH(cuda_of(backend), attention_kernel, blocks_for(attention_tasks(*a), 1), y, *a,
           mask_for(a->dropout));
}

static __global__ void attention_means_kernel(const float *y, const float *of_y, Attention a)
{
    FOR_ROWS (row, a.query_rows * a.heads) {
        float sum = 0;
        FOR_LANES (i, a.width)
            sum += y[row * a.width + i] * of_y[row * a.width + i];
        sum = warp_sum(sum);
        if (lane() == 0)
            a.statistics[2 * row + 1] = sum;
    }
}

/* A block that owns queries makes their gradient; one that owns keys, theirs and the values'. */
template <bool OWNS_KEYS>
static __global__ void attention_backward_kernel(AttentionGradients g, Attention a, Mask mask)
{
    const float *ours = OWNS_KEYS ? a.keys : a.queries, *theirs = OWNS_KEYS ? a.queries : a.keys;
    for (size_t task = blockIdx.x; task < attention_tasks(a); task += gridDim.x) {
        HeadWork w = work_for(a, mask, task);
        Tile own = tile_at(a, w, OWNS_KEYS, w.first);
        float sums[OWN][CHUNKS] = {}, of_values[OWN][CHUNKS] = {}, weights[OWN], slopes[OWN];
        /* The block of a group's first head has the keys that the group shares. */
        size_t group = OWNS_KEYS ? attention_group(&a) : 1,
               of_a_head = attention_tasks(a) / a.sequences / a.heads;
        if (w.head % group)
            continue;
        size_t tiles = CEIL_DIV(OWNS_KEYS ? w.span.queries : w.span.keys, TILE);
        for (size_t turn = 0; own.count > 0 && turn < group * tiles; turn++) {
            int first = static_cast<int>(turn % tiles) * TILE;
            w = work_for(a, mask, task + turn / tiles * of_a_head);
            Tile other = tile_at(a, w, !OWNS_KEYS, first);
            dot_tiles(weights, ours, own, theirs, other, a.width);
            dot_tiles(slopes, OWNS_KEYS ? a.values : g.of_y, own, OWNS_KEYS ? g.of_y : a.values,
                      other, a.width);
            FOR_OWN (r) {
                int query = OWNS_KEYS ? first + lane() : w.first + own_row(r);
                int key = OWNS_KEYS ? w.first + own_row(r) : first + lane();
                if (!sees(a, w, query, key)) {
                    weights[r] = slopes[r] = 0;
                    continue;
                }
                const float *statistics = statistics_of(a, w, query);
                float weight = expf(weights[r] * w.scale - statistics[0]),
                      keep = kept(w, query, key);
                slopes[r] = weight * (slopes[r] * keep - statistics[1]) * w.scale;
                weights[r] = weight * keep;
            }
            mix(sums, slopes, theirs, other, w, a.width);
            if (OWNS_KEYS)
                mix(of_values, weights, g.of_y, other, w, a.width);
        }
        store(OWNS_KEYS ? g.of_keys : g.of_queries, sums, own, w, a.width);
        if (OWNS_KEYS)
            store(g.of_values, of_values, own, w, a.width);
    }
}

static void cuda_attention_backward(Backend *backend, const AttentionGradients *gradients,
                                    const float *y, const Attention *a)
{
    Cuda *cuda = cuda_of(backend);
    unsigned blocks = blocks_for(attention_tasks(*a), 1);
    LAUNCH(cuda, attention_means_kernel, blocks_for(a->query_rows * a->heads, WARPS), y,
           gradients->of_y, *a);
    LAUNCH(cuda, attention_backward_kernel<false>, blocks, *gradients, *a, mask_for(a->dropout));
    LAUNCH(cuda, attention_backward_kernel<true>, blocks, *gradients, *a, mask_for(a->dropout));
}
