/* The linear layer. */
#include "engine/nn/adapted.h"
#include "engine/nn/layers.h"
#include "engine/nn/linear_matmul.h"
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
    LinearMatmul matmul;
    Tensor *bias, *x;
    const void *before_activation;
    Pointwise pointwise;
} LinearStep;

static void linear_backward(Tape *tape, const TapeStep *step)
{
    const LinearStep *s = (const LinearStep *)step;
    void *dy = step->output->gradient;
    size_t rows = s->x->rows;
    bool has_effect = s->pointwise.activation != ACTIVATION_NONE || s->pointwise.dropout.rate > 0 ||
                      (s->bias && s->bias->wants_gradient);
    if (has_effect)
        tape->backend->ops->pointwise_backward(tape->backend, dy, tape_sink(tape, s->bias),
                                               s->before_activation, &s->pointwise);
    const void *x = s->matmul.weight->wants_gradient ? tape_data(tape, s->x) : NULL;
    if (tape->failed_bytes)
        return;
    linear_matmul_backward(tape, &s->matmul, tape_sink(tape, s->x), x, dy, rows);
}

static void activate_again(Backend *backend, const TapeStep *step, void *y)
{
    const LinearStep *s = (const LinearStep *)step;
    backend->ops->pointwise_forward(backend, y, s->before_activation, &s->pointwise);
}

/* A scale of 1 selects the back end's own kernels, which are faster for frozen matrices. */
static float scale_for(const Parameter *weight)
{
    return weight && weight->is_base ? 1 : 0;
}

Tensor *project_forward(Tape *tape, Tensor *weight, const Parameter *owner, Tensor *x)
{
    x = weight ? cast_forward(tape, x, linear_matmul_dtype(tape, weight)) : NULL;
    Tensor *y = x ? tape_tensor_like(tape, x, weight->rows) : NULL;
    if (!y)
        return NULL;
    LinearStep step = {{linear_backward, y, .owner = owner},
                       linear_matmul_with(tape, weight, x->dtype, scale_for(owner)),
                       .x = x};
    linear_matmul_forward(tape, &step.matmul, y, x->data);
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
    tape_add_gradient(tape, s->a, da);
    tape_add_gradient(tape, s->b, db);
}

/* The weights with each column times its input's scale, which costs less than scaling a batch. */
static Tensor *scaled_weights(Tape *tape, const Linear *linear)
{
    Backend *backend = tape->backend;
    Tensor *weight = &linear->weight->tensor;
    const int32_t *first_row = tape_host(tape, weight->rows, sizeof *first_row);
    Tensor *scales = embedding_select(tape, &(Embedding){linear->scales},
                                      selection_upload(tape, first_row, weight->rows, 0), FLOAT_32);
    Tensor *y = tape_tensor_like(tape, scales, weight->columns);
    if (!y)
        return NULL;
    backend->ops->copy(backend, y->data, weight->data, tensor_count(y) * sizeof(float));
    backend->ops->multiply(backend, y->data, scales->data, tensor_count(y));
    MultiplyStep step = {{multiply_backward, y, .owner = linear->weight}, weight, scales};
    return tape_record(tape, &step.step, sizeof step, scales->wants_gradient);
}

typedef struct Bias {
    Tensor *tensor; /* may be NULL */
    bool adds;      /* otherwise the next operation adds it, and only its gradient is made here */
} Bias;

/* `own` is the parameter behind `weight`, or the first of several adjacent ones. */
static Tensor *apply(Tape *tape, const Parameter *own, Tensor *weight, Bias bias, Tensor *x,
                     Activation activation, double dropout)
{
    x = weight ? cast_forward(tape, x, linear_matmul_dtype(tape, weight)) : NULL;
    Tensor *y = x ? tape_tensor_like(tape, x, weight->rows) : NULL;
    Tensor *sums =
        !y || activation_works_in_place(activation) ? y : tape_tensor_like(tape, y, y->columns);
    if (!sums)
        return NULL;
    Pointwise pointwise = {y->rows,    y->columns,
                           activation, tape_dropout(tape, dropout, y),
                           y->dtype,   bias.adds && bias.tensor ? bias.tensor->data : NULL};
    bool plain = !pointwise.bias && activation == ACTIVATION_NONE && pointwise.dropout.rate == 0;
    LinearStep step = {{linear_backward, y, .owner = own},
                       linear_matmul_with(tape, weight, x->dtype, scale_for(own)),
                       bias.tensor,
                       x,
                       sums->data,
                       pointwise};
    step.step.remake = sums == y ? NULL : activate_again;
    linear_matmul_forward(tape, &step.matmul, sums, x->data);
    if (!plain)
        tape->backend->ops->pointwise_forward(tape->backend, y->data, sums->data, &pointwise);
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient || weight->wants_gradient);
}

Tensor *linear_forward(Tape *tape, const Linear *linear, Tensor *x, Activation activation,
                       double dropout)
{
    if (linear->weight->adapter.up) {
        Tensor *y = adapted_forward(tape, &linear, 1, x, NULL);
        return activation != ACTIVATION_NONE || (tape->pass.training && dropout > 0)
                   ? activation_forward(tape, y, activation, dropout)
                   : y;
    }
    return apply(tape, linear->weight,
                 linear->scales ? scaled_weights(tape, linear) : &linear->weight->tensor,
                 (Bias){linear->bias ? &linear->bias->tensor : NULL, true}, x, activation, dropout);
}

Tensor *linear_onto(Tape *tape, const Linear *linear, Tensor *x, double dropout, Tensor *residual)
{
    if (residual && linear->weight->adapter.up && dropout == 0)
        return adapted_forward(tape, &linear, 1, x, residual);
    return add_onto(tape, residual, linear_forward(tape, linear, x, ACTIVATION_NONE, dropout));
}

static bool follows(const Parameter *next, const Parameter *earlier)
{
    return !next->is_base && next->offset == earlier->offset + tensor_count(&earlier->tensor);
}

bool linears_are_adjacent(const Linear *const *linears, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (!follows(linears[i]->weight, linears[i - 1]->weight) ||
            !follows(linears[i]->bias, linears[i - 1]->bias))
            return false;
    return true;
}

enum { MOST_ADJACENT = 3 };

typedef struct AdjacentStep {
    TapeStep step;
    Parameter *parts[MOST_ADJACENT];
    size_t count;
} AdjacentStep;

/* The matmul has already written the gradient into the parameters' own buffers. */
static void adjacent_backward(Tape *tape, const TapeStep *step)
{
    const AdjacentStep *s = (const AdjacentStep *)step;
    for (size_t i = 0; i < s->count; i++)
        s->parts[i]->tensor.has_gradient = true;
    tape->adopted = step->output->gradient;
}

/* The layers' weights, or their biases, as one tensor. */
static Tensor *as_one(Tape *tape, const Linear *const *linears, size_t count, bool biases)
{
    AdjacentStep step = {{adjacent_backward, .output = tape_host(tape, 1, sizeof(Tensor))},
                         .count = count};
    Tensor *all = step.step.output;
    if (!all)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        step.parts[i] = biases ? linears[i]->bias : linears[i]->weight;
        if (!biases)
            linear_matmul_with(tape, &step.parts[i]->tensor, tape->pass.dtype, 0);
    }
    step.step.owner = biases ? linears[0]->bias : linears[0]->weight;
    *all = step.step.owner->tensor;
    all->rows *= count;
    return tape_record(tape, &step.step, sizeof step, false);
}

Tensor *linears_forward(Tape *tape, const Linear *const *linears, size_t count, Tensor *x,
                        bool adds_bias)
{
    Tensor *weight = as_one(tape, linears, count, false),
           *bias = as_one(tape, linears, count, true);
    return bias ? apply(tape, linears[0]->weight, weight, (Bias){bias, adds_bias}, x,
                        ACTIVATION_NONE, 0)
                : NULL;
}
