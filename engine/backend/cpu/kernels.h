/* Serial kernels. The kernels_*.c files are compiled once per instruction set, each time filling
 * one of these tables; the back end picks a table at run time. */
#ifndef STOKER_BACKEND_CPU_KERNELS_H
#define STOKER_BACKEND_CPU_KERNELS_H

#include "engine/backend/backend.h"

/* The most columns that a strip kernel takes, and the most elements that `update` takes. */
enum { STRIP_COLUMNS = 256, UPDATE_ELEMENTS = 4096 };

/* The sizes of the blocks of b and a that multiply_block packs, and the most rows of a for
 * dot_rows. */
enum { PACKED_DEPTH = 256, PACKED_COLUMNS = 320, PACKED_ROWS = 96, MOST_DOT_ROWS = 8 };

/* Attention handles this many queries at once. Rows are padded to 16 floats, the widest vector. */
enum { ATTENTION_BLOCK = 32 };

static inline size_t attention_padded(size_t columns)
{
    return (columns + 15) / 16 * 16;
}

/* The most scratch floats that one head needs: twelve matrices, and two blocks of weights. */
static inline size_t attention_scratch(const Attention *a)
{
    return attention_padded(a->longest) *
           (12 * attention_padded(a->width) + (size_t)2 * ATTENTION_BLOCK);
}

/* Writes or adds a strip's column sums to a parameter's gradient. */
static inline void sink_strip(GradientSink sink, const float *sums, Range strip)
{
    if (!sink.values)
        return;
    float *to = sink.values + strip.offset;
    for (size_t i = 0; i < strip.count; i++)
        to[i] = sink.accumulate ? to[i] + sums[i] : sums[i];
}

/*
 * A kernel named _row handles one row. A kernel named _strip handles a range of columns in every
 * row. Both kinds take pointers to the whole matrices. The row's contribution to the parameters'
 * gradients is added to `sums`. `scratch` in the layer norms holds two rows of floats.
 */
#define KERNEL_LIST(X)                                                                             \
    X(void, add, (float *y, const float *a, const float *b, size_t count))                         \
    X(void, add_halves, (uint16_t * y, const uint16_t *a, const uint16_t *b, size_t count))        \
    X(void, pointwise_row, (void *y, const void *x, const Pointwise *p, size_t row))               \
    X(void, layer_norm_row,                                                                        \
      (void *y, void *x, const Normalization *n, size_t row, float *scratch))                      \
    X(void, pointwise_backward_row,                                                                \
      (void *gradient, float *sums, const void *x, const Pointwise *p, size_t row))                \
    X(void, layer_norm_backward_row,                                                               \
      (void *gradient, float *sums, const void *x, const Normalization *n, size_t row,             \
       float *scratch))                                                                            \
    X(void, gate_row, (void *y, const Gating *g, size_t row))                                      \
    X(void, gate_backward_row,                                                                     \
      (void *of_gate, void *of_up, const void *of_y, const Gating *g, size_t row))                 \
    X(void, rotate_row, (void *x, const Rotation *r, size_t row))                                  \
    X(void, convert, (void *y, DType to, const void *x, DType from, size_t count))                 \
    X(void, narrow, (uint16_t * y, const float *x, size_t count))                                  \
    X(void, deliver_sums, (void *c, const float *sums, size_t count, const Matmul *p))             \
    X(void, widen, (float *y, const uint16_t *x, DType dtype, size_t count))                       \
    X(void, dot_rows, (float *c, const float *a, const void *b, const Matmul *p, Range columns))   \
    X(void, multiply_block,                                                                        \
      (float *c, const float *a, const void *b, const Matmul *p, Range rows, Range columns,        \
       float *scratch))                                                                            \
    X(void, lookup_row, (void *y, const void *table, const Lookup *l, size_t row))                 \
    X(void, lookup_backward_part,                                                                  \
      (float *table_gradient, const void *gradient, const Lookup *l, Range fields, uint32_t part,  \
       uint32_t parts))                                                                            \
    X(void, count_values, (Histogram * histogram, const float *values, size_t count))              \
    X(void, batch_norm_strip,                                                                      \
      (float *y, const float *x, const Normalization *n, const RunningStatistics *running,         \
       Range strip))                                                                               \
    X(void, batch_norm_backward_strip,                                                             \
      (float *gradient, GradientSink gain, GradientSink shift, const float *x,                     \
       const Normalization *n, Range strip))                                                       \
    X(void, pairs_row, (float *y, const float *x, const Pairs *p, size_t row))                     \
    X(void, pairs_backward_row,                                                                    \
      (float *dx, const float *dy, const float *x, const Pairs *p, size_t row))                    \
    X(void, cross_row, (float *y, const float *x, const Cross *c, size_t row))                     \
    X(void, cross_backward_row,                                                                    \
      (float *du, float *dx0, const float *dy, const Cross *c, size_t row))                        \
    X(void, attention_head, (void *y, const Attention *a, size_t task, float *scratch))            \
    X(void, attention_backward_head,                                                               \
      (const AttentionGradients *g, const Attention *a, size_t task, float *scratch))              \
    X(float, loss_row,                                                                             \
      (float *gradient, const float *outputs, const float *targets, const Loss *loss, size_t row)) \
    X(void, top_k_row, (TopKEntry * entries, const float *logits, const TopK *l, size_t row))      \
    X(void, add_scaled, (float *y, const float *x, float scale, size_t count))                     \
    X(void, multiply, (float *y, const float *x, size_t count))                                    \
    X(double, sum_squares, (const float *values, size_t count))                                    \
    X(void, update, (UpdateSize * update_size, const Update *u, const Segment *segment, Range part))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define KERNEL_MEMBER(type, name, parameters) type(*name) parameters;

typedef struct Kernels {
    const char *name;
    size_t vector_floats;
    KERNEL_LIST(KERNEL_MEMBER)
} Kernels;

extern const Kernels kernels_portable, kernels_avx2, kernels_avx512;

#endif
