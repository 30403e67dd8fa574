#include "engine/nn/product.h"

Product product_with(Tape *tape, Tensor *weight, FloatForm form, float scale)
{
    if (form == FLOAT_32 || weight->form == form)
        return (Product){weight, weight->data, form, weight->form, scale};
    size_t count = tensor_count(weight);
    void *copy = weight->working ? weight->working : tape_bytes(tape, count * sizeof(uint16_t));
    if (copy && !weight->working_is_current)
        tape->backend->ops->convert(tape->backend, copy, form, weight->data, weight->form, count);
    weight->working_is_current = weight->working != NULL;
    return (Product){weight, copy, form, form, scale};
}

void product_forward(Tape *tape, const Product *p, const Tensor *y, const void *x, bool adds)
{
    if (p->operand)
        tape->backend->ops->matmul(tape->backend, y->data, x, p->operand,
                                   &(Matmul){y->rows, p->weight->rows, p->weight->columns, false,
                                             true, adds, p->operand_form, p->scale, p->form,
                                             y->form});
}

void product_backward(Tape *tape, const Product *p, GradientSink dx, const void *x, const void *dy,
                      size_t rows)
{
    Backend *backend = tape->backend;
    size_t inputs = p->weight->columns, outputs = p->weight->rows;
    GradientSink dw = tape_sink(tape, p->weight);
    if (dx.values)
        backend->ops->matmul(backend, dx.values, dy, p->operand,
                             &(Matmul){rows, inputs, outputs, false, false, dx.accumulate,
                                       p->operand_form, p->scale, p->form, p->form});
    if (dw.values)
        backend->ops->matmul(backend, dw.values, dy, x,
                             &(Matmul){outputs, inputs, rows, true, false, dw.accumulate, p->form,
                                       p->scale, p->form, FLOAT_32});
}
