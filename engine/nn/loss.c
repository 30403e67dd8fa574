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
    Loss loss = {.kind = criterion->kind,
                 .rows = outputs->rows,
                 .columns = outputs->columns,
                 .gradient_scale = (float)(weight / pass->batch_weight),
                 .smoothing = criterion->smoothing,
                 .class_weights = criterion->class_weights,
                 .gradient_dtype = FLOAT_32};
    tape->backend->ops->loss(tape->backend, pass->losses + part * pass->part_stride, gradient,
                             outputs->data, targets->data, &loss);
    if (gradient)
        tape_add_gradient(tape, outputs, gradient);
}

enum { FEWEST_SLICE_ROWS = 128 }; /* for an efficient matmul */
enum { ALIGNED_COLUMNS = 8 };     /* cuBLAS's fast kernels need rows of whole 16-byte words */

/* A copy of the first `bytes` of some memory, with zeros after them. */
static void *extended(Tape *tape, const void *memory, size_t bytes, size_t all_bytes)
{
    char *copy = memory ? tape_bytes(tape, all_bytes) : NULL;
    if (copy) {
        tape->backend->ops->copy(tape->backend, copy, memory, bytes);
        tape->backend->ops->zero(tape->backend, copy + bytes, all_bytes - bytes);
    }
    return copy;
}

/* The weights that make the logits. On a GPU they may be copies with a few more classes. */
typedef struct Head {
    LinearMatmul matmul;
    Tensor *bias; /* may be NULL */
    Tensor padded_table, padded_bias;
} Head;

static void pad_head(Tape *tape, Head *head, size_t classes)
{
    const Tensor *table = head->matmul.weight, *bias = head->bias;
    size_t row_bytes = table->columns * dtype_bytes(head->matmul.operand_dtype);
    head->matmul.operand =
        extended(tape, head->matmul.operand, table->rows * row_bytes, classes * row_bytes);
    head->padded_table = (Tensor){
        .rows = classes, .columns = table->columns, .wants_gradient = table->wants_gradient};
    head->matmul.weight = &head->padded_table;
    if (!bias)
        return;
    head->padded_bias =
        (Tensor){extended(tape, bias->data, tensor_bytes(bias), classes * sizeof(float)), .rows = 1,
                 .columns = classes, .wants_gradient = bias->wants_gradient};
    head->bias = &head->padded_bias;
}

/* The logits are in 32 bits, and their gradient has the dtype of x. */
static void run_slices(Tape *tape, const Head *head, Tensor *x, const Tensor *targets,
                       size_t classes, float smoothing)
{
    Backend *backend = tape->backend;
    const Pass *pass = &tape->pass;
    size_t columns = head->matmul.weight->rows,
           most = MAX(backend->logit_floats / columns, FEWEST_SLICE_ROWS);
    size_t slice = CEIL_DIV(x->rows, CEIL_DIV(x->rows, most));
    float *logits = tape_floats(tape, slice * columns);
    void *gradient =
        x->dtype == FLOAT_32 ? logits : tape_bytes(tape, slice * columns * dtype_bytes(x->dtype));
    GradientSink dx = pass->training ? tape_sink(tape, x) : (GradientSink){0};
    for (size_t first = 0; !tape->failed_bytes && first < x->rows; first += slice) {
        Pointwise shape = {MIN(slice, x->rows - first), .columns = columns,
                           .bias = head->bias ? head->bias->data : NULL};
        size_t at = first * x->columns, done = MIN(first, targets->rows),
               token = x->first_row + done, rows = MIN(shape.rows, targets->rows - done);
        const void *inputs = float_at(x->data, at, x->dtype);
        linear_matmul_forward(tape, &head->matmul, &(Tensor){logits, .rows = shape.rows}, inputs);
        if (head->bias)
            backend->ops->pointwise_forward(backend, logits, logits, &shape);
        Loss loss = {LOSS_CROSS_ENTROPY,
                     rows,
                     classes,
                     1 / (float)pass->predicted_tokens,
                     smoothing,
                     .nll_and_hits = pass->token_nll_and_hits + 2 * token,
                     .gradient_dtype = x->dtype,
                     .padding_rows = shape.rows - rows,
                     .padding_columns = columns - classes};
        backend->ops->loss(backend, pass->token_losses + token, pass->training ? gradient : NULL,
                           logits, (const float *)targets->data + done, &loss);
        if (!pass->training)
            continue;
        shape.dtype = x->dtype;
        if (head->bias)
            backend->ops->pointwise_backward(backend, gradient, tape_sink(tape, head->bias),
                                             gradient, &shape);
        linear_matmul_backward(
            tape, &head->matmul,
            (GradientSink){dx.values ? float_at(dx.values, at, x->dtype) : NULL, dx.accumulate},
            inputs, gradient, shape.rows);
    }
}

void token_loss_forward(Tape *tape, const Embedding *words, Parameter *bias, Tensor *x,
                        const Tensor *targets, float smoothing)
{
    if (!(x = cast_forward(tape, x, tape->pass.dtype)) || !targets)
        return;
    Tensor *table = &words->table->tensor;
    Head head = {linear_matmul_with(tape, table, x->dtype, 0), .bias = bias ? &bias->tensor : NULL};
    if (tape->backend->asynchronous && table->rows % ALIGNED_COLUMNS)
        pad_head(tape, &head, CEIL_DIV(table->rows, ALIGNED_COLUMNS) * ALIGNED_COLUMNS);
    run_slices(tape, &head, x, targets, table->rows, smoothing);
    if (head.padded_table.has_gradient)
        tape_add_gradient(tape, table, head.padded_table.gradient);
    if (bias && head.padded_bias.has_gradient)
        tape_add_gradient(tape, &bias->tensor, head.padded_bias.gradient);
}
