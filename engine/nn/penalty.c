#include "engine/nn/penalty.h"

/* The tables come first in the flat buffer. */
static Range range_of(const Parameters *parameters, bool of_tables)
{
    size_t tables = 0;
    for (size_t i = 0; i < parameters->count && parameters->items[i]->is_table; i++)
        tables += tensor_count(&parameters->items[i]->tensor);
    return of_tables ? (Range){0, tables} : (Range){tables, parameters->trained - tables};
}

double penalty_value(const Parameters *parameters, bool of_tables, double weight)
{
    Range range = range_of(parameters, of_tables);
    double squares = 0;
    if (weight > 0)
        squares = backend_sum_squares(parameters->backend, parameters->weights, range);
    return weight / 2 * squares;
}

void penalty_add_gradient(const Parameters *parameters, bool of_tables, double weight)
{
    for (size_t i = 0; weight > 0 && i < parameters->count; i++) {
        const Tensor *tensor = &parameters->items[i]->tensor;
        if (tensor->wants_gradient && parameters->items[i]->is_table == of_tables)
            parameters->backend->ops->add_scaled(parameters->backend, tensor->gradient,
                                                 tensor->data, (float)weight, tensor_count(tensor));
    }
}
