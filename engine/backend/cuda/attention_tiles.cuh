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

/* Two floats for each query and head: the log-sum-exp of its scores, and the plain kernel's y . dy.
 */
static __device__ float *statistics_of(const Attention &a, const Head &h, int query)
{
    return a.statistics + 2 * (static_cast<size_t>(h.span.first_query + query) * a.heads + h.head);
}

/* The whole grid calls it. */
static __device__ __forceinline__ void clear_rows(void *matrix, Range rows, size_t columns,
                                                  size_t stride, DType dtype)
{
    FOR_ELEMENTS (i, rows.count * columns)
        store(matrix, (rows.offset + i / columns) * stride + i % columns, Pack<1>{}, dtype);
}

static __device__ __forceinline__ void clear_padding(void *y, const Attention &a)
{
    clear_rows(y, {a.query_rows - a.padding_queries, a.padding_queries}, a.heads * a.width,
               a.heads * a.width, a.dtype);
}

static __device__ __forceinline__ void clear_padding(const AttentionGradients &g,
                                                     const Attention &a)
{
    size_t columns = a.heads * a.width;
    Range keys = {a.key_rows - a.padding_keys, a.padding_keys};
    clear_rows(g.of_queries, {a.query_rows - a.padding_queries, a.padding_queries}, columns,
               attention_query_stride(&a), a.dtype);
    clear_rows(g.of_keys, keys, columns / attention_group(&a), attention_key_stride(&a), a.dtype);
    clear_rows(g.of_values, keys, columns / attention_group(&a), attention_key_stride(&a), a.dtype);
}
