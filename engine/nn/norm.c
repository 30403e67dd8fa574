/* Batch, layer and RMS normalisation. */
#include "engine/nn/layers.h"
#include "engine/nn/sync_norm.h"

#define DEFAULT_EPS 1e-5F
#define BATCH_MOMENTUM 0.1F

static Parameter *declare_part(Parameters *parameters, const char *name, const char *part,
                               ParameterRole role, size_t features, double value)
{
    return parameters_declare(parameters, text_label("%s.%s", name, part).text, role, 1, features,
                              (Initializer){INIT_CONSTANT, value});
}

Norm norm_declare(Parameters *parameters, const char *name, NormKind kind, size_t features)
{
    Norm norm = {.kind = kind, .eps = DEFAULT_EPS};
    if (kind == NORM_NONE)
        return norm;
    norm.gain = declare_part(parameters, name, "weight", ROLE_VECTOR, features, 1);
    if (kind != NORM_RMS)
        norm.shift = declare_part(parameters, name, "bias", ROLE_VECTOR, features, 0);
    if (kind == NORM_BATCH) {
        norm.running_mean =
            declare_part(parameters, name, "running_mean", ROLE_STATISTIC, features, 0);
        norm.running_variance =
            declare_part(parameters, name, "running_var", ROLE_STATISTIC, features, 1);
    }
    return norm;
}

typedef struct NormStep {
    TapeStep step;
    const Norm *norm;
    Tensor *x;
    Normalization normalization;
    Tensor *residual, *bias; /* of the fused residual connection, if any */
} NormStep;

static void batch_norm_backward(Tape *tape, const TapeStep *step)
{
    const NormStep *s = (const NormStep *)step;
    Tensor *gain = &s->norm->gain->tensor, *shift = &s->norm->shift->tensor;
    float *gradient = step->output->gradient;
    if (tape->pass.ranks)
        sync_norm_backward(tape, gradient, gain, shift, s->x->data, &s->normalization);
    else
        tape->backend->ops->batch_norm_backward(tape->backend, gradient, tape_sink(tape, gain),
                                                tape_sink(tape, shift), s->x->data,
                                                &s->normalization);
    tape_add_gradient(tape, s->x, gradient);
}

static void layer_norm_backward(Tape *tape, const TapeStep *step)
{
    const NormStep *s = (const NormStep *)step;
    Normalization n = s->normalization;
    if (s->residual && !(n.branch.gradient = tape_bytes(tape, tensor_bytes(s->x))))
        return;
    n.branch.bias_gradient = tape_sink(tape, s->bias);
    n.accumulator = !s->residual && s->x->has_gradient ? s->x->gradient : NULL;
    tape->backend->ops->layer_norm_backward(
        tape->backend, step->output->gradient, tape_sink(tape, &s->norm->gain->tensor),
        tape_sink(tape, s->norm->shift ? &s->norm->shift->tensor : NULL), s->x->data, &n);
    if (s->residual)
        tape_add_gradient(tape, s->x, n.branch.gradient);
    if (!n.accumulator)
        tape_add_gradient(tape, s->residual ? s->residual : s->x, step->output->gradient);
}

/* By now, x holds the sum with any residual. */
static void layer_norm_again(Backend *backend, const TapeStep *step, void *y)
{
    const NormStep *s = (const NormStep *)step;
    Normalization n = s->normalization;
    n.branch = (Branch){0};
    backend->ops->layer_norm_forward(backend, y, s->x->data, &n);
}

static RunningStatistics running_statistics(const Norm *norm, const Pass *pass)
{
    const Parameter *mean = norm->running_mean, *variance = norm->running_variance;
    if (pass->training)
        return (RunningStatistics){mean->staged, variance->staged,
                                   pass->repeated ? 0 : BATCH_MOMENTUM, false};
    return (RunningStatistics){mean->tensor.data, variance->tensor.data, 0, true};
}

/* The step's output is NULL when out of memory. */
static NormStep prepare(Tape *tape, const Norm *norm, Tensor *x)
{
    bool batch = norm->kind == NORM_BATCH;
    size_t kept = batch ? x->columns : x->rows;
    float *statistics = tape_floats(tape, 2 * kept);
    if (!statistics)
        return (NormStep){0};
    return (NormStep){{batch ? batch_norm_backward : layer_norm_backward,
                       tape_tensor_like(tape, x, x->columns), .owner = norm->gain,
                       .remake = batch ? NULL : layer_norm_again},
                      norm,
                      x,
                      .normalization = {
                          .rows = x->rows,
                          .columns = x->columns,
                          .eps = norm->eps,
                          .gain = norm->gain->tensor.data,
                          .shift = norm->shift ? norm->shift->tensor.data : NULL,
                          .mean = statistics,
                          .inverse_deviation = statistics + kept,
                          .dtype = x->dtype,
                      }};
}

Tensor *norm_forward(Tape *tape, const Norm *norm, Tensor *x)
{
    x = norm->kind == NORM_BATCH ? cast_forward(tape, x, FLOAT_32) : x;
    if (!x || norm->kind == NORM_NONE)
        return x;
    Backend *backend = tape->backend;
    NormStep step = prepare(tape, norm, x);
    Tensor *y = step.step.output;
    if (!y)
        return NULL;
    if (norm->kind == NORM_BATCH) {
        RunningStatistics running = running_statistics(norm, &tape->pass);
        if (tape->pass.ranks)
            sync_norm_forward(tape, y->data, x->data, &step.normalization, &running);
        else
            backend->ops->batch_norm_forward(backend, y->data, x->data, &step.normalization,
                                             &running);
    } else {
        backend->ops->layer_norm_forward(backend, y->data, x->data, &step.normalization);
    }
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

Tensor *residual_norm_forward(Tape *tape, const Norm *norm, Tensor *residual, const Linear *linear,
                              Tensor *x, double dropout)
{
    x = linear_forward(tape, &(Linear){.weight = linear->weight}, x, ACTIVATION_NONE, 0);
    residual = x ? cast_forward(tape, residual, x->dtype) : NULL;
    NormStep step = residual ? prepare(tape, norm, x) : (NormStep){0};
    if (!step.step.output)
        return NULL;
    step.residual = residual;
    step.bias = &linear->bias->tensor;
    step.normalization.branch =
        (Branch){residual->data, step.bias->data, .dropout = tape_dropout(tape, dropout, x)};
    tape->backend->ops->layer_norm_forward(tape->backend, step.step.output->data, x->data,
                                           &step.normalization);
    return tape_record(tape, &step.step, sizeof step,
                       x->wants_gradient || residual->wants_gradient);
}
