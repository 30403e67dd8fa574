/*
 * What the plain and tensor-core attention kernels share. Neither stores the attention weights. A
 * block owns a tile of queries or of keys, and loops over the other side's tiles. The formulas are
 * beside the CPU's kernels.
 */
#pragma once

#include "engine/backend/cuda/dropout.cuh"
#include "engine/backend/cuda/reduce.cuh"

/* Not infinite, since a window may hide a whole tile of keys from a query. */
constexpr float LOWEST_SCORE = -3e38F;

/* One head of one sequence. */
struct Head {
    AttentionSpan span;
    size_t head;
    float scale;
    Mask mask;
};

/* A matrix's layout. Values have the keys' layout, and a gradient has its tensor's layout. */
enum Layout { AS_QUERIES, AS_KEYS, AS_OUTPUTS };

/* A head's rows of one matrix, from some row to the sequence's end. */
struct Tile {
    void *values;
    size_t stride;
    int rows;
};

static __device__ int lane()
{
    return static_cast<int>(threadIdx.x % WARP);
}

/* `index` counts the heads of all sequences. */
static __device__ Head head_at(const Attention &a, Mask mask, size_t index)
{
    mask.key = random_bits(a.dropout.key, a.dropout.first + index);
    mask.first = 0;
    return {a.spans[index / a.heads], index % a.heads, 1 / sqrtf(static_cast<float>(a.width)),
            mask};
}

static __device__ Tile tile_at(const Attention &a, const Head &h, const void *matrix, Layout layout,
                               int first)
{
    bool keys = layout == AS_KEYS;
    size_t stride = keys                   ? attention_key_stride(&a)
                    : layout == AS_QUERIES ? attention_query_stride(&a)
                                           : a.heads * a.width;
    size_t row = static_cast<size_t>((keys ? h.span.first_key : h.span.first_query) + first),
           column = (keys ? h.head / attention_group(&a) : h.head) * a.width;
    return {float_at(matrix, row * stride + column, a.dtype), stride,
            (keys ? h.span.keys : h.span.queries) - first};
}

static __device__ bool sees(const Attention &a, const Head &h, int query, int key)
{
    int end = attention_end(&a, h.span, query);
    return query < h.span.queries && key < end && key >= attention_start(&a, end);
}

static __device__ float kept(const Head &h, int query, int key)
{
    return h.mask.at(static_cast<size_t>(query) * static_cast<size_t>(h.span.keys) +
                     static_cast<size_t>(key));
}

/* Two floats for each query and head: the log-sum-exp of its scores, and y . dy. */
static __device__ float *statistics_of(const Attention &a, const Head &h, int query)
{
    return a.statistics + 2 * (static_cast<size_t>(h.span.first_query + query) * a.heads + h.head);
}

template <int N>
static __global__ void output_dots_kernel(const void *y, const void *of_y, Attention a)
{
    FOR_ELEMENTS (row, a.query_rows * a.heads) {
        float sum = 0;
        for (size_t i = row * a.width; i < (row + 1) * a.width; i += N) {
            Pack<N> outputs = load<N>(y, i, a.dtype), grads = load<N>(of_y, i, a.dtype);
            FOR_PACK (j)
                sum += outputs[j] * grads[j];
        }
        a.statistics[2 * row + 1] = sum;
    }
}
