#include "engine/nn/linear_matmul.h"

/*
 * Tensor cores want sides that are multiples of 8. Layers of other sizes stay in fp32; they are
 * mostly a model's first and last.
 */
DType linear_matmul_dtype(const Tape *tape, const Tensor *weight)
{
    return weight->rows % 8 || weight->columns % 8 ? FLOAT_32 : tape->pass.dtype;
}

LinearMatmul linear_matmul_with(Tape *tape, Tensor *weight, DType dtype, float scale)
{
    if (dtype == FLOAT_32 || weight->dtype == dtype)
        return (LinearMatmul){weight, weight->data, dtype, weight->dtype, scale};
    size_t count = tensor_count(weight);
    void *copy = weight->working ? weight->working : tape_bytes(tape, count * sizeof(uint16_t));
    if (copy && !weight->working_is_current)
        tape->backend->ops->convert(tape->backend, copy, dtype, weight->data, weight->dtype, count);
    weight->working_is_current = weight->working != NULL;
    return (LinearMatmul){weight, copy, dtype, dtype, scale};
}

void linear_matmul_forward(Tape *tape, const LinearMatmul *matmul, const Tensor *y, const void *x)
{
    if (matmul->operand)
        tape->backend->ops->matmul(tape->backend, y->data, x, matmul->operand,
                                   &(Matmul){y->rows, matmul->weight->rows, matmul->weight->columns,
                                             false, true, false, matmul->operand_dtype,
                                             matmul->scale, matmul->dtype, .c_dtype = y->dtype});
}

void linear_matmul_backward(Tape *tape, const LinearMatmul *matmul, GradientSink dx, const void *x,
                            const void *dy, size_t rows)
{
    Backend *backend = tape->backend;
    size_t inputs = matmul->weight->columns, outputs = matmul->weight->rows;
    GradientSink dw = tape_sink(tape, matmul->weight);
    if (dx.values)
        backend->ops->matmul(backend, dx.values, dy, matmul->operand,
                             &(Matmul){rows, inputs, outputs, false, false, dx.accumulate,
                                       matmul->operand_dtype, matmul->scale, matmul->dtype,
                                       .c_dtype = matmul->dtype});
    if (dw.values)
        backend->ops->matmul(backend, dw.values, dy, x,
                             &(Matmul){outputs, inputs, rows, true, false, dw.accumulate,
                                       matmul->dtype, matmul->scale, matmul->dtype,
                                       .c_dtype = FLOAT_32});
}
