#include "engine/nn/onnx_layers.h"

#include <stdlib.h>

static OnnxValue weights_of(OnnxNet net, const Parameter *parameter)
{
    const Tensor *tensor = &parameter->tensor;
    float *host = calloc(tensor_count(tensor), sizeof *host);
    if (!host) {
        onnx_fail(net.onnx);
        return NULL;
    }
    net.backend->ops->download(net.backend, host, tensor->data,
                               tensor_count(tensor) * sizeof *host);
    OnnxValue value =
        onnx_constant(net.onnx, ONNX_FLOAT, parameter->role == ROLE_MATRIX ? tensor->rows : 0,
                      tensor->columns, host);
    free(host);
    return value;
}

static OnnxValue project(OnnxNet net, const Parameter *weight, OnnxValue x)
{
    OnnxValue y = ONNX(net.onnx, "Gemm", x, weights_of(net, weight));
    onnx_set_integer(net.onnx, "transB", 1);
    return y;
}

OnnxValue linear_to_onnx(OnnxNet net, const Linear *linear, OnnxValue x)
{
    if (linear->scales)
        x = ONNX(net.onnx, "Mul", x, weights_of(net, linear->scales));
    return ONNX(net.onnx, "Add", project(net, linear->weight, x), weights_of(net, linear->bias));
}

OnnxValue activation_to_onnx(OnnxNet net, Activation activation, OnnxValue x)
{
    Onnx *onnx = net.onnx;
    if (activation != ACTIVATION_GELU)
        return activation == ACTIVATION_NONE
                   ? x
                   : ONNX(onnx, activation == ACTIVATION_RELU ? "Relu" : "Tanh", x);
    OnnxValue step = ONNX(onnx, "Erf", ONNX(onnx, "Div", x, onnx_float(onnx, M_SQRT2)));
    step = ONNX(onnx, "Add", step, onnx_float(onnx, 1));
    return ONNX(onnx, "Mul", ONNX(onnx, "Mul", x, step), onnx_float(onnx, 0.5));
}

OnnxValue norm_to_onnx(OnnxNet net, const Norm *norm, OnnxValue x)
{
    if (norm->kind == NORM_NONE)
        return x;
    OnnxValue gain = weights_of(net, norm->gain), shift = weights_of(net, norm->shift);
    OnnxValue y = norm->kind == NORM_LAYER ? ONNX(net.onnx, "LayerNormalization", x, gain, shift)
                                           : ONNX(net.onnx, "BatchNormalization", x, gain, shift,
                                                  weights_of(net, norm->running_mean),
                                                  weights_of(net, norm->running_variance));
    onnx_set_float(net.onnx, "epsilon", norm->eps);
    return y;
}

OnnxValue embedding_to_onnx(OnnxNet net, const Embedding *embedding, OnnxValue ids, size_t fields)
{
    return onnx_reshape(net.onnx, ONNX(net.onnx, "Gather", weights_of(net, embedding->table), ids),
                        fields * embedding->table->tensor.columns);
}

OnnxValue join_to_onnx(OnnxNet net, OnnxValue a, OnnxValue b)
{
    return onnx_join(net.onnx, (const OnnxValue[]){a, b}, 2);
}

OnnxValue sum_to_onnx(OnnxNet net, OnnxValue x)
{
    return ONNX(net.onnx, "ReduceSum", x, onnx_constant(net.onnx, ONNX_INT64, 0, 1, &(int64_t){1}));
}

/* Computes the dot products of all pairs of vectors, and picks those above the diagonal. */
OnnxValue pairs_to_onnx(OnnxNet net, OnnxValue x, size_t fields, size_t width)
{
    Onnx *onnx = net.onnx;
    size_t count = 0;
    int64_t *places = onnx_scratch(onnx, fields * fields, sizeof *places);
    for (size_t a = 0; places && a < fields; a++)
        for (size_t b = a + 1; b < fields; b++)
            places[count++] = (int64_t)(a * fields + b);
    const int64_t shape[] = {-1, (int64_t)fields, (int64_t)width};
    OnnxValue vectors =
        ONNX(onnx, "Reshape", x, onnx_constant(onnx, ONNX_INT64, 0, COUNT_OF(shape), shape));
    OnnxValue products = ONNX(onnx, "Einsum", vectors, vectors);
    onnx_set_text(onnx, "equation", "raw,rbw->rab");
    OnnxValue y = ONNX(onnx, "Gather", onnx_reshape(onnx, products, fields * fields),
                       onnx_constant(onnx, ONNX_INT64, 0, count, places));
    onnx_set_integer(onnx, "axis", 1);
    return y;
}

OnnxValue cross_to_onnx(OnnxNet net, const Linear *layer, OnnxValue x, OnnxValue x0)
{
    bool one_row = layer->weight->tensor.rows == 1;
    OnnxValue u = one_row ? project(net, layer->weight, x) : linear_to_onnx(net, layer, x);
    OnnxValue y = ONNX(net.onnx, "Add", x, ONNX(net.onnx, "Mul", x0, u));
    return one_row ? ONNX(net.onnx, "Add", y, weights_of(net, layer->bias)) : y;
}
