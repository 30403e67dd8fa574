/* Batch, layer and RMS normalisation. */
#include "engine/nn/layers.h"
#include "engine/nn/shared_norm.h"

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
} NormStep;

static void norm_backward(Tape *tape, const TapeStep *step)
{
    const NormStep *s = (const NormStep *)step;
    const BackendOps *ops = tape->backend->ops;
    if (s->norm->kind == NORM_BATCH && tape->pass.ranks)
        shared_norm_backward(tape, step->output->gradient, &s->norm->gain->tensor,
                             &s->norm->shift->tensor, s->x->data, &s->normalization);
    else
        (s->norm->kind == NORM_BATCH ? ops->batch_norm_backward : ops->layer_norm_backward)(
            tape->backend, step->output->gradient, tape_sink(tape, &s->norm->gain->tensor),
            tape_sink(tape, s->norm->shift ? &s->norm->shift->tensor : NULL), s->x->data,
            &s->normalization);
    tape_give(tape, s->x, step->output->gradient);
}

static RunningStatistics running_statistics(const Norm *norm, const Pass *pass)
{
    const Parameter *mean = norm->running_mean, *variance = norm->running_variance;
    if (pass->training)
        return (RunningStatistics){mean->staged, variance->staged,
                                   pass->repeated ? 0 : BATCH_MOMENTUM, false};
    return (RunningStatistics){mean->tensor.data, variance->tensor.data, 0, true};
}

Tensor *norm_forward(Tape *tape, const Norm *norm, Tensor *x)
{
    if (!x || norm->kind == NORM_NONE)
        return x;
    Backend *backend = tape->backend;
    size_t kept = norm->kind == NORM_BATCH ? x->columns : x->rows;
    float *statistics = tape_floats(tape, 2 * kept);
    Tensor *y = tape_tensor_like(tape, x, x->columns);
    if (!statistics || !y)
        return NULL;
    Normalization n = {
        .rows = x->rows,
        .columns = x->columns,
        .eps = norm->eps,
        .gain = norm->gain->tensor.data,
        .shift = norm->shift ? norm->shift->tensor.data : NULL,
        .mean = statistics,
        .inverse_deviation = statistics + kept,
    };
    if (norm->kind == NORM_BATCH) {
        RunningStatistics running = running_statistics(norm, &tape->pass);
        if (tape->pass.ranks)
            shared_norm_forward(tape, y->data, x->data, &n, &running);
        else
            backend->ops->batch_norm_forward(backend, y->data, x->data, &n, &running);
    } else {
        backend->ops->layer_norm_forward(backend, y->data, x->data, &n);
    }
    NormStep step = {{norm_backward, y, .owner = norm->gain}, norm, x, n};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}
