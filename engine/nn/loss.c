/* Where the forward pass ends and the backward pass starts. */
#include "engine/nn/layers.h"

void loss_forward(Tape *tape, const Criterion *criterion, Tensor *outputs, const Tensor *targets,
                  size_t part, double weight)
{
    if (!outputs || !targets)
        return;
    const Pass *pass = &tape->pass;
    float *gradient = pass->training ? tape_floats(tape, tensor_count(outputs)) : NULL;
    if (tape->lacked)
        return;
    Loss loss = {criterion->kind,
                 outputs->rows,
                 outputs->columns,
                 (float)(weight / pass->batch_weight),
                 criterion->smoothing,
                 criterion->class_weights,
                 NULL};
    tape->backend->ops->loss(tape->backend, pass->losses + part * pass->part_stride, gradient,
                             outputs->data, targets->data, &loss);
    if (gradient)
        tape_give(tape, outputs, gradient);
}

/* Logits of a slice: enough rows for an efficient matmul, and few enough to stay near the cache. */
enum { SLICE_FLOATS = 1 << 22, FEWEST_SLICE_ROWS = 128 };

void token_loss_forward(Tape *tape, const Embedding *words, Parameter *bias, Tensor *x,
                        const Tensor *targets, float smoothing)
{
    if (!x || !targets)
        return;
    Backend *backend = tape->backend;
    const Pass *pass = &tape->pass;
    Tensor *table = &words->table->tensor;
    size_t most = MAX(SLICE_FLOATS / table->rows, FEWEST_SLICE_ROWS);
    size_t slice = CEIL_DIV(x->rows, CEIL_DIV(x->rows, most));
    float *logits = tape_floats(tape, slice * table->rows);
    GradientSink dx = pass->training ? tape_sink(tape, x) : (GradientSink){0};
    for (size_t first = 0; !tape->lacked && first < x->rows; first += slice) {
        Pointwise shape = {MIN(slice, x->rows - first), .columns = table->rows};
        size_t at = first * x->columns, token = x->first_row + first;
        backend->ops->matmul(backend, logits, x->data + at, table->data,
                             &(Matmul){shape.rows, shape.columns, x->columns, .transpose_b = true,
                                       .b_form = table->form});
        if (bias)
            backend->ops->pointwise_forward(backend, logits, logits, bias->tensor.data, &shape);
        Loss loss = {LOSS_CROSS_ENTROPY,
                     shape.rows,
                     shape.columns,
                     1 / (float)pass->predicted_tokens,
                     smoothing,
                     NULL,
                     pass->token_nll_and_hits + 2 * token};
        backend->ops->loss(backend, pass->token_losses + token, pass->training ? logits : NULL,
                           logits, targets->data + first, &loss);
        if (!pass->training)
            continue;
        if (bias)
            backend->ops->pointwise_backward(backend, logits, tape_sink(tape, &bias->tensor),
                                             logits, &shape);
        matmul_backward(tape, table, &(Tensor){x->data + at, .rows = shape.rows},
                        (GradientSink){dx.values ? dx.values + at : NULL, dx.accumulate}, logits);
    }
}
