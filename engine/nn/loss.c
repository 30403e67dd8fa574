/* Losses, where the forward pass ends and the backward pass starts. */
#include "engine/nn/layers.h"
#include "engine/nn/linear_matmul.h"

void loss_forward(Tape *tape, const Criterion *criterion, Tensor *outputs, Tensor *targets,
                  size_t part, double weight)
{
    if (!(outputs = cast_forward(tape, outputs, FLOAT_32)) ||
        !(targets = cast_forward(tape, targets, FLOAT_32)))
        return;
    const Pass *pass = &tape->pass;
    float *gradient = pass->training ? tape_floats(tape, tensor_count(outputs)) : NULL;
    if (tape->failed_bytes)
        return;
    Loss loss = {criterion->kind,
                 outputs->rows,
                 outputs->columns,
                 (float)(weight / pass->batch_weight),
                 criterion->smoothing,
                 criterion->class_weights,
                 NULL,
                 FLOAT_32};
    tape->backend->ops->loss(tape->backend, pass->losses + part * pass->part_stride, gradient,
                             outputs->data, targets->data, &loss);
    if (gradient)
        tape_add_gradient(tape, outputs, gradient);
}

enum { FEWEST_SLICE_ROWS = 128 }; /* for an efficient matmul */

/* The logits are in 32 bits, and their gradient has the dtype of x. */
void token_loss_forward(Tape *tape, const Embedding *words, Parameter *bias, Tensor *x,
                        const Tensor *targets, float smoothing)
{
    Backend *backend = tape->backend;
    const Pass *pass = &tape->pass;
    if (!(x = cast_forward(tape, x, pass->dtype)) || !targets)
        return;
    LinearMatmul matmul = linear_matmul_with(tape, &words->table->tensor, x->dtype, 0);
    size_t classes = matmul.weight->rows,
           most = MAX(backend->logit_floats / classes, FEWEST_SLICE_ROWS);
    size_t slice = CEIL_DIV(x->rows, CEIL_DIV(x->rows, most));
    float *logits = tape_floats(tape, slice * classes);
    void *gradient =
        x->dtype == FLOAT_32 ? logits : tape_bytes(tape, slice * classes * dtype_bytes(x->dtype));
    GradientSink dx = pass->training ? tape_sink(tape, x) : (GradientSink){0};
    for (size_t first = 0; !tape->failed_bytes && first < x->rows; first += slice) {
        Pointwise shape = {MIN(slice, x->rows - first), .columns = classes};
        size_t at = first * x->columns, token = x->first_row + first;
        const void *inputs = float_at(x->data, at, x->dtype);
        linear_matmul_forward(tape, &matmul, &(Tensor){logits, .rows = shape.rows}, inputs, false);
        if (bias)
            backend->ops->pointwise_forward(backend, logits, logits, bias->tensor.data, &shape);
        Loss loss = {LOSS_CROSS_ENTROPY,
                     shape.rows,
                     classes,
                     1 / (float)pass->predicted_tokens,
                     smoothing,
                     NULL,
                     pass->token_nll_and_hits + 2 * token,
                     x->dtype};
        backend->ops->loss(backend, pass->token_losses + token, pass->training ? gradient : NULL,
                           logits, (const float *)targets->data + first, &loss);
        if (!pass->training)
            continue;
        shape.dtype = x->dtype;
        if (bias)
            backend->ops->pointwise_backward(backend, gradient, tape_sink(tape, &bias->tensor),
                                             gradient, &shape);
        linear_matmul_backward(
            tape, &matmul,
            (GradientSink){dx.values ? float_at(dx.values, at, x->dtype) : NULL, dx.accumulate},
            inputs, gradient, shape.rows);
    }
}
