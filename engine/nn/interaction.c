#include "engine/nn/interaction.h"

typedef struct JoinStep {
    TapeStep step;
    Tensor *parts[2];
} JoinStep;

static void join_backward(Tape *tape, const TapeStep *step)
{
    const float *from = step->output->gradient;
    for (size_t i = 0; i < 2; i++) {
        Tensor *part = ((const JoinStep *)step)->parts[i];
        GradientSink sink = tape_sink(tape, part);
        if (sink.values)
            tape->backend->ops->copy_columns(tape->backend, sink.values, from,
                                             &(ColumnCopy){part->rows, part->columns, part->columns,
                                                           step->output->columns, sink.accumulate});
        from += part->columns;
    }
}

Tensor *join_forward(Tape *tape, Tensor *a, Tensor *b)
{
    a = cast_forward(tape, a, FLOAT_32);
    b = cast_forward(tape, b, FLOAT_32);
    Tensor *y = a && b ? tape_tensor_like(tape, a, a->columns + b->columns) : NULL;
    if (!y)
        return NULL;
    JoinStep step = {{join_backward, .output = y}, {a, b}};
    for (size_t i = 0; i < 2; i++)
        tape->backend->ops->copy_columns(tape->backend, (float *)y->data + i * a->columns,
                                         step.parts[i]->data,
                                         &(ColumnCopy){y->rows, step.parts[i]->columns, y->columns,
                                                       step.parts[i]->columns, false});
    return tape_record(tape, &step.step, sizeof step, a->wants_gradient || b->wants_gradient);
}

Tensor *sum_forward(Tape *tape, Tensor *x)
{
    float *host = x ? tape_host(tape, x->columns, sizeof *host) : NULL;
    for (size_t i = 0; host && i < x->columns; i++)
        host[i] = 1;
    return host ? project_forward(tape, tape_input(tape, host, 1, x->columns), NULL, x) : NULL;
}

typedef struct PairsStep {
    TapeStep step;
    Tensor *x;
    Pairs pairs;
} PairsStep;

static void pairs_backward(Tape *tape, const TapeStep *step)
{
    const PairsStep *s = (const PairsStep *)step;
    float *dx = tape_accumulator(tape, s->x);
    if (dx)
        tape->backend->ops->pairs_backward(tape->backend, dx, step->output->gradient, s->x->data,
                                           &s->pairs);
}

Tensor *pairs_forward(Tape *tape, Tensor *x, size_t fields, size_t width, bool summed)
{
    if (!(x = cast_forward(tape, x, FLOAT_32)))
        return NULL;
    Pairs pairs = {x->rows, x->columns - fields * width, fields, width, summed};
    Tensor *y = tape_tensor_like(tape, x, pairs_outputs(&pairs));
    if (!y)
        return NULL;
    tape->backend->ops->pairs_forward(tape->backend, y->data, x->data, &pairs);
    PairsStep step = {{pairs_backward, .output = y}, x, pairs};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

typedef struct CrossStep {
    TapeStep step;
    Tensor *x, *x0, *u, *bias;
    Cross cross;
} CrossStep;

static void cross_backward(Tape *tape, const TapeStep *step)
{
    const CrossStep *s = (const CrossStep *)step;
    Backend *backend = tape->backend;
    float *dy = step->output->gradient, *du = tape_floats(tape, tensor_count(s->u)),
          *dx0 = tape_accumulator(tape, s->x0);
    if (tape->failed_bytes)
        return;
    backend->ops->cross_backward(backend, du, dx0, dy, &s->cross);
    if (s->bias)
        backend->ops->pointwise_backward(backend, dy, tape_sink(tape, s->bias), dy,
                                         &(Pointwise){s->x->rows, .columns = s->x->columns});
    tape_add_gradient(tape, s->u, du);
    tape_add_gradient(tape, s->x, dy);
}

Tensor *cross_forward(Tape *tape, const Linear *layer, Tensor *x, Tensor *x0)
{
    Tensor *weight = &layer->weight->tensor,
           *bias = weight->rows == 1 ? &layer->bias->tensor : NULL;
    Tensor *u = bias ? project_forward(tape, weight, layer->weight, x)
                     : linear_forward(tape, layer, x, ACTIVATION_NONE, 0);
    u = cast_forward(tape, u, FLOAT_32);
    x = cast_forward(tape, x, FLOAT_32);
    x0 = cast_forward(tape, x0, FLOAT_32);
    Tensor *y = u && x && x0 ? tape_tensor_like(tape, x, x->columns) : NULL;
    if (!y)
        return NULL;
    Cross cross = {x->rows, x->columns, x0->data, u->data, bias ? bias->data : NULL};
    tape->backend->ops->cross_forward(tape->backend, y->data, x->data, &cross);
    CrossStep step = {{cross_backward, y, .owner = layer->bias}, x, x0, u, bias, cross};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient || x0->wants_gradient);
}
