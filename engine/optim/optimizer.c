#include "engine/optim/optimizer.h"

#include <stdlib.h>

static bool climbs(const OptimizerSettings *settings)
{
    return optimizer_rule(settings) != settings->kind;
}

size_t optimizer_copies(const OptimizerSettings *settings)
{
    return rule_named(optimizer_rule(settings))->moments + climbs(settings);
}

static size_t sparse_tables(const Optimizer *optimizer)
{
    size_t count = 0;
    while (count < optimizer->parameters->count && optimizer->parameters->items[count]->is_sparse)
        count++;
    return count;
}

static bool init_rows(Optimizer *optimizer, const Source *source, size_t batch_rows, Error *error)
{
    const Parameters *parameters = optimizer->parameters;
    bool helen = text_equal(optimizer->settings->kind, "helen");
    return !(parameters->count && (parameters->items[0]->is_sparse || helen)) ||
           rows_init(&optimizer->rows, parameters->backend, &source->shape, source->field_starts,
                     batch_rows, parameters->items[0]->tensor.columns,
                     helen || optimizer->settings->lazy ? ROWS_BUFFERS : 1, error);
}

bool optimizer_init(Optimizer *optimizer, const Source *source, size_t batch_rows, Groups *groups,
                    Parameters *parameters, Error *error)
{
    const OptimizerSettings *settings = &source->recipe->optimizer;
    *optimizer =
        (Optimizer){rule_named(optimizer_rule(settings)), settings, groups,
                    .parameters = parameters, .whole_tables = source->recipe->model.embed_reg > 0};
    size_t count = parameters->count;
    for (size_t i = 0; i < optimizer->kind->moments; i++)
        if (!(optimizer->moments[i] =
                  backend_floats(parameters->backend, parameters->trained, error)))
            return false;
    if (!(optimizer->ranges = memory_array(count, sizeof(Range), error)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (parameters->items[i]->role != ROLE_STATISTIC)
            optimizer->ranges[i] =
                (Range){parameters->items[i]->offset, tensor_count(&parameters->items[i]->tensor)};
    if (!(optimizer->layer_ranges = memory_array(parameters->layer_count, sizeof(Range), error)))
        return false;
    for (size_t i = 0; i < parameters->layer_count; i++)
        optimizer->layer_ranges[i] = parameters->layers[i].range;
    for (size_t i = 0; i < sparse_tables(optimizer); i++) {
        Range *rest = &optimizer->layer_ranges[parameters->items[i]->layer];
        *rest = (Range){rest->offset + optimizer->ranges[i].count,
                        rest->count - optimizer->ranges[i].count};
    }
    return init_rows(optimizer, source, batch_rows, error) &&
           (!climbs(settings) || optimizer_init_climb(optimizer, error)) &&
           (optimizer->segments = memory_array(count, sizeof(Segment), error)) &&
           (optimizer->update_sizes = memory_array(count, sizeof(UpdateSize), error)) &&
           (optimizer->squares = memory_array(count, sizeof(double), error));
}

void optimizer_free(Optimizer *optimizer)
{
    float *buffers[] = {optimizer->moments[0], optimizer->moments[1], optimizer->unmoved};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i])
            optimizer->parameters->backend->ops->release(optimizer->parameters->backend,
                                                         buffers[i]);
    rows_free(&optimizer->rows);
    free(optimizer->field_ranges);
    free(optimizer->field_squares);
    free(optimizer->layer_ranges);
    free(optimizer->ranges);
    free(optimizer->squares);
    free(optimizer->segments);
    free(optimizer->update_sizes);
    *optimizer = (Optimizer){0};
}

void optimizer_clear(Optimizer *optimizer)
{
    const Parameters *parameters = optimizer->parameters;
    for (size_t i = 0; i < optimizer->kind->moments; i++)
        parameters->backend->ops->zero(parameters->backend, optimizer->moments[i],
                                       parameters->trained * sizeof(float));
}

void optimizer_clear_rows(Optimizer *optimizer, bool all)
{
    for (size_t i = 0; i < sparse_tables(optimizer); i++) {
        const Tensor *table = &optimizer->parameters->items[i]->tensor;
        if (all || table->wants_gradient)
            rows_put(&optimizer->rows, table->gradient, NULL, table->columns);
    }
}

void optimizer_begin(Optimizer *optimizer, const Batch *batch)
{
    if (!optimizer->rows.backend)
        return;
    optimizer_clear_rows(optimizer, true);
    rows_find(&optimizer->rows, batch);
}

bool optimizer_all_reduce_rows(Optimizer *optimizer, Ranks *ranks, Error *error)
{
    const TouchedRows *rows = &optimizer->rows;
    for (size_t i = 0; ranks && i < sparse_tables(optimizer); i++) {
        const Tensor *table = &optimizer->parameters->items[i]->tensor;
        if (!table->wants_gradient)
            continue;
        rows_take(rows, rows->buffers[0], table->gradient, table->columns);
        ranks_all_reduce(ranks, rows->buffers[0], rows->count * table->columns);
        if (!ranks_wait(ranks, error))
            return false;
        rows_put(rows, table->gradient, rows->buffers[0], table->columns);
    }
    return true;
}

void optimizer_measure(Optimizer *optimizer, double *squares)
{
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    const TouchedRows *rows = &optimizer->rows;
    backend->ops->sum_squares(backend, squares, parameters->gradients, optimizer->layer_ranges,
                              parameters->layer_count);
    for (size_t i = 0; i < sparse_tables(optimizer); i++) {
        const Tensor *table = &parameters->items[i]->tensor;
        double of_rows;
        rows_take(rows, rows->buffers[0], table->gradient, table->columns);
        backend->ops->sum_squares(backend, &of_rows, rows->buffers[0],
                                  &(Range){0, rows->count * table->columns}, 1);
        squares[parameters->items[i]->layer] += of_rows;
    }
}

/* The same rule, on a packed copy of the touched rows and their moments. */
static void step_lazily(Optimizer *optimizer, size_t index, Update update, UpdateSize *update_size)
{
    const TouchedRows *rows = &optimizer->rows;
    const Parameter *table = optimizer->parameters->items[index];
    Segment segment = optimizer->segments[index];
    size_t width = table->tensor.columns, count = 2 + optimizer->kind->moments;
    float *whole[ROWS_BUFFERS] = {optimizer->parameters->gradients, update.weights,
                                  update.moments[0], update.moments[1]};
    if (!segment.range.count)
        return;
    for (size_t i = 0; i < MIN(count, ROWS_BUFFERS); i++)
        rows_take(rows, rows->buffers[i], whole[i] + table->offset, width);
    update.gradients = rows->buffers[0];
    update.weights = rows->buffers[1];
    memcpy(update.moments, rows->buffers + 2, sizeof update.moments);
    segment.range = (Range){0, rows->count * width};
    rows->backend->ops->update(rows->backend, update_size, &update, &segment, 1);
    for (size_t i = 1; i < MIN(count, ROWS_BUFFERS); i++)
        rows_put(rows, whole[i] + table->offset, rows->buffers[i], width);
}

static Segment segment_for(const Optimizer *optimizer, size_t index, size_t group,
                           const OptimizerStep *step)
{
    const Parameter *parameter = optimizer->parameters->items[index];
    if (!parameter->tensor.wants_gradient ||
        optimizer->parameters->layers[parameter->layer].group != group)
        return (Segment){0};
    bool decays = parameter->role == ROLE_MATRIX || optimizer->settings->decay_all;
    double lr = step->rates[group],
           decay = decays ? optimizer->groups->items[group].weight_decay : 0;
    double scale = step->gradient_scale;
    if (optimizer->kind->clips_tensors)
        scale *= fmin(1, 1 / (scale * sqrt(optimizer->squares[index]) + 1e-6));
    bool decoupled = optimizer->kind->decoupled_decay;
    return (Segment){
        .range = optimizer->ranges[index],
        .lr = (float)lr,
        .gradient_scale = (float)scale,
        .decay = decoupled ? 0 : (float)decay,
        .shrink = decoupled ? (float)(1 - lr * decay) : 1,
    };
}

static void step_group(Optimizer *optimizer, size_t group, const OptimizerStep *step)
{
    const Parameters *parameters = optimizer->parameters;
    Update update = {
        .weights = parameters->weights,
        .moments = {optimizer->moments[0], optimizer->moments[1]},
        .gradients = parameters->gradients,
    };
    optimizer->kind->prepare(&update, optimizer->settings,
                             (double)step->count - optimizer->groups->items[group].idle);
    for (size_t i = 0; i < parameters->count; i++)
        optimizer->segments[i] = segment_for(optimizer, i, group, step);
    UpdateSize *layers = step->layer_update_sizes;
    size_t lazy = optimizer->settings->lazy ? sparse_tables(optimizer) : 0;
    for (size_t i = 0; i < lazy; i++) {
        optimizer->update_sizes[i] = (UpdateSize){0};
        step_lazily(optimizer, i, update, layers ? &optimizer->update_sizes[i] : NULL);
    }
    parameters->backend->ops->update(parameters->backend,
                                     layers ? optimizer->update_sizes + lazy : NULL, &update,
                                     optimizer->segments + lazy, parameters->count - lazy);
    for (size_t i = 0; layers && i < parameters->count; i++) {
        layers[parameters->items[i]->layer].change += optimizer->update_sizes[i].change;
        layers[parameters->items[i]->layer].weight += optimizer->update_sizes[i].weight;
    }
}

void optimizer_step(Optimizer *optimizer, const OptimizerStep *step)
{
    const Parameters *parameters = optimizer->parameters;
    if (optimizer->kind->clips_tensors)
        parameters->backend->ops->sum_squares(parameters->backend, optimizer->squares,
                                              parameters->gradients, optimizer->ranges,
                                              parameters->count);
    if (step->layer_update_sizes)
        memset(step->layer_update_sizes, 0, parameters->layer_count * sizeof(UpdateSize));
    for (size_t i = 0; i < optimizer->groups->count; i++) {
        if (optimizer->groups->items[i].frozen)
            optimizer->groups->items[i].idle++;
        else
            step_group(optimizer, i, step);
    }
}
