/* A check for each operation. */
#include <stdlib.h>

#include "engine/backend/comparison.h"
#include "engine/backend/op_check.h"
#include "engine/base/random.h"

enum { DEPTH = 37, IDS = 7, TALLEST_LOOKUP = 1025, LONGEST_SEQUENCE = 150, REPLAYS = 5 };

/*
 * Tolerances for bf16. Rounding once to nearest is within 2^-8, and truncating is not. An
 * adapter also rounds the terms of its second matmul. Attention needs more: it also rounds its
 * weights, and its backward pass subtracts the rounded output.
 */
#define ROUNDED_ONCE 4.5e-3
#define ROUNDED_TWICE 2e-2
#define ROUNDED_THROUGHOUT 5e-2

static float *normal(OpCheck *t, size_t count)
{
    return op_check_draw(t, count, DRAW_NORMAL, 0);
}

static void *activations(OpCheck *t)
{
    return op_check_draw_activations(t, t->count);
}

static void keep_activations(OpCheck *t, const void *device)
{
    op_check_keep_activations(t, device, t->count);
}

static float *halves(OpCheck *t, size_t count, DType dtype)
{
    float *device = normal(t, count);
    uint16_t *host = calloc(count, sizeof *host);
    t->results.failed |= !host;
    for (size_t i = 0; host && i < count; i++)
        host[i] = half_round((float)random_normal(dtype, i), dtype);
    DO(t, upload, device, host, count * sizeof *host);
    free(host);
    return device;
}

static void check_matmuls(OpCheck *t)
{
    void *a = op_check_draw_activations(t, t->rows * DEPTH),
         *b = op_check_draw_activations(t, DEPTH * t->columns);
    float *sums = normal(t, t->count);
    for (int variant = 0; variant < 8; variant++) {
        Matmul matmul = {t->rows,     t->columns,         DEPTH,    variant & 1,
                         variant & 2, variant & 4,        t->dtype, variant % 3 ? 0 : 0.7F,
                         t->dtype,    .c_dtype = FLOAT_32};
        DO(t, matmul, sums, a, b, &matmul);
        op_check_keep(t, sums, t->count);
        if (!t->coarse)
            continue;
        void *c = activations(t);
        matmul.c_dtype = t->dtype;
        DO(t, matmul, c, a, b, &matmul);
        keep_activations(t, c);
    }
    for (DType dtype = FLOAT_BF16; !t->coarse && dtype <= FLOAT_F16; dtype++) {
        DO(t, matmul, sums, a, halves(t, DEPTH * t->columns, dtype),
           &(Matmul){t->rows, t->columns, DEPTH, false, dtype == FLOAT_BF16, true, dtype,
                     .scale = 0.7F});
        op_check_keep(t, sums, t->count);
    }
}

/*
 * The three matmuls of a layer of BERT-base on 4,096 tokens. At such sizes cuBLAS takes other
 * kernels than above, and splits long sums. Where memory is short, the layer is a small one.
 */
static void check_layer_matmuls(OpCheck *t)
{
    enum { KEPT = 1 << 15 };
    size_t tokens = t->is_roomy ? 4096 : 256, inputs = t->is_roomy ? 768 : 16, outputs = 4 * inputs;
    void *x = op_check_draw_activations(t, tokens * inputs),
         *w = op_check_draw_activations(t, outputs * inputs),
         *dy = op_check_draw_activations(t, tokens * outputs);
    const struct {
        const void *a, *b;
        Matmul matmul;
    } products[] = {
        {x,
         w,
         {tokens, outputs, inputs, false, true, false, t->dtype, 0, t->dtype, .c_dtype = t->dtype}},
        {dy,
         w,
         {tokens, inputs, outputs, false, false, false, t->dtype, 0, t->dtype,
          .c_dtype = t->dtype}},
        {dy,
         x,
         {outputs, inputs, tokens, true, false, false, t->dtype, 0, t->dtype, .c_dtype = FLOAT_32}},
    };
    void *c = normal(t, tokens * outputs);
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        const Matmul *p = &products[i].matmul;
        size_t count = p->m * p->n, kept = MIN(count, KEPT);
        DO(t, matmul, c, products[i].a, products[i].b, p);
        for (size_t end = 0; end < 2; end++) {
            const void *part = float_at(c, end * (count - kept), p->c_dtype);
            if (p->c_dtype == t->dtype)
                op_check_keep_activations(t, part, kept);
            else
                op_check_keep(t, part, kept);
        }
    }
}

static void check_arithmetic(OpCheck *t)
{
    float *x = normal(t, t->count), *y = normal(t, t->count), *z = normal(t, t->count);
    void *sum = activations(t), *other = activations(t);
    DO(t, add, sum, sum, other, t->count, t->dtype);
    keep_activations(t, sum);
    for (DType dtype = FLOAT_BF16; dtype <= FLOAT_F16; dtype++) {
        DO(t, convert, sum, t->dtype, halves(t, t->count, dtype), dtype, t->count);
        keep_activations(t, sum);
    }
    DO(t, convert, sum, t->dtype, op_check_draw(t, t->count, DRAW_POSITIVE, 0), FLOAT_32, t->count);
    keep_activations(t, sum);
    DO(t, add_scaled, z, x, 0.3F, t->count);
    DO(t, multiply, z, y, t->count);
    DO(t, copy, x, z, t->count * sizeof *x);
    DO(t, zero, y, t->count / 2 * sizeof *y);
    op_check_keep(t, x, t->count);
    op_check_keep(t, y, t->count);
}

/* Repeats the same operations with changing inputs, arguments and sizes, to check graph replay. */
static void check_replays(OpCheck *t)
{
    float *x = normal(t, t->count), *y = normal(t, t->count), *weights = normal(t, t->columns),
          *sums = normal(t, t->rows), seen[2] = {0};
    for (int i = 0; i < REPLAYS; i++) {
        size_t some = MIN((size_t)i % 2 + 1, t->count);
        DO(t, upload, x, (float[]){(float)i, (float)-i}, some * sizeof(float));
        DO(t, add_scaled, y, x, (float)i + 1, CEIL_DIV(t->count, some));
        DO(t, matmul, sums, x, weights, &(Matmul){t->rows, 1, t->columns, .accumulate = true});
        DO(t, zero, weights, t->columns / 2 * sizeof(float));
        DO(t, download, seen, y, some * sizeof(float));
        op_check_keep_number(t, seen[some - 1]);
    }
    op_check_keep(t, y, t->count);
    op_check_keep(t, sums, t->rows);
}

static void check_pointwise(OpCheck *t)
{
    for (Activation kind = ACTIVATION_NONE; kind <= ACTIVATION_GELU_TANH; kind++) {
        Pointwise p = {t->rows,
                       t->columns,
                       kind,
                       {kind == ACTIVATION_TANH ? 0 : 0.3F, 5, 11},
                       .dtype = t->dtype};
        void *x = activations(t), *y = activation_works_in_place(kind) ? x : activations(t),
             *gradient = activations(t);
        float *bias = kind == ACTIVATION_TANH ? NULL : normal(t, t->columns);
        p.bias = bias ? normal(t, t->columns) : NULL;
        DO(t, pointwise_forward, y, x, &p);
        DO(t, pointwise_backward, gradient, (GradientSink){bias, kind == ACTIVATION_RELU}, x, &p);
        keep_activations(t, y);
        keep_activations(t, gradient);
        if (bias)
            op_check_keep(t, bias, t->columns);
    }
}

/* Layer norm; RMS norm that adds to a gradient; and layer norm with a fused residual connection. */
static void check_layer_norm(OpCheck *t)
{
    for (int variant = 0; variant < 3; variant++) {
        void *x = activations(t), *y = activations(t), *gradient = activations(t);
        float *vectors = normal(t, 3 * t->columns), *sums = normal(t, 3 * t->columns),
              *statistics = normal(t, 2 * t->rows);
        Normalization n = {t->rows,
                           t->columns,
                           1e-2F,
                           vectors,
                           variant == 1 ? NULL : vectors + t->columns,
                           statistics,
                           statistics + t->rows,
                           .dtype = t->dtype};
        n.accumulator = variant == 1 ? activations(t) : NULL;
        if (variant == 2) {
            n.branch = (Branch){activations(t),
                                vectors + 2 * t->columns,
                                {0.5F, 5, 11},
                                NULL,
                                {sums + 2 * t->columns, t->rows % 2}};
            n.branch.gradient = activations(t);
        }
        DO(t, layer_norm_forward, y, x, &n);
        DO(t, layer_norm_backward, gradient, (GradientSink){sums, variant == 1},
           (GradientSink){n.shift ? sums + t->columns : NULL, true}, x, &n);
        keep_activations(t, y);
        keep_activations(t, n.accumulator ? n.accumulator : gradient);
        op_check_keep(t, sums, 3 * t->columns);
        if (n.branch.gradient)
            keep_activations(t, n.branch.gradient);
    }
}

static void check_batch_norm(OpCheck *t)
{
    float *x = normal(t, t->count), *y = normal(t, t->count), *gradient = normal(t, t->count);
    float *vectors = normal(t, 4 * t->columns), *sums = normal(t, 2 * t->columns),
          *running = op_check_draw(t, 2 * t->columns, DRAW_POSITIVE, 0);
    Normalization n = {t->rows,
                       t->columns,
                       1e-2F,
                       vectors,
                       vectors + t->columns,
                       vectors + 2 * t->columns,
                       .inverse_deviation = vectors + 3 * t->columns};
    for (int training = 0; training < 2; training++) {
        DO(t, batch_norm_forward, y, x, &n,
           &(RunningStatistics){running, running + t->columns, 0.1F, !training});
        op_check_keep(t, y, t->count);
    }
    DO(t, batch_norm_backward, gradient, (GradientSink){sums, false},
       (GradientSink){sums + t->columns, true}, x, &n);
    op_check_keep(t, gradient, t->count);
    op_check_keep(t, sums, 2 * t->columns);
    op_check_keep(t, running, 2 * t->columns);
}

static void check_lookup(OpCheck *t)
{
    size_t rows = MIN(t->rows, TALLEST_LOOKUP),
           dense_columns = t->coarse        ? 0
                           : t->columns % 8 ? 3
                                            : 8,
           count = rows * (dense_columns + FIELDS * t->columns),
           entries = t->columns * FIELDS * IDS;
    Lookup lookup = {
        rows,     dense_columns, FIELDS, t->columns, op_check_draw(t, rows * FIELDS, DRAW_IDS, IDS),
        FLOAT_32, t->dtype};
    void *y = op_check_draw_activations(t, count), *gradient = op_check_draw_activations(t, count);
    float *dense = normal(t, rows * dense_columns + 1), *table = normal(t, entries);
    DO(t, lookup_forward, y, dense, table, &lookup);
    DO(t, lookup_backward, table, gradient, &lookup);
    op_check_keep_activations(t, y, count);
    op_check_keep(t, table, entries);
    lookup.table_dtype = FLOAT_BF16 + t->rows % 2;
    DO(t, lookup_forward, y, dense, halves(t, entries, lookup.table_dtype), &lookup);
    op_check_keep_activations(t, y, count);
}

static void check_rows(OpCheck *t)
{
    float *table = normal(t, 2 * t->count), *values = normal(t, t->count),
          *scales = normal(t, t->rows);
    int32_t *ids = (int32_t *)normal(t, t->rows), *host = calloc(t->rows + 1, sizeof *host);
    t->results.failed |= !host;
    for (size_t i = 0; host && i < t->rows; i++)
        host[i] = (int32_t)random_permuted(1, i, 2 * t->rows);
    DO(t, upload, ids, host, t->rows * sizeof *host);
    free(host);
    DO(t, put_rows, table,
       &(RowWrite){t->rows, t->columns, ids, values, normal(t, t->count), scales});
    DO(t, put_rows, table, &(RowWrite){t->rows / 2, t->columns, .ids = ids});
    op_check_keep(t, table, 2 * t->count);
    for (size_t adds = 0; adds < 2; adds++)
        DO(t, copy_columns, table + adds * t->columns, values,
           &(ColumnCopy){t->rows, (t->columns + 1) / 2, 2 * t->columns, t->columns, adds});
    op_check_keep(t, table, 2 * t->count);
}

static void check_interactions(OpCheck *t)
{
    for (int variant = 0; variant < 2; variant++) {
        Pairs p = {MIN(t->rows, TALLEST_LOOKUP), 3, t->rows == 3 ? 67 : 5, MIN(t->columns, 300),
                   variant};
        size_t inputs = p.rows * pairs_inputs(&p), outputs = p.rows * pairs_outputs(&p);
        float *x = normal(t, inputs), *y = normal(t, outputs), *dx = normal(t, inputs),
              *dy = normal(t, outputs);
        DO(t, pairs_forward, y, x, &p);
        DO(t, pairs_backward, dx, dy, x, &p);
        op_check_keep(t, y, outputs);
        op_check_keep(t, dx, inputs);

        float *in = normal(t, 3 * t->count), *out = normal(t, 3 * t->count);
        Cross c = {t->rows, t->columns, in + t->count, in + 2 * t->count, variant ? in : NULL};
        DO(t, cross_forward, out, in, &c);
        DO(t, cross_backward, out + t->count, t->rows % 3 ? out + 2 * t->count : NULL, in, &c);
        op_check_keep(t, out, 3 * t->count);
    }
}

/* One sequence, whose queries, keys and values are the thirds of a matrix with a bias. */
static void check_biased_attention(OpCheck *t)
{
    enum { WIDEST = 32 };
    size_t rows = MIN(t->rows, LONGEST_SEQUENCE), heads = 2, width = MIN(t->columns, WIDEST),
           columns = heads * width;
    void *span = normal(t, 4), *all = op_check_draw_activations(t, 3 * rows * columns),
         *of_all = op_check_draw_activations(t, 3 * rows * columns),
         *y = op_check_draw_activations(t, rows * columns);
    DO(t, upload, span, &(AttentionSpan){0, (int32_t)rows, 0, (int32_t)rows},
       sizeof(AttentionSpan));
    AttentionGradients g = {op_check_draw_activations(t, rows * columns), of_all,
                            float_at(of_all, columns, t->dtype),
                            float_at(of_all, 2 * columns, t->dtype)};
    Attention a = {1,
                   heads,
                   width,
                   rows,
                   rows,
                   span,
                   all,
                   float_at(all, columns, t->dtype),
                   float_at(all, 2 * columns, t->dtype),
                   .statistics = normal(t, rows * heads * 2),
                   .query_stride = 3 * columns,
                   .key_stride = 3 * columns,
                   .dtype = t->dtype,
                   .key_rows = rows};
    /* It is small, since what all keys share magnifies the rounding of y in the backward pass. */
    float bias[3 * 2 * WIDEST], *on_device = normal(t, 3 * columns);
    for (size_t i = 0; i < 3 * columns; i++)
        bias[i] = (float)(i % 5) / 8 - 0.25F;
    DO(t, upload, on_device, bias, 3 * columns * sizeof *bias);
    a.bias = on_device;
    DO(t, attention_forward, y, &a);
    DO(t, attention_backward, &g, y, &a);
    op_check_keep_activations(t, y, rows * columns);
    op_check_keep_activations(t, of_all, 3 * rows * columns);
}

/*
 * Three sequences: one with fewer keys than queries, one with as many of each, and one with a
 * single query. Rows of padding follow. The keys and values are the two halves of one matrix.
 */
static void check_attention(OpCheck *t)
{
    int32_t length = (int32_t)MIN(t->rows, LONGEST_SEQUENCE), fewer = length / 2 + 1;
    const AttentionSpan spans[] = {{0, length, 0, fewer},
                                   {length, fewer, fewer, fewer},
                                   {length + fewer, 1, 2 * fewer, length}};
    size_t heads = 2,
           width = t->columns <= 128 ? t->columns
                   : t->columns % 8  ? 160
                                     : 128,
           padding = t->rows % 3, rows = (size_t)length + (size_t)fewer + 1 + padding,
           key_rows = rows + (size_t)fewer - 1 + padding;
    void *on_device = normal(t, 4 * COUNT_OF(spans));
    DO(t, upload, on_device, spans, sizeof spans);
    for (int causal = 0; causal < 2; causal++) {
        size_t key_columns = causal ? width : heads * width, of_queries = rows * heads * width,
               of_keys = key_rows * 2 * key_columns;
        void *queries = op_check_draw_activations(t, of_queries),
             *keys = op_check_draw_activations(t, of_keys),
             *y = op_check_draw_activations(t, of_queries);
        AttentionGradients g = {.of_y = op_check_draw_activations(t, of_queries)};
        g.of_queries = op_check_draw_activations(t, of_queries);
        g.of_keys = op_check_draw_activations(t, of_keys);
        g.of_values = float_at(g.of_keys, key_columns, t->dtype);
        Attention a = {
            .sequences = COUNT_OF(spans),
            .heads = heads,
            .width = width,
            .query_rows = rows,
            .longest = (size_t)length,
            .spans = on_device,
            .queries = queries,
            .keys = keys,
            .values = float_at(keys, key_columns, t->dtype),
            .causal = causal,
            .dropout = {causal ? 0 : 0.3F, 5, 11},
            .statistics = normal(t, rows * heads * 2),
            .group = causal ? heads : 0,
            .window = causal && t->rows % 2 ? 20 : 0,
            .key_stride = 2 * key_columns,
            .key_rows = key_rows,
            .padding_queries = padding,
            .padding_keys = 2 * padding,
            .dtype = t->dtype,
        };
        DO(t, attention_forward, y, &a);
        DO(t, attention_backward, &g, y, &a);
        op_check_keep_activations(t, y, of_queries);
        op_check_keep_activations(t, g.of_queries, of_queries);
        op_check_keep_activations(t, g.of_keys, of_keys);
    }
    check_biased_attention(t);
}

/* With two inputs, and then with the halves of one. */
static void check_gates(OpCheck *t)
{
    for (size_t parts = 1; parts <= 2; parts++) {
        size_t count = parts * t->count;
        void *gate = op_check_draw_activations(t, count),
             *of_gate = op_check_draw_activations(t, count), *y = activations(t),
             *of_y = activations(t);
        Gating g = {t->rows,
                    t->columns,
                    parts * t->columns,
                    gate,
                    parts == 2 ? float_at(gate, t->columns, t->dtype) : activations(t),
                    t->dtype};
        DO(t, gate_forward, y, &g);
        DO(t, gate_backward, of_gate, parts == 2 ? float_at(of_gate, t->columns, t->dtype) : of_y,
           of_y, &g);
        keep_activations(t, y);
        op_check_keep_activations(t, of_gate, count);
        keep_activations(t, of_y);
    }
}

/* Three heads, and in the backward pass two of the three. */
static void check_rotation(OpCheck *t)
{
    float *cos_sin = normal(t, 2 * t->count);
    for (size_t backward = 0; backward < 2; backward++) {
        void *x = op_check_draw_activations(t, 6 * t->count);
        DO(t, rotate, x,
           &(Rotation){t->rows, 3 - backward, 2 * t->columns, cos_sin, backward, t->dtype,
                       6 * t->columns});
        op_check_keep_activations(t, x, 6 * t->count);
    }
}

/* The weights' gradients get inputs of their own, so that they are not rounded twice. */
static void check_adapters_backward(OpCheck *t, const Adapters *a, const void *x, bool adds)
{
    void *dy = op_check_draw_activations(t, a->rows * a->outputs),
         *dx = op_check_draw_activations(t, a->rows * a->inputs),
         *thin = op_check_draw_activations(t, a->rows * a->rank);
    Range last = a->parts[a->count - 1].columns;
    WeightGradients weights = {{{normal(t, last.count * a->rank),
                                 float_at(dy, last.offset, t->dtype),
                                 thin,
                                 {last.count, a->rank, a->rows, true, false, adds, t->dtype,
                                  a->scale, t->dtype, FLOAT_32, .a_stride = a->outputs}}},
                               2};
    weights.items[1] = (WeightGradient){normal(t, a->rank * a->inputs),
                                        thin,
                                        x,
                                        {a->rank, a->inputs, a->rows, true, false, !adds, t->dtype,
                                         1, t->dtype, .c_dtype = FLOAT_32}};
    DO(t, adapters_backward, (GradientSink){dx, adds}, dy, a, &weights);
    op_check_keep_activations(t, dx, a->rows * a->inputs);
    op_check_keep_activations(t, a->parts[0].low_rank, a->rows * a->rank);
    for (size_t i = 0; i < weights.count; i++)
        op_check_keep(t, weights.items[i].gradient,
                      weights.items[i].matmul.m * weights.items[i].matmul.n);
}

/* One layer with a residual; then three with a bias, of which the second has no adapter. */
static void check_adapters(OpCheck *t)
{
    enum { TALLEST = 300, NARROW = 8 };
    size_t rows = MIN(t->rows, TALLEST);
    void *x = op_check_draw_activations(t, rows * t->columns);
    for (size_t count = 1; count <= MOST_ADAPTERS; count += 2) {
        Adapters a = {rows,           t->columns,     .rank = count > 1 ? 8 : t->rows % 2 ? 16 : 40,
                      .count = count, .scale = 0.25F, .dtype = t->dtype};
        for (size_t i = 0; i < count; i++) {
            AdapterPart *part = &a.parts[i];
            part->columns = (Range){a.outputs, i ? i * NARROW : t->columns};
            a.outputs += part->columns.count;
            if (i == 1)
                continue;
            part->down = op_check_draw_activations(t, a.rank * a.inputs);
            part->up = op_check_draw_activations(t, part->columns.count * a.rank);
            part->low_rank = op_check_draw_activations(t, rows * a.rank);
        }
        a.bias = count > 1 ? normal(t, a.outputs) : NULL;
        a.residual = count > 1 ? NULL : op_check_draw_activations(t, rows * a.outputs);
        void *y = op_check_draw_activations(t, rows * a.outputs);
        DO(t, adapters_forward, y, x, &a);
        op_check_keep_activations(t, y, rows * a.outputs);
        op_check_keep_activations(t, a.parts[count - 1].low_rank, rows * a.rank);
        check_adapters_backward(t, &a, x, count > 1);
    }
}

static void check_losses(OpCheck *t)
{
    float *outputs = normal(t, t->count), *losses = normal(t, t->rows),
          *gradient = normal(t, t->count);
    float *weights = op_check_draw(t, t->columns + 1, DRAW_POSITIVE, 0);
    for (int variant = 0; !t->coarse && variant <= LOSS_L1 + 2; variant++) {
        LossKind kind = variant % (LOSS_L1 + 1);
        bool plain = variant <= LOSS_L1;
        float *targets = op_check_draw(t, t->count, kind >= LOSS_MSE ? DRAW_NORMAL : DRAW_BELOW,
                                       kind == LOSS_CROSS_ENTROPY ? t->columns : 2);
        DO(t, loss, losses, kind == LOSS_MSE && t->rows % 3 == 0 ? NULL : gradient, outputs,
           targets,
           &(Loss){kind, t->rows, t->columns, 3, plain ? 0 : 0.1F, plain ? NULL : weights, NULL,
                   FLOAT_32, 0, 0});
        op_check_keep(t, losses, t->rows);
        op_check_keep(t, gradient, t->count);
    }
    float *nll_and_hits = normal(t, 2 * t->rows);
    void *grads = t->coarse ? activations(t) : outputs;
    DO(t, loss, losses, grads, outputs, op_check_draw(t, t->rows, DRAW_BELOW, t->columns),
       &(Loss){LOSS_CROSS_ENTROPY, t->rows, t->columns, 3, 0.1F, NULL, nll_and_hits, t->dtype, 0,
               0});
    op_check_keep(t, losses, t->rows);
    keep_activations(t, grads);
    op_check_keep(t, nll_and_hits, 2 * t->rows);
    size_t rows = t->rows - t->rows / 4, columns = t->columns - MIN(t->columns / 2, 3);
    grads = activations(t);
    DO(t, loss, losses, grads, normal(t, t->count), op_check_draw(t, rows, DRAW_BELOW, columns),
       &(Loss){LOSS_CROSS_ENTROPY, rows, columns, 3, 0.1F, NULL, NULL, t->dtype, t->rows - rows,
               t->columns - columns});
    op_check_keep(t, losses, t->rows);
    keep_activations(t, grads);
}

static void check_top_k(OpCheck *t)
{
    TopK l = {t->rows, t->columns, MIN(t->columns, 5)};
    float *entries = normal(t, 2 * l.rows * l.count);
    for (int ties = 0; ties < 2; ties++) {
        DO(t, top_k, (TopKEntry *)entries,
           op_check_draw(t, t->count, ties ? DRAW_BELOW : DRAW_NORMAL, 3), &l);
        op_check_keep(t, entries, 2 * l.rows * l.count);
    }
}

static void check_norms_of_ranges(OpCheck *t)
{
    const Range ranges[] = {{0, t->count}, {1, 0}, {t->count / 3, t->count / 2}, {t->count - 1, 1}};
    double sums[COUNT_OF(ranges)] = {0};
    float *values = normal(t, t->count);
    DO(t, sum_squares, sums, values, ranges, COUNT_OF(ranges));
    t->backend->ops->wait(t->backend);
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        op_check_keep_number(t, sums[i]);
}

static void check_histogram(OpCheck *t)
{
    Histogram histogram = {0};
    float *values = normal(t, t->count);
    DO(t, upload, values, (float[]){NAN, 0, -INFINITY}, MIN(3, t->count) * sizeof(float));
    DO(t, histogram, &histogram, values, t->count);
    const double statistics[] = {histogram.min, histogram.max, histogram.sum, histogram.sum_squares,
                                 (double)histogram.nonfinite};
    for (size_t i = 0; i < COUNT_OF(statistics); i++)
        op_check_keep_number(t, statistics[i]);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        op_check_keep_number(t, (double)histogram.counts[i]);
}

static void check_optimizers(OpCheck *t)
{
    size_t half = t->count / 2;
    bool writes_bf16 = t->dtype == FLOAT_BF16;
    const Segment segments[] = {{{0, half}, 0.1F, 0.5F, 0.2F, 1, writes_bf16},
                                {.lr = 0},
                                {{half, t->count - half - (half > 0)}, 0.3F, 1, 0, 0.9F, false}};
    for (int variant = 0; variant <= UPDATE_RMSPROP + 1; variant++) {
        float *weights = normal(t, t->count), *moments[2];
        for (size_t i = 0; i < 2; i++)
            moments[i] = op_check_draw(t, t->count, DRAW_POSITIVE, 0);
        void *working = activations(t);
        Update update = {
            .rule = variant % (UPDATE_RMSPROP + 1),
            .weights = weights,
            .moments = {moments[0], moments[1]},
            .gradients = normal(t, t->count),
            .beta1 = 0.9F,
            .beta2 = 0.8F,
            .one_minus_beta1 = 0.1F,
            .one_minus_beta2 = 0.2F,
            .eps = 0.05F,
            .of_moment = 1.5F,
            .of_gradient = 0.4F,
            .of_root = 1.2F,
            .nesterov = variant > UPDATE_RMSPROP,
            .working = writes_bf16 ? working : NULL,
        };
        UpdateSize update_sizes[COUNT_OF(segments)] = {{0}};
        DO(t, update, variant % 2 ? update_sizes : NULL, &update, segments, COUNT_OF(segments));
        op_check_keep(t, weights, t->count);
        for (size_t i = 0; i < 2; i++)
            op_check_keep(t, moments[i], t->count);
        if (t->coarse && !writes_bf16)
            DO(t, copy, working, weights, half * sizeof *weights);
        keep_activations(t, working);
        for (size_t i = 0; i < 2 * COUNT_OF(update_sizes); i++)
            op_check_keep_number(t,
                                 i % 2 ? update_sizes[i / 2].change : update_sizes[i / 2].weight);
    }
}

const CheckedOperation checked_operations[] = {
    {"matmul", check_matmuls, FAST_ARITHMETIC, .bf16_tolerance = ROUNDED_ONCE},
    {"layer matmul", check_layer_matmuls, FAST_ARITHMETIC, ROUNDED_ONCE, .has_own_size = true},
    {"arithmetic", check_arithmetic, FAST_ARITHMETIC, .bf16_tolerance = ROUNDED_ONCE},
    {"activations", check_pointwise, FAST_POINTWISE, .bf16_tolerance = ROUNDED_ONCE},
    {"layer norm", check_layer_norm, FAST_LAYER_NORM, .bf16_tolerance = ROUNDED_ONCE},
    {"batch norm", check_batch_norm, FAST_BATCH_NORM, .bf16_tolerance = 0},
    {"embeddings", check_lookup, FAST_LOOKUP, .bf16_tolerance = ROUNDED_ONCE},
    {"losses", check_losses, FAST_LOSS, .bf16_tolerance = ROUNDED_ONCE},
    {"norms", check_norms_of_ranges, FAST_FLAT, .bf16_tolerance = 0},
    {"histograms", check_histogram, FAST_FLAT, .bf16_tolerance = 0},
    {"optimizers", check_optimizers, FAST_FLAT, .bf16_tolerance = ROUNDED_ONCE},
    {"attention", check_attention, FAST_ATTENTION, .bf16_tolerance = ROUNDED_THROUGHOUT},
    {"table rows", check_rows, FAST_LOOKUP, .bf16_tolerance = 0},
    {"interactions", check_interactions, FAST_ARITHMETIC, .bf16_tolerance = 0},
    {"top_k", check_top_k, FAST_LOSS, .bf16_tolerance = 0},
    {"gates", check_gates, FAST_POINTWISE, .bf16_tolerance = ROUNDED_ONCE},
    {"rotation", check_rotation, FAST_POINTWISE, .bf16_tolerance = ROUNDED_ONCE},
    {"adapters", check_adapters, FAST_ADAPTERS, .bf16_tolerance = ROUNDED_TWICE},
    {"replays", check_replays, FAST_REPLAY, .bf16_tolerance = 0},
};

const size_t comparison_count = COUNT_OF(checked_operations);
