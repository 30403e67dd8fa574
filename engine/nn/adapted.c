#include "engine/nn/adapted.h"

#include "engine/nn/linear_matmul.h"

void linears_join(Parameters *parameters, const Linear *const *linears, size_t count)
{
    Parameter *weights[MOST_ADAPTERS], *biases[MOST_ADAPTERS];
    for (size_t i = 0; i < count; i++) {
        weights[i] = linears[i]->weight;
        biases[i] = linears[i]->bias;
    }
    if (parameters->failed || !count || !weights[0]->is_base)
        return;
    parameters_join_base(parameters, weights, count);
    if (biases[0])
        parameters_join_base(parameters, biases, count);
}

static bool drops_inputs(const Tape *tape, const Adapter *adapter)
{
    return adapter->up && tape->pass.training && *adapter->dropout > 0;
}

static bool share_memory(const Parameter *a, const Parameter *b)
{
    return a->memory && a->memory == b->memory;
}

bool linears_are_joined(const Tape *tape, const Linear *const *linears, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!share_memory(linears[i]->weight, linears[0]->weight) ||
            (linears[0]->bias && !share_memory(linears[i]->bias, linears[0]->bias)) ||
            drops_inputs(tape, &linears[i]->weight->adapter))
            return false;
    return true;
}

typedef struct AdaptedStep {
    TapeStep step;
    LinearMatmul base;
    Adapters adapters;
    const Adapter *owners[MOST_ADAPTERS];
    Tensor *x, *residual;
    Tensor *input; /* the adapters': x, or what dropout has left of it */
} AdaptedStep;

/* Defers the gradient of one of an adapter's matrices. dy is columns of a matrix `stride` wide. */
static void defer_gradient(Tape *tape, const Adapters *a, Tensor *weight, const void *dy,
                           size_t stride, const void *x, float scale)
{
    GradientSink sink = tape_sink(tape, weight);
    if (sink.values)
        tape->deferred.items[tape->deferred.count++] =
            (WeightGradient){sink.values,
                             dy,
                             x,
                             {weight->rows, weight->columns, a->rows, true, false, sink.accumulate,
                              a->dtype, scale, a->dtype, FLOAT_32, .a_stride = stride}};
}

/*
 * The gradients of the `down` matrices need this operation's results. So that they cost no launch
 * of their own, they are left for the next such operation.
 */
static void adapters_backward(Tape *tape, const AdaptedStep *s, const void *dy)
{
    Adapters a = s->adapters;
    const void *x = tape_data(tape, s->input);
    size_t each = a.rows * a.rank, bytes = a.count * each * dtype_bytes(a.dtype);
    void *of_low_ranks = tape_bytes(tape, bytes);
    GradientSink dx = tape_sink(tape, s->input);
    if (tape->failed_bytes)
        return;
    for (size_t i = 0; i < a.count; i++) {
        if (!a.parts[i].down)
            continue;
        a.parts[i].low_rank = float_at(of_low_ranks, i * each, a.dtype);
        defer_gradient(tape, &a, &s->owners[i]->up->tensor,
                       float_at(dy, a.parts[i].columns.offset, a.dtype), a.outputs,
                       s->adapters.parts[i].low_rank, a.scale);
    }
    tape_adapters_backward(tape, dx, dy, &a);
    tape->of_deferred = (Spare){of_low_ranks, bytes};
    for (size_t i = 0; i < a.count; i++)
        if (a.parts[i].down)
            defer_gradient(tape, &a, &s->owners[i]->down->tensor, a.parts[i].low_rank, a.rank, x,
                           1);
    if (s->input->maker) /* x is about to be discarded again */
        tape_finish_deferred(tape);
}

static void adapted_backward(Tape *tape, const TapeStep *step)
{
    const AdaptedStep *s = (const AdaptedStep *)step;
    void *dy = step->output->gradient;
    linear_matmul_backward(tape, &s->base, tape_sink(tape, s->x), NULL, dy, s->x->rows);
    if (s->adapters.rank)
        adapters_backward(tape, s, dy);
    if (s->residual)
        tape_add_gradient(tape, s->residual, dy);
}

static void add_part(Tape *tape, AdaptedStep *s, const Parameter *weight)
{
    Adapters *a = &s->adapters;
    const Adapter *adapter = s->owners[a->count] = &weight->adapter;
    AdapterPart *part = &a->parts[a->count++];
    part->columns = (Range){a->outputs, weight->tensor.rows};
    a->outputs += weight->tensor.rows;
    if (!adapter->up)
        return;
    if (!a->rank)
        s->step.owner = adapter->up;
    a->rank = adapter->down->tensor.rows;
    a->scale = adapter->scale;
    part->down = linear_matmul_with(tape, &adapter->down->tensor, a->dtype, 1).operand;
    part->up = linear_matmul_with(tape, &adapter->up->tensor, a->dtype, 1).operand;
    part->low_rank = tape_bytes(tape, a->rows * a->rank * dtype_bytes(a->dtype));
}

Tensor *adapted_forward(Tape *tape, const Linear *const *linears, size_t count, Tensor *x,
                        Tensor *residual)
{
    Parameter *first = linears[0]->weight;
    Tensor *weight = count > 1 ? &first->memory->whole : &first->tensor;
    if (!(x = cast_forward(tape, x, linear_matmul_dtype(tape, weight))))
        return NULL;
    residual = cast_forward(tape, residual, x->dtype);
    AdaptedStep s = {{adapted_backward, tape_tensor_like(tape, x, weight->rows), .owner = first},
                     linear_matmul_with(tape, weight, x->dtype, 1),
                     {x->rows, x->columns, .dtype = x->dtype,
                      .bias = linears[0]->bias ? linears[0]->bias->tensor.data : NULL,
                      .residual = residual ? residual->data : NULL},
                     .x = x,
                     .residual = residual,
                     .input =
                         drops_inputs(tape, &first->adapter)
                             ? activation_forward(tape, x, ACTIVATION_NONE, *first->adapter.dropout)
                             : x};
    for (size_t i = 0; i < count; i++)
        add_part(tape, &s, linears[i]->weight);
    if (tape->failed_bytes)
        return NULL;
    Tensor *y = s.step.output;
    linear_matmul_forward(tape, &s.base, y, x->data);
    if (s.adapters.rank || s.adapters.bias || residual)
        tape->backend->ops->adapters_forward(tape->backend, y->data, s.input->data, &s.adapters);
    return tape_record(tape, &s.step, sizeof s,
                       x->wants_gradient || (residual && residual->wants_gradient));
}
