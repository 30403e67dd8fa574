/* A trial for each operation. */
#include <stdlib.h>

#include "engine/backend/comparison.h"
#include "engine/backend/trial.h"
#include "engine/base/random.h"

enum { DEPTH = 37, IDS = 7, TALLEST_LOOKUP = 1025, LONGEST_SEQUENCE = 70, WIDEST_HEAD = 160 };

static float *normal(Trial *t, size_t count)
{
    return trial_draw(t, count, DRAW_NORMAL, 0);
}

static float *halves(Trial *t, size_t count, FloatForm form)
{
    float *device = normal(t, count);
    uint16_t *host = calloc(count, sizeof *host);
    t->results.failed |= !host;
    for (size_t i = 0; host && i < count; i++)
        host[i] = half_round((float)random_normal(form, i), form);
    DO(t, upload, device, host, count * sizeof *host);
    free(host);
    return device;
}

static void try_matmuls(Trial *t)
{
    float *a = normal(t, t->rows * DEPTH), *b = normal(t, DEPTH * t->columns),
          *c = normal(t, t->count);
    for (int form = 0; form < 8; form++) {
        DO(t, matmul, c, a, b,
           &(Matmul){t->rows, t->columns, DEPTH, form & 1, form & 2, .accumulate = form & 4});
        trial_keep(t, c, t->count);
    }
    for (FloatForm form = FLOAT_BF16; form <= FLOAT_F16; form++) {
        DO(t, matmul, c, a, halves(t, DEPTH * t->columns, form),
           &(Matmul){t->rows, t->columns, DEPTH, false, form == FLOAT_BF16, true, form, 0.7F});
        trial_keep(t, c, t->count);
    }
}

static void try_arithmetic(Trial *t)
{
    float *x = normal(t, t->count), *y = normal(t, t->count), *z = normal(t, t->count);
    DO(t, add, z, x, y, t->count);
    DO(t, add_scaled, z, x, 0.3F, t->count);
    DO(t, multiply, z, y, t->count);
    DO(t, copy, x, z, t->count * sizeof *x);
    DO(t, zero, y, t->count / 2 * sizeof *y);
    trial_keep(t, x, t->count);
    trial_keep(t, y, t->count);
}

static void try_pointwise(Trial *t)
{
    for (Activation kind = ACTIVATION_NONE; kind <= ACTIVATION_GELU_TANH; kind++) {
        Pointwise p = {t->rows, t->columns, kind, {kind == ACTIVATION_TANH ? 0 : 0.3F, 5, 11}};
        float *x = normal(t, t->count),
              *y = activation_works_in_place(kind) ? x : normal(t, t->count);
        float *bias = kind == ACTIVATION_TANH ? NULL : normal(t, t->columns),
              *gradient = normal(t, t->count);
        DO(t, pointwise_forward, y, x, bias, &p);
        DO(t, pointwise_backward, gradient, (GradientSink){bias, kind == ACTIVATION_RELU}, x, &p);
        trial_keep(t, y, t->count);
        trial_keep(t, gradient, t->count);
        if (bias)
            trial_keep(t, bias, t->columns);
    }
}

static void try_norm(Trial *t, bool batch)
{
    size_t kept = batch ? t->columns : t->rows;
    float *x = normal(t, t->count), *y = normal(t, t->count), *gradient = normal(t, t->count);
    float *gain = normal(t, t->columns), *shift = normal(t, t->columns),
          *sums = normal(t, 2 * t->columns);
    float *statistics = normal(t, 2 * kept),
          *running = trial_draw(t, 2 * t->columns, DRAW_POSITIVE, 0);
    Normalization n = {t->rows, t->columns, 1e-2F, gain, shift, statistics, statistics + kept};
    GradientSink sinks[] = {{sums, false}, {sums + t->columns, true}};
    if (batch) {
        DO(t, batch_norm_forward, y, x, &n,
           &(RunningStatistics){running, running + t->columns, 0, true});
        trial_keep(t, y, t->count);
        DO(t, batch_norm_forward, y, x, &n,
           &(RunningStatistics){running, running + t->columns, 0.1F, false});
        DO(t, batch_norm_backward, gradient, sinks[0], sinks[1], x, &n);
    } else {
        DO(t, layer_norm_forward, y, x, &n);
        DO(t, layer_norm_backward, gradient, sinks[0], sinks[1], x, &n);
        trial_keep(t, y, t->count);
        n.shift = NULL;
        DO(t, layer_norm_forward, y, x, &n);
        DO(t, layer_norm_backward, gradient, sinks[1], (GradientSink){0}, x, &n);
    }
    trial_keep(t, y, t->count);
    trial_keep(t, gradient, t->count);
    trial_keep(t, sums, 2 * t->columns);
    trial_keep(t, running, 2 * t->columns);
}

static void try_layer_norm(Trial *t)
{
    try_norm(t, false);
}

static void try_batch_norm(Trial *t)
{
    try_norm(t, true);
}

static void try_lookup(Trial *t)
{
    size_t rows = MIN(t->rows, TALLEST_LOOKUP), count = rows * (3 + FIELDS * t->columns),
           entries = t->columns * FIELDS * IDS;
    Lookup lookup = {rows,    3, FIELDS, t->columns, trial_draw(t, rows * FIELDS, DRAW_IDS, IDS),
                     FLOAT_32};
    float *y = normal(t, count), *dense = normal(t, rows * 3), *table = normal(t, entries),
          *gradient = normal(t, count);
    DO(t, lookup_forward, y, dense, table, &lookup);
    DO(t, lookup_backward, table, gradient, &lookup);
    trial_keep(t, y, count);
    trial_keep(t, table, entries);
    lookup.form = FLOAT_BF16 + t->rows % 2;
    DO(t, lookup_forward, y, dense, halves(t, entries, lookup.form), &lookup);
    trial_keep(t, y, count);
}

static void try_rows(Trial *t)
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
    trial_keep(t, table, 2 * t->count);
    for (int adds = 0; adds < 2; adds++)
        DO(t, copy_columns, table + adds, values,
           &(ColumnCopy){t->rows, (t->columns + 1) / 2, 2 * t->columns, t->columns, adds});
    trial_keep(t, table, 2 * t->count);
}

static void try_interactions(Trial *t)
{
    for (int variant = 0; variant < 2; variant++) {
        Pairs p = {MIN(t->rows, TALLEST_LOOKUP), 3, t->rows == 3 ? 67 : 5, MIN(t->columns, 300),
                   variant};
        size_t inputs = p.rows * pairs_inputs(&p), outputs = p.rows * pairs_outputs(&p);
        float *x = normal(t, inputs), *y = normal(t, outputs), *dx = normal(t, inputs),
              *dy = normal(t, outputs);
        DO(t, pairs_forward, y, x, &p);
        DO(t, pairs_backward, dx, dy, x, &p);
        trial_keep(t, y, outputs);
        trial_keep(t, dx, inputs);

        float *in = normal(t, 3 * t->count), *out = normal(t, 3 * t->count);
        Cross c = {t->rows, t->columns, in + t->count, in + 2 * t->count, variant ? in : NULL};
        DO(t, cross_forward, out, in, &c);
        DO(t, cross_backward, out + t->count, t->rows % 3 ? out + 2 * t->count : NULL, in, &c);
        trial_keep(t, out, 3 * t->count);
    }
}

/* Three sequences: queries among fewer keys, as many of each, and a lone query. */
static void try_attention(Trial *t)
{
    int32_t length = (int32_t)MIN(t->rows, LONGEST_SEQUENCE), fewer = length / 2 + 1;
    const AttentionSpan spans[] = {{0, length, 0, fewer},
                                   {length, fewer, fewer, fewer},
                                   {length + fewer, 1, 2 * fewer, length}};
    size_t heads = 2, width = MIN(t->columns, WIDEST_HEAD),
           rows = (size_t)length + (size_t)fewer + 1;
    size_t of_queries = rows * heads * width, of_keys = (rows + (size_t)fewer - 1) * heads * width;
    void *on_device = normal(t, 4 * COUNT_OF(spans));
    DO(t, upload, on_device, spans, sizeof spans);
    for (int causal = 0; causal < 2; causal++) {
        float *in = normal(t, 2 * (of_queries + of_keys)),
              *out = normal(t, 2 * (of_queries + of_keys));
        Attention a = {COUNT_OF(spans),
                       heads,
                       width,
                       rows,
                       (size_t)length,
                       on_device,
                       in,
                       in + 2 * of_queries,
                       in + 2 * of_queries + of_keys,
                       causal,
                       {causal ? 0 : 0.3F, 5, 11},
                       normal(t, rows * heads * 2),
                       causal ? heads : 0,
                       causal && t->rows % 2 ? 20 : 0};
        DO(t, attention_forward, out, &a);
        DO(t, attention_backward,
           &(AttentionGradients){in + of_queries, out + of_queries, out + 2 * of_queries,
                                 out + 2 * of_queries + of_keys},
           out, &a);
        trial_keep(t, out, 2 * (of_queries + of_keys));
    }
}

static void try_gates(Trial *t)
{
    float *in = normal(t, 2 * t->count), *out = normal(t, 3 * t->count);
    DO(t, gate_forward, out, in, in + t->count, t->count);
    DO(t, gate_backward, out + t->count, out + 2 * t->count, in, in + t->count, t->count);
    trial_keep(t, out, 3 * t->count);
}

static void try_rotation(Trial *t)
{
    float *x = normal(t, 6 * t->count), *turns = normal(t, 2 * t->count);
    for (int backward = 0; backward < 2; backward++) {
        DO(t, rotate, x, &(Rotation){t->rows, 3, 2 * t->columns, turns, backward});
        trial_keep(t, x, 6 * t->count);
    }
}

static void try_losses(Trial *t)
{
    float *outputs = normal(t, t->count), *losses = normal(t, t->rows),
          *gradient = normal(t, t->count);
    float *weights = trial_draw(t, t->columns + 1, DRAW_POSITIVE, 0);
    for (int variant = 0; variant <= LOSS_L1 + 2; variant++) {
        LossKind kind = variant % (LOSS_L1 + 1);
        bool plain = variant <= LOSS_L1;
        float *targets = trial_draw(t, t->count, kind >= LOSS_MSE ? DRAW_NORMAL : DRAW_BELOW,
                                    kind == LOSS_CROSS_ENTROPY ? t->columns : 2);
        DO(t, loss, losses, kind == LOSS_MSE && t->rows % 3 == 0 ? NULL : gradient, outputs,
           targets,
           &(Loss){kind, t->rows, t->columns, 3, plain ? 0 : 0.1F, plain ? NULL : weights, NULL});
        trial_keep(t, losses, t->rows);
        trial_keep(t, gradient, t->count);
    }
    float *nll_and_hits = normal(t, 2 * t->rows);
    DO(t, loss, losses, outputs, outputs, trial_draw(t, t->rows, DRAW_BELOW, t->columns),
       &(Loss){LOSS_CROSS_ENTROPY, t->rows, t->columns, 3, 0.1F, NULL, nll_and_hits});
    trial_keep(t, losses, t->rows);
    trial_keep(t, outputs, t->count);
    trial_keep(t, nll_and_hits, 2 * t->rows);
}

static void try_top_k(Trial *t)
{
    TopK l = {t->rows, t->columns, MIN(t->columns, 5)};
    float *entries = normal(t, 2 * l.rows * l.count);
    for (int ties = 0; ties < 2; ties++) {
        DO(t, top_k, (TopKEntry *)entries,
           trial_draw(t, t->count, ties ? DRAW_BELOW : DRAW_NORMAL, 3), &l);
        trial_keep(t, entries, 2 * l.rows * l.count);
    }
}

static void try_norms_of_ranges(Trial *t)
{
    const Range ranges[] = {{0, t->count}, {1, 0}, {t->count / 3, t->count / 2}, {t->count - 1, 1}};
    double sums[COUNT_OF(ranges)] = {0};
    float *values = normal(t, t->count);
    DO(t, sum_squares, sums, values, ranges, COUNT_OF(ranges));
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        trial_keep_number(t, sums[i]);
}

static void try_histogram(Trial *t)
{
    Histogram histogram = {0};
    float *values = normal(t, t->count);
    DO(t, upload, values, (float[]){NAN, 0, -INFINITY}, MIN(3, t->count) * sizeof(float));
    DO(t, histogram, &histogram, values, t->count);
    const double metrics[] = {histogram.min, histogram.max, histogram.sum, histogram.sum_squares,
                              (double)histogram.nonfinite};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        trial_keep_number(t, metrics[i]);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        trial_keep_number(t, (double)histogram.counts[i]);
}

static void try_optimizers(Trial *t)
{
    size_t half = t->count / 2;
    const Segment segments[] = {{{0, half}, 0.1F, 0.5F, 0.2F, 1},
                                {{0, 0}, 0, 0, 0, 0},
                                {{half, t->count - half - (half > 0)}, 0.3F, 1, 0, 0.9F}};
    for (int variant = 0; variant <= UPDATE_RMSPROP + 1; variant++) {
        float *weights = normal(t, t->count),
              *moments = trial_draw(t, 2 * t->count, DRAW_POSITIVE, 0);
        Update update = {variant % (UPDATE_RMSPROP + 1),
                         weights,
                         {moments, moments + t->count},
                         normal(t, t->count),
                         0.9F,
                         0.8F,
                         0.1F,
                         0.2F,
                         0.05F,
                         1.5F,
                         0.4F,
                         1.2F,
                         variant > UPDATE_RMSPROP};
        UpdateSize update_sizes[COUNT_OF(segments)] = {{0}};
        DO(t, update, variant % 2 ? update_sizes : NULL, &update, segments, COUNT_OF(segments));
        trial_keep(t, weights, t->count);
        trial_keep(t, moments, 2 * t->count);
        for (size_t i = 0; i < 2 * COUNT_OF(update_sizes); i++)
            trial_keep_number(t, i % 2 ? update_sizes[i / 2].change : update_sizes[i / 2].weight);
    }
}

const TriedOperation tried_operations[] = {
    {"matmul", try_matmuls},
    {"arithmetic", try_arithmetic},
    {"activations", try_pointwise},
    {"layer norm", try_layer_norm},
    {"batch norm", try_batch_norm},
    {"embeddings", try_lookup},
    {"losses", try_losses},
    {"norms", try_norms_of_ranges},
    {"histograms", try_histogram},
    {"optimizers", try_optimizers},
    {"attention", try_attention},
    {"table rows", try_rows},
    {"interactions", try_interactions},
    {"top_k", try_top_k},
    {"gates", try_gates},
    {"rotation", try_rotation},
};

const size_t comparison_count = COUNT_OF(tried_operations);
