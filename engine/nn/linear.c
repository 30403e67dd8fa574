/* The linear layer. */
#include "engine/nn/layers.h"
#include "engine/nn/lora.h"

Linear linear_declare_unbiased(Parameters *parameters, const char *name, size_t inputs,
                               size_t outputs, Initializer weights)
{
    Linear linear = {.weight = parameters_declare(parameters, text_label("%s.weight", name).text,
                                                  ROLE_MATRIX, outputs, inputs, weights)};
    lora_adapt(parameters, linear.weight, name);
    return linear;
}

Linear linear_declare_from(Parameters *parameters, const char *name, size_t inputs, size_t outputs,
                           Initializer weights, Initializer biases)
{
    Linear linear = linear_declare_unbiased(parameters, name, inputs, outputs, weights);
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
    const float *before_activation; /* NULL with no bias, activation or dropout */
    Pointwise pointwise;
    float scale;            /* as in Matmul */
    const Adapter *adapter; /* or NULL */
    Tensor *narrow;         /* x down' */
} LinearStep;

static void scaled_backward(Tape *tape, Tensor *weight, const Tensor *x, GradientSink dx,
                            const float *dy, float scale)
{
    Backend *backend = tape->backend;
    size_t inputs = weight->columns, outputs = weight->rows;
    GradientSink dw = tape_sink(tape, weight);
    if (dx.values)
        backend->ops->matmul(
            backend, dx.values, dy, weight->data,
            &(Matmul){x->rows, inputs, outputs, .accumulate = dx.accumulate, weight->form, scale});
    if (dw.values)
        backend->ops->matmul(backend, dw.values, dy, x->data,
                             &(Matmul){outputs, inputs, x->rows, .transpose_a = true,
                                       .accumulate = dw.accumulate, .scale = scale});
}

void matmul_backward(Tape *tape, Tensor *weight, const Tensor *x, GradientSink dx, const float *dy)
{
    scaled_backward(tape, weight, x, dx, dy, 0);
}

static void linear_backward(Tape *tape, const TapeStep *step)
{
    const LinearStep *s = (const LinearStep *)step;
    float *dy = step->output->gradient;
    if (s->before_activation)
        tape->backend->ops->pointwise_backward(tape->backend, dy, tape_sink(tape, s->bias),
                                               s->before_activation, &s->pointwise);
    scaled_backward(tape, s->weight, s->x, tape_sink(tape, s->x), dy, s->scale);
    if (s->adapter)
        scaled_backward(tape, &s->adapter->up->tensor, s->narrow, tape_sink(tape, s->narrow), dy,
                        s->adapter->scale);
}

/* y = scale x W', or y plus that. */
static void project(Backend *backend, float *y, const Tensor *x, const Tensor *weight, float scale,
                    bool adds)
{
    backend->ops->matmul(
        backend, y, x->data, weight->data,
        &(Matmul){x->rows, weight->rows, x->columns, false, true, adds, weight->form, scale});
}

/* An adapter's thin matrices, like frozen ones, are best left to the back end's own kernels. */
static float scale_for(const Parameter *weight)
{
    return weight && (weight->is_base || weight->is_adapter) ? 1 : 0;
}

Tensor *project_forward(Tape *tape, Tensor *weight, const Parameter *owner, Tensor *x)
{
    Tensor *y = weight ? tape_tensor_like(tape, x, weight->rows) : NULL;
    if (!y)
        return NULL;
    LinearStep step = {
        {linear_backward, y, .owner = owner}, weight, .x = x, .scale = scale_for(owner)};
    project(tape->backend, y->data, x, weight, step.scale, false);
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

static Tensor *adapter_narrow(Tape *tape, const Adapter *adapter, Tensor *x)
{
    if (tape->pass.training && *adapter->dropout > 0)
        x = activation_forward(tape, x, ACTIVATION_NONE, *adapter->dropout);
    return project_forward(tape, &adapter->down->tensor, adapter->down, x);
}

Tensor *linear_forward(Tape *tape, const Linear *linear, Tensor *x, Activation activation,
                       double dropout)
{
    Backend *backend = tape->backend;
    const Adapter *adapter = linear->weight->adapter.up ? &linear->weight->adapter : NULL;
    Tensor *weight = linear->scales ? scaled_weights(tape, linear) : &linear->weight->tensor;
    Tensor *bias = linear->bias ? &linear->bias->tensor : NULL,
           *narrow = adapter ? adapter_narrow(tape, adapter, x) : NULL;
    Tensor *y = weight && (narrow || !adapter) ? tape_tensor_like(tape, x, weight->rows) : NULL;
    if (!y)
        return NULL;
    float *sums =
        activation_works_in_place(activation) ? y->data : tape_floats(tape, tensor_count(y));
    if (!sums)
        return NULL;
    Pointwise pointwise = {y->rows, y->columns, activation, tape_dropout(tape, dropout, y)};
    bool plain = !bias && activation == ACTIVATION_NONE && pointwise.dropout.rate == 0;
    LinearStep step = {{linear_backward, y, .owner = adapter ? adapter->up : linear->weight},
                       weight,
                       bias,
                       x,
                       plain ? NULL : sums,
                       pointwise,
                       scale_for(linear->weight),
                       adapter,
                       narrow};
    project(backend, sums, x, weight, step.scale, false);
    if (adapter)
        project(backend, sums, narrow, &adapter->up->tensor, adapter->scale, true);
    if (!plain)
        backend->ops->pointwise_forward(backend, y->data, sums, bias ? bias->data : NULL,
                                        &pointwise);
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient || weight->wants_gradient);
}
