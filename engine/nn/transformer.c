#include "engine/nn/transformer.h"

/* Up to this length, attention costs little beside a block's matmuls. */
enum { LONGEST_MADE_AGAIN = 128 };

Sequences sequences_upload(Tape *tape, const AttentionSpan *spans, size_t count, bool causal)
{
    Sequences sequences = {spans ? tape_upload(tape, spans, count * sizeof *spans) : NULL, count,
                           .causal = causal};
    for (size_t i = 0; spans && i < count; i++) {
        sequences.longest = MAX(sequences.longest, (size_t)MAX(spans[i].queries, spans[i].keys));
        sequences.queries += (size_t)spans[i].queries;
        sequences.keys += (size_t)spans[i].keys;
    }
    return sequences;
}

/* The queries, keys and values are each a range of columns of `inputs`, starting at `firsts`. */
typedef struct AttentionStep {
    TapeStep step;
    Tensor *inputs[3];
    size_t firsts[3];
    Attention attention;
} AttentionStep;

static void attention_backward(Tape *tape, const TapeStep *step)
{
    const AttentionStep *s = (const AttentionStep *)step;
    void *wholes[3] = {0}, *parts[3];
    if (!tape_data(tape, step->output))
        return;
    for (size_t i = 0; i < 3; i++) {
        if (!(wholes[i] =
                  i && s->firsts[i] ? wholes[i - 1] : tape_bytes(tape, tensor_bytes(s->inputs[i]))))
            return;
        parts[i] = float_at(wholes[i], s->firsts[i], s->attention.dtype);
    }
    tape->backend->ops->attention_backward(
        tape->backend, &(AttentionGradients){step->output->gradient, parts[0], parts[1], parts[2]},
        step->output->data, &s->attention);
    for (size_t i = 0; i < 3; i++)
        if (!s->firsts[i])
            tape_add_gradient(tape, s->inputs[i], wholes[i]);
}

static void attend_again(Backend *backend, const TapeStep *step, void *y)
{
    Attention attention = ((const AttentionStep *)step)->attention;
    attention.bias = NULL; /* only the CPU comes here, and it has added the bias in place */
    backend->ops->attention_forward(backend, y, &attention);
}

/* `bias` is as in Attention. */
static Tensor *attention_with_bias(Tape *tape, Tensor *q, Tensor *k, Tensor *v, const float *bias,
                                   const Sequences *sequences, size_t heads, double dropout)
{
    if (!q || !k || !v)
        return NULL;
    size_t group = MAX(sequences->group, 1);
    size_t columns = q == k ? q->columns / (group + 2) * group : q->columns,
           keys_at = q == k ? columns : 0,
           values_at = k == v ? keys_at + (k->columns - keys_at) / 2 : 0;
    Tensor *keys = cast_forward(tape, k, q->dtype),
           *values = k == v ? keys : cast_forward(tape, v, q->dtype);
    float *statistics = tape_floats(tape, 2 * q->rows * heads);
    Tensor *y = tape_tensor_like(tape, q, columns);
    if (!y || !keys || !values)
        return NULL;
    Attention attention = {
        .sequences = sequences->count,
        .heads = heads,
        .width = columns / heads,
        .query_rows = q->rows,
        .longest = sequences->longest,
        .spans = sequences->spans,
        .queries = q->data,
        .keys = float_at(keys->data, keys_at, y->dtype),
        .values = float_at(values->data, values_at, y->dtype),
        .causal = sequences->causal,
        .dropout = tape_dropout(tape, dropout,
                                &(Tensor){.columns = heads, .first_row = tape->pass.first_row}),
        .statistics = statistics,
        .group = sequences->group,
        .window = sequences->window,
        .query_stride = q->columns,
        .key_stride = k->columns,
        .dtype = y->dtype,
        .bias = bias,
        .key_rows = k->rows,
        .padding_queries = tape->pass.training ? q->rows - sequences->queries : 0,
        .padding_keys = tape->pass.training ? k->rows - sequences->keys : 0,
    };
    tape->backend->ops->attention_forward(tape->backend, y->data, &attention);
    AttentionStep step = {{attention_backward, .output = y, .remake = attend_again},
                          {q, keys, values},
                          {0, keys_at, values_at},
                          attention};
    return tape_record(tape, &step.step, sizeof step,
                       q->wants_gradient || k->wants_gradient || v->wants_gradient);
}

Tensor *attention_forward(Tape *tape, Tensor *q, Tensor *k, Tensor *v, const Sequences *sequences,
                          size_t heads, double dropout)
{
    return attention_with_bias(tape, q, k, v, NULL, sequences, heads, dropout);
}

typedef struct InPlaceStep {
    TapeStep step;
    Tensor *x;
    Rotation rotation; /* has no rows if the step is only a reshape */
} InPlaceStep;

static void in_place_backward(Tape *tape, const TapeStep *step)
{
    const InPlaceStep *s = (const InPlaceStep *)step;
    if (s->rotation.rows)
        tape->backend->ops->rotate(tape->backend, step->output->gradient, &s->rotation);
    tape_add_gradient(tape, s->x, step->output->gradient);
}

Tensor *rotate_forward(Tape *tape, Tensor *x, size_t heads, const Tensor *cos_sin)
{
    Tensor *y = cos_sin ? tape_alias(tape, x) : NULL;
    if (!y)
        return NULL;
    InPlaceStep step = {
        {in_place_backward, .output = y},
        x,
        {x->rows, heads, cos_sin->columns, cos_sin->data, false, x->dtype, x->columns}};
    tape->backend->ops->rotate(tape->backend, y->data, &step.rotation);
    step.rotation.backward = true;
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

Tensor *reshape_forward(Tape *tape, Tensor *x, size_t columns)
{
    Tensor *y = tape_alias(tape, x);
    if (!y)
        return NULL;
    y->rows = tensor_count(x) / columns;
    y->first_row = x->first_row * x->columns / columns;
    y->columns = columns;
    InPlaceStep step = {{in_place_backward, .output = y}, .x = x};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

typedef struct ColumnsStep {
    TapeStep step;
    Tensor *x;
    size_t first;
} ColumnsStep;

static void columns_backward(Tape *tape, const TapeStep *step)
{
    const ColumnsStep *s = (const ColumnsStep *)step;
    const Tensor *y = step->output;
    float *dx = tape_accumulator(tape, s->x);
    if (dx)
        tape->backend->ops->copy_columns(
            tape->backend, dx + s->first, y->gradient,
            &(ColumnCopy){y->rows, y->columns, s->x->columns, y->columns, true});
}

Tensor *columns_forward(Tape *tape, Tensor *x, Range columns)
{
    x = cast_forward(tape, x, FLOAT_32);
    Tensor *y = tape_tensor_like(tape, x, columns.count);
    if (!y)
        return NULL;
    tape->backend->ops->copy_columns(
        tape->backend, y->data, (const float *)x->data + columns.offset,
        &(ColumnCopy){y->rows, y->columns, y->columns, x->columns, false});
    ColumnsStep step = {{columns_backward, .output = y}, x, columns.offset};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

void attention_declare_inputs(AttentionBlock *block, Parameters *parameters, const Label names[3],
                              size_t width, Initializer weights)
{
    Linear *linears[] = {&block->query, &block->key, &block->value};
    for (size_t i = 0; i < 3; i++)
        *linears[i] = linear_declare_unbiased(parameters, names[i].text, width, width, weights);
    for (size_t i = 0; i < 3; i++)
        linears[i]->bias =
            parameters_declare(parameters, text_label("%s.bias", names[i].text).text, ROLE_VECTOR,
                               1, width, (Initializer){INIT_CONSTANT, 0});
}

KeysValues keys_values_forward(Tape *tape, const AttentionBlock *block, Tensor *x)
{
    const Linear *const linears[] = {&block->key, &block->value};
    if (tape->pass.training && linears_are_adjacent(linears, 2)) {
        Tensor *both = linears_forward(tape, linears, 2, x, true);
        return (KeysValues){both, both};
    }
    Tensor *keys = linear_forward(tape, &block->key, x, ACTIVATION_NONE, 0);
    return (KeysValues){keys, linear_forward(tape, &block->value, x, ACTIVATION_NONE, 0)};
}

Tensor *block_input(Tape *tape, const BlockStyle *style, const Norm *norm, Tensor *x)
{
    return style->norm_first ? norm_forward(tape, norm, x) : x;
}

/* x + dropout(linear(found)), followed by the norm in a post-norm block. */
static Tensor *block_output(Tape *tape, const BlockStyle *style, const Norm *norm, Tensor *x,
                            const Linear *linear, Tensor *found, double dropout)
{
    return style->norm_first
               ? add_forward(tape, x, linear_forward(tape, linear, found, ACTIVATION_NONE, dropout))
               : residual_norm_forward(tape, norm, x, linear, found, dropout);
}

/* Queries, keys and values that are one tensor are still without their biases. */
static Tensor *attend(Tape *tape, const BlockStyle *style, const AttentionBlock *block, Tensor *x,
                      Tensor *queries, KeysValues kv, const Sequences *sequences)
{
    const float *bias = queries == kv.keys ? block->query.bias->tensor.data : NULL;
    Tensor *mixed = attention_with_bias(tape, queries, kv.keys, kv.values, bias, sequences,
                                        style->heads, style->attention_dropout);
    Tensor *y = block_output(tape, style, &block->norm, x, &block->output, mixed,
                             style->attention_output_dropout);
    if (sequences->longest <= LONGEST_MADE_AGAIN)
        tape_discard(tape, mixed);
    return y;
}

Tensor *block_attend(Tape *tape, const BlockStyle *style, const AttentionBlock *block, Tensor *x,
                     Tensor *input, KeysValues kv, const Sequences *sequences)
{
    return attend(tape, style, block, x,
                  linear_forward(tape, &block->query, input, ACTIVATION_NONE, 0), kv, sequences);
}

Tensor *block_attend_to(Tape *tape, const BlockStyle *style, const AttentionBlock *block, Tensor *x,
                        KeysValues kv, const Sequences *sequences)
{
    return block_attend(tape, style, block, x, block_input(tape, style, &block->norm, x), kv,
                        sequences);
}

Tensor *block_attend_self(Tape *tape, const BlockStyle *style, const AttentionBlock *block,
                          Tensor *x, const Sequences *sequences)
{
    Tensor *input = block_input(tape, style, &block->norm, x);
    const Linear *const linears[] = {&block->query, &block->key, &block->value};
    if (!tape->pass.training || !linears_are_adjacent(linears, 3))
        return block_attend(tape, style, block, x, input, keys_values_forward(tape, block, input),
                            sequences);
    Tensor *all = linears_forward(tape, linears, 3, input, false);
    return attend(tape, style, block, x, all, (KeysValues){all, all}, sequences);
}

Tensor *block_feed_forward(Tape *tape, const BlockStyle *style, const FeedForward *block, Tensor *x)
{
    Tensor *wide = linear_forward(tape, &block->expand, block_input(tape, style, &block->norm, x),
                                  style->activation, style->activation_dropout);
    Tensor *y = block_output(tape, style, &block->norm, x, &block->project, wide,
                             style->feed_forward_output_dropout);
    tape_discard(tape, wide);
    return y;
}
