/* The linear layer and the elementwise steps around it. */
#include "engine/nn/layers.h"

Linear linear_declare_from(Parameters *parameters, const char *name, size_t inputs, size_t outputs,
                           Initializer weights, Initializer biases)
{
    Linear linear = {0};
    linear.weight = parameters_declare(parameters, text_label("%s.weight", name).text, ROLE_MATRIX,
                                       outputs, inputs, weights);
    linear.bias = parameters_declare(parameters, text_label("%s.bias", name).text, ROLE_VECTOR, 1,
                                     outputs, biases);
    return linear;
}

Linear linear_declare(Parameters *parameters, const char *name, size_t inputs, size_t outputs)
{
    Initializer uniform = {INIT_UNIFORM, 1 / sqrt((double)inputs)};
    return linear_declare_from(parameters, name, inputs, outputs, uniform, uniform);
}

typedef struct LinearStep {
    TapeStep step;
    Tensor *weight, *bias, *x;
    const float *before_activation;
    Pointwise pointwise;
} LinearStep;

void matmul_backward(Tape *tape, Tensor *weight, const Tensor *x, GradientSink dx, const float *dy)
{
    Backend *backend = tape->backend;
    size_t inputs = weight->columns, outputs = weight->rows;
    GradientSink dw = tape_sink(tape, weight);
    if (dx.values)
        backend->ops->matmul(backend, dx.values, dy, weight->data,
                             &(Matmul){x->rows, inputs, outputs, .accumulate = dx.accumulate});
    if (dw.values)
        backend->ops->matmul(
            backend, dw.values, dy, x->data,
            &(Matmul){outputs, inputs, x->rows, .transpose_a = true, .accumulate = dw.accumulate});
}

static void linear_backward(Tape *tape, const TapeStep *step)
{
    const LinearStep *s = (const LinearStep *)step;
    float *dy = step->output->gradient;
    if (s->bias)
        tape->backend->ops->pointwise_backward(tape->backend, dy, tape_sink(tape, s->bias),
                                               s->before_activation, &s->pointwise);
    matmul_backward(tape, s->weight, s->x, tape_sink(tape, s->x), dy);
}

Tensor *project_forward(Tape *tape, Tensor *weight, const Parameter *owner, Tensor *x)
{
    Tensor *y = weight ? tape_tensor_like(tape, x, weight->rows) : NULL;
    if (!y)
        return NULL;
    tape->backend->ops->matmul(tape->backend, y->data, x->data, weight->data,
                               &(Matmul){x->rows, y->columns, x->columns, .transpose_b = true});
    LinearStep step = {{linear_backward, y, .owner = owner}, weight, .x = x};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

typedef struct MultiplyStep {
    TapeStep step;
    Tensor *a, *b;
} MultiplyStep;

static void multiply_backward(Tape *tape, const TapeStep *step)
{
    const MultiplyStep *s = (const MultiplyStep *)step;
    Backend *backend = tape->backend;
    size_t count = tensor_count(s->a);
    float *db = step->output->gradient, *da = tape_floats(tape, count);
    if (!da)
        return;
    backend->ops->copy(backend, da, db, count * sizeof(float));
    backend->ops->multiply(backend, da, s->b->data, count);
    backend->ops->multiply(backend, db, s->a->data, count);
    tape_give(tape, s->a, da);
    tape_give(tape, s->b, db);
}

/* The weights with each column times its input's scale, which costs less than scaling a batch. */
static Tensor *scaled_weights(Tape *tape, const Linear *linear)
{
    Backend *backend = tape->backend;
    Tensor *weight = &linear->weight->tensor;
    const int32_t *first_row = tape_host(tape, weight->rows, sizeof *first_row);
    Tensor *scales = embedding_select(tape, &(Embedding){linear->scales},
                                      selection_upload(tape, first_row, weight->rows, 0));
    Tensor *y = tape_tensor_like(tape, scales, weight->columns);
    if (!y)
        return NULL;
    backend->ops->copy(backend, y->data, weight->data, tensor_count(y) * sizeof(float));
    backend->ops->multiply(backend, y->data, scales->data, tensor_count(y));
    MultiplyStep step = {{multiply_backward, y, .owner = linear->weight}, weight, scales};
    return tape_record(tape, &step.step, sizeof step, scales->wants_gradient);
}

Tensor *linear_forward(Tape *tape, const Linear *linear, Tensor *x, Activation activation,
                       double dropout)
{
    Backend *backend = tape->backend;
    Tensor *weight = linear->scales ? scaled_weights(tape, linear) : &linear->weight->tensor;
    Tensor *y = weight ? tape_tensor_like(tape, x, weight->rows) : NULL;
    if (!y)
        return NULL;
    float *sums =
        activation_works_in_place(activation) ? y->data : tape_floats(tape, tensor_count(y));
    if (!sums)
        return NULL;
    Pointwise pointwise = {y->rows, y->columns, activation, tape_dropout(tape, dropout, y)};
    backend->ops->matmul(backend, sums, x->data, weight->data,
                         &(Matmul){x->rows, y->columns, x->columns, .transpose_b = true});
    backend->ops->pointwise_forward(backend, y->data, sums, linear->bias->tensor.data, &pointwise);
    LinearStep step = {{linear_backward, y, .owner = linear->weight},
                       weight,
                       &linear->bias->tensor,
                       x,
                       sums,
                       pointwise};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient || weight->wants_gradient);
}

typedef struct ActivationStep {
    TapeStep step;
    Tensor *x;
    Pointwise pointwise;
} ActivationStep;

static void activation_backward(Tape *tape, const TapeStep *step)
{
    const ActivationStep *s = (const ActivationStep *)step;
    tape->backend->ops->pointwise_backward(tape->backend, step->output->gradient, (GradientSink){0},
                                           s->x->data, &s->pointwise);
    tape_give(tape, s->x, step->output->gradient);
}

Tensor *activation_forward(Tape *tape, Tensor *x, Activation activation, double dropout)
{
    Tensor *y = x ? tape_tensor_like(tape, x, x->columns) : NULL;
    if (!y)
        return NULL;
    Pointwise pointwise = {x->rows, x->columns, activation, tape_dropout(tape, dropout, y)};
    tape->backend->ops->pointwise_forward(tape->backend, y->data, x->data, NULL, &pointwise);
    ActivationStep step = {{activation_backward, .output = y}, x, pointwise};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

typedef struct AddStep {
    TapeStep step;
    Tensor *a, *b;
} AddStep;

static void add_backward(Tape *tape, const TapeStep *step)
{
    const AddStep *s = (const AddStep *)step;
    /* Backward steps work in place, so only one input may take the memory as its own. */
    if (s->a->wants_gradient && !s->a->gradient)
        s->a->gradient = tape_floats(tape, tensor_count(s->a));
    tape_give(tape, s->a, step->output->gradient);
    tape_give(tape, s->b, step->output->gradient);
}

Tensor *add_forward(Tape *tape, Tensor *a, Tensor *b)
{
    Tensor *y = a && b ? tape_tensor_like(tape, a, a->columns) : NULL;
    if (!y)
        return NULL;
    tape->backend->ops->add(tape->backend, y->data, a->data, b->data, tensor_count(y));
    AddStep step = {{add_backward, .output = y}, a, b};
    return tape_record(tape, &step.step, sizeof step, a->wants_gradient || b->wants_gradient);
}

typedef struct ScaleStep {
    TapeStep step;
    Tensor *x;
    float scale;
} ScaleStep;

static void scale_backward(Tape *tape, const TapeStep *step)
{
    const ScaleStep *s = (const ScaleStep *)step;
    float *dx = tape_accumulator(tape, s->x);
    if (dx)
        tape->backend->ops->add_scaled(tape->backend, dx, step->output->gradient, s->scale,
                                       tensor_count(s->x));
}

Tensor *scale_onto(Tape *tape, Tensor *constants, Tensor *x, double scale)
{
    if (!constants || !x)
        return NULL;
    tape->backend->ops->add_scaled(tape->backend, constants->data, x->data, (float)scale,
                                   tensor_count(x));
    ScaleStep step = {{scale_backward, .output = constants}, x, (float)scale};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}
