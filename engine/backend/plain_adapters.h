/*
 * The adapters' two operations, made of other operations. The CPU always takes this path, and a GPU
 * takes it for whatever its fused kernel cannot do.
 */
#ifndef STOKER_BACKEND_PLAIN_ADAPTERS_H
#define STOKER_BACKEND_PLAIN_ADAPTERS_H

#include "engine/backend/backend.h"

/* A matmul of all the rows, by an adapter's matrix. */
static inline Matmul adapter_matmul(const Adapters *a, size_t outputs, size_t inputs, float scale)
{
    Matmul matmul = {a->rows,  outputs, inputs,   false,    false, false,
                     a->dtype, scale,   a->dtype, a->dtype, 0,     0};
    return matmul;
}

static inline void plain_adapters_forward(Backend *backend, void *y, const void *x,
                                          const Adapters *a)
{
    for (const AdapterPart *part = a->parts; part < a->parts + a->count; part++) {
        if (!part->down)
            continue;
        Matmul down = adapter_matmul(a, a->rank, a->inputs, 1),
               up = adapter_matmul(a, part->columns.count, a->rank, a->scale);
        down.transpose_b = up.transpose_b = up.accumulate = true;
        up.c_stride = a->outputs;
        backend->ops->matmul(backend, part->low_rank, x, part->down, &down);
        backend->ops->matmul(backend, float_at(y, part->columns.offset, a->dtype), part->low_rank,
                             part->up, &up);
    }
    Pointwise biasing = {a->rows, a->outputs, ACTIVATION_NONE, {0, 0, 0}, a->dtype, a->bias};
    if (a->bias)
        backend->ops->pointwise_forward(backend, y, y, &biasing);
    if (a->residual)
        backend->ops->add(backend, y, a->residual, y, a->rows * a->outputs, a->dtype);
}

static inline void plain_adapters_backward(Backend *backend, GradientSink dx, const void *dy,
                                           const Adapters *a, const WeightGradients *weights)
{
    for (const WeightGradient *w = weights->items; w < weights->items + weights->count; w++)
        backend->ops->matmul(backend, w->gradient, w->dy, w->x, &w->matmul);
    for (const AdapterPart *part = a->parts; part < a->parts + a->count; part++) {
        if (!part->down)
            continue;
        Matmul up = adapter_matmul(a, a->rank, part->columns.count, a->scale),
               down = adapter_matmul(a, a->inputs, a->rank, 1);
        up.a_stride = a->outputs;
        down.accumulate = dx.accumulate;
        backend->ops->matmul(backend, part->low_rank, float_at(dy, part->columns.offset, a->dtype),
                             part->up, &up);
        if (dx.values)
            backend->ops->matmul(backend, dx.values, part->low_rank, part->down, &down);
        dx.accumulate = true;
    }
}

#endif
