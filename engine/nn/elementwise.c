/* Elementwise layers. */
#include "engine/nn/layers.h"

typedef struct CastStep {
    TapeStep step;
    Tensor *x;
} CastStep;

static void cast_backward(Tape *tape, const TapeStep *step)
{
    Tensor *x = ((const CastStep *)step)->x, *y = step->output;
    void *gradient = tape_bytes(tape, tensor_bytes(x));
    if (!gradient)
        return;
    tape->backend->ops->convert(tape->backend, gradient, x->dtype, y->gradient, y->dtype,
                                tensor_count(x));
    tape_add_gradient(tape, x, gradient);
}

Tensor *cast_forward(Tape *tape, Tensor *x, DType dtype)
{
    if (!x || x->dtype == dtype)
        return x;
    Tensor *y = tape_tensor_in(tape, x->rows, x->columns, dtype);
    if (!y)
        return NULL;
    y->first_row = x->first_row;
    tape->backend->ops->convert(tape->backend, y->data, dtype, x->data, x->dtype, tensor_count(x));
    CastStep step = {{cast_backward, .output = y}, x};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

typedef struct ActivationStep {
    TapeStep step;
    Tensor *x;
    Pointwise pointwise;
} ActivationStep;

static void activation_backward(Tape *tape, const TapeStep *step)
{
    const ActivationStep *s = (const ActivationStep *)step;
    if (!tape_data(tape, s->x))
        return;
    tape->backend->ops->pointwise_backward(tape->backend, step->output->gradient, (GradientSink){0},
                                           s->x->data, &s->pointwise);
    tape_add_gradient(tape, s->x, step->output->gradient);
}

static void activate_again(Backend *backend, const TapeStep *step, void *y)
{
    const ActivationStep *s = (const ActivationStep *)step;
    backend->ops->pointwise_forward(backend, y, s->x->data, &s->pointwise);
}

Tensor *activation_forward(Tape *tape, Tensor *x, Activation activation, double dropout)
{
    Tensor *y = x ? tape_tensor_like(tape, x, x->columns) : NULL;
    if (!y)
        return NULL;
    Pointwise pointwise = {x->rows, x->columns, activation, tape_dropout(tape, dropout, y),
                           .dtype = x->dtype};
    tape->backend->ops->pointwise_forward(tape->backend, y->data, x->data, &pointwise);
    ActivationStep step = {
        {activation_backward, .output = y, .remake = activate_again}, x, pointwise};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

typedef struct AddStep {
    TapeStep step;
    Tensor *a, *b;
} AddStep;

static void add_backward(Tape *tape, const TapeStep *step)
{
    const AddStep *s = (const AddStep *)step;
    /*
     * Backward steps work in place, so only one of the inputs may take over the gradient's memory.
     */
    if (s->a->wants_gradient && !s->a->gradient)
        s->a->gradient = tape_bytes(tape, tensor_bytes(s->a));
    tape_add_gradient(tape, s->a, step->output->gradient);
    tape_add_gradient(tape, s->b, step->output->gradient);
}

static Tensor *add_into(Tape *tape, Tensor *y, Tensor *a, Tensor *b)
{
    if (!y)
        return NULL;
    tape->backend->ops->add(tape->backend, y->data, a->data, b->data, tensor_count(y), y->dtype);
    AddStep step = {{add_backward, .output = y}, a, b};
    return tape_record(tape, &step.step, sizeof step, a->wants_gradient || b->wants_gradient);
}

Tensor *add_forward(Tape *tape, Tensor *a, Tensor *b)
{
    a = b ? cast_forward(tape, a, b->dtype) : NULL;
    return add_into(tape, a ? tape_tensor_like(tape, a, a->columns) : NULL, a, b);
}

Tensor *add_onto(Tape *tape, Tensor *a, Tensor *b)
{
    a = b ? cast_forward(tape, a, b->dtype) : NULL;
    return add_into(tape, a ? tape_alias(tape, b) : NULL, a, b);
}

typedef struct GateStep {
    TapeStep step;
    Tensor *gate, *up;
    Gating gating;
} GateStep;

static void gate_backward(Tape *tape, const TapeStep *step)
{
    const GateStep *s = (const GateStep *)step;
    void *dy = step->output->gradient, *of_gate = tape_bytes(tape, tensor_bytes(s->gate));
    if (!of_gate)
        return;
    void *of_up = s->gate == s->up ? float_at(of_gate, s->gating.columns, s->gating.dtype) : dy;
    tape->backend->ops->gate_backward(tape->backend, of_gate, of_up, dy, &s->gating);
    tape_add_gradient(tape, s->gate, of_gate);
    if (s->gate != s->up)
        tape_add_gradient(tape, s->up, of_up);
}

Tensor *gate_forward(Tape *tape, Tensor *gate, Tensor *up)
{
    if (!up || !(gate = cast_forward(tape, gate, up->dtype)))
        return NULL;
    size_t up_at = gate == up ? up->columns / 2 : 0;
    Tensor *y = tape_tensor_like(tape, up, up->columns - up_at);
    if (!y)
        return NULL;
    Gating gating = {
        y->rows, y->columns, up->columns, gate->data, float_at(up->data, up_at, up->dtype),
        y->dtype};
    tape->backend->ops->gate_forward(tape->backend, y->data, &gating);
    GateStep step = {{gate_backward, .output = y}, gate, up, gating};
    return tape_record(tape, &step.step, sizeof step, gate->wants_gradient || up->wants_gradient);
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
