#include "engine/optim/optimizer.h"

#include <stdlib.h>

/*
 * Smaller models are not sharded: they gain little, and a rank that dies loses its shard of the
 * moments.
 */
enum { FEWEST_SHARDED = 1 << 20 };

static Ascent ascent_of(const Recipe *recipe)
{
    return ((const OptimizerKind *)recipe_kind(recipe, SECTION_OPTIMIZER))->ascent;
}

static const OptimizerKind *base_of(const Recipe *recipe)
{
    return (const OptimizerKind *)recipe_base_kind(recipe, SECTION_OPTIMIZER);
}

size_t optimizer_copies(const Recipe *recipe)
{
    return base_of(recipe)->moments + (ascent_of(recipe) != ASCENT_NONE);
}

static bool find_sparse_tables(Optimizer *optimizer, Error *error)
{
    const Parameters *parameters = optimizer->parameters;
    if (!(optimizer->sparse = memory_array(parameters->count, sizeof *optimizer->sparse, error)))
        return false;
    for (size_t i = 0; i < parameters->count; i++)
        if (parameters->items[i]->is_sparse)
            optimizer->sparse[optimizer->sparse_count++] = i;
    return true;
}

static const Parameter *sparse_table(const Optimizer *optimizer, size_t index)
{
    return optimizer->parameters->items[optimizer->sparse[index]];
}

/* Whether updating only a batch's rows is exact, for a table with no weight decay. */
static bool sparse_update_is_exact(const Optimizer *optimizer)
{
    return (optimizer->kind->kind.features & FEATURE_EXACT_SPARSE_UPDATE) &&
           optimizer->settings->momentum == 0;
}

static bool init_rows(Optimizer *optimizer, const IdLayout *layout, Error *error)
{
    const Parameters *parameters = optimizer->parameters;
    bool helen = optimizer->ascent == ASCENT_HELEN;
    size_t widest = helen ? parameters->field_table->tensor.columns : 0;
    for (size_t i = 0; i < optimizer->sparse_count; i++)
        widest = MAX(widest, sparse_table(optimizer, i)->tensor.columns);
    bool packs = helen || optimizer->settings->lazy || sparse_update_is_exact(optimizer);
    return !widest || rows_init(&optimizer->rows, parameters->backend, layout, widest,
                                packs ? ROWS_BUFFERS : 1, error);
}

/* SAM needs the whole gradient, and on a GPU the update is too short to be worth dividing. */
static bool init_moments(Optimizer *optimizer, Ranks *ranks, Error *error)
{
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    bool sharded =
        parameters->trained >= FEWEST_SHARDED && !optimizer->ascent && !backend->asynchronous;
    if (!sharding_init(&optimizer->sharding, sharded ? ranks : NULL, parameters,
                       !optimizer->settings->lazy && !sparse_update_is_exact(optimizer), error))
        return false;
    for (size_t i = 0; i < optimizer->kind->moments; i++)
        if (!(optimizer->moments[i] =
                  backend_memory(backend, parameters->trained * sizeof(float), error)))
            return false;
    optimizer_clear(optimizer);
    return true;
}

bool optimizer_init(Optimizer *optimizer, const Recipe *recipe, const IdLayout *layout,
                    Groups *groups, Parameters *parameters, Ranks *ranks, Error *error)
{
    *optimizer = (Optimizer){base_of(recipe),          ascent_of(recipe),
                             &recipe->optimizer,       groups,
                             .parameters = parameters, .whole_tables = recipe->model.embed_reg > 0};
    size_t count = parameters->count;
    if (!init_moments(optimizer, ranks, error) || !find_sparse_tables(optimizer, error) ||
        !(optimizer->ranges = memory_array(count, sizeof(Range), error)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (parameters->items[i]->role != ROLE_STATISTIC)
            optimizer->ranges[i] = sharding_own(
                &optimizer->sharding,
                (Range){parameters->items[i]->offset, tensor_count(&parameters->items[i]->tensor)});
    if (!(optimizer->layer_ranges = memory_array(parameters->layer_count, sizeof(Range), error)))
        return false;
    for (size_t i = 0; i < parameters->layer_count; i++)
        optimizer->layer_ranges[i] = parameters->layers[i].range;
    for (size_t i = 0; i < optimizer->sparse_count; i++) {
        Range *rest = &optimizer->layer_ranges[sparse_table(optimizer, i)->layer];
        size_t floats = tensor_count(&sparse_table(optimizer, i)->tensor);
        *rest = (Range){rest->offset + floats, rest->count - floats};
    }
    for (size_t i = 0; i < parameters->layer_count; i++)
        optimizer->layer_ranges[i] = sharding_own(&optimizer->sharding, optimizer->layer_ranges[i]);
    return init_rows(optimizer, layout, error) &&
           (!optimizer->ascent || sam_init(optimizer, error)) &&
           (optimizer->segments = memory_array(count, sizeof(Segment), error)) &&
           (optimizer->update_sizes = memory_array(count, sizeof(UpdateSize), error)) &&
           (optimizer->squares =
                memory_array(count + parameters->layer_count, sizeof(double), error));
}

bool optimizer_resize(Optimizer *optimizer, const IdLayout *layout, Error *error)
{
    if (optimizer->rows.device_ids)
        optimizer_clear_rows(optimizer, true);
    rows_free(&optimizer->rows);
    return init_rows(optimizer, layout, error);
}

void optimizer_free(Optimizer *optimizer)
{
    float *buffers[] = {optimizer->moments[0], optimizer->moments[1], optimizer->saved_weights};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i])
            optimizer->parameters->backend->ops->release(optimizer->parameters->backend,
                                                         buffers[i]);
    rows_free(&optimizer->rows);
    sharding_free(&optimizer->sharding);
    free(optimizer->field_ranges);
    free(optimizer->field_squares);
    free(optimizer->layer_ranges);
    free(optimizer->sparse);
    free(optimizer->ranges);
    free(optimizer->squares);
    free(optimizer->segments);
    free(optimizer->update_sizes);
    *optimizer = (Optimizer){0};
}

void optimizer_clear(Optimizer *optimizer)
{
    Backend *backend = optimizer->parameters->backend;
    size_t bytes = optimizer->parameters->trained * sizeof(float);
    for (size_t i = 0; i < optimizer->kind->moments; i++) {
        if (optimizer->sharding.ranks)
            memory_vacate(optimizer->moments[i], bytes);
        else
            backend->ops->zero(backend, optimizer->moments[i], bytes);
    }
}

bool optimizer_move_moments(Optimizer *optimizer, Collective way, Error *error)
{
    for (size_t i = 0; i < optimizer->kind->moments; i++)
        if (!sharding_move(&optimizer->sharding, optimizer->moments[i], way, error))
            return false;
    return true;
}

void optimizer_vacate(Optimizer *optimizer)
{
    for (size_t i = 0; i < optimizer->kind->moments; i++)
        sharding_vacate(&optimizer->sharding, optimizer->moments[i]);
}

void optimizer_clear_rows(Optimizer *optimizer, bool all)
{
    for (size_t i = 0; i < optimizer->sparse_count; i++) {
        const Tensor *table = &sparse_table(optimizer, i)->tensor;
        if (all || table->wants_gradient)
            rows_put(&optimizer->rows, table->gradient, NULL, table->columns);
    }
}

bool optimizer_all_reduce_rows(Optimizer *optimizer, Ranks *ranks, Error *error)
{
    const TouchedRows *rows = &optimizer->rows;
    for (size_t i = 0; ranks && i < optimizer->sparse_count; i++) {
        const Tensor *table = &sparse_table(optimizer, i)->tensor;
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

void optimizer_request_squares(Optimizer *optimizer)
{
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    const TouchedRows *rows = &optimizer->rows;
    backend->ops->sum_squares(backend, optimizer->squares, parameters->gradients,
                              optimizer->layer_ranges, parameters->layer_count);
    for (size_t i = 0; i < optimizer->sparse_count; i++) {
        const Tensor *table = &sparse_table(optimizer, i)->tensor;
        rows_take(rows, rows->buffers[0], table->gradient, table->columns);
        backend->ops->sum_squares(backend, &optimizer->squares[parameters->layer_count + i],
                                  rows->buffers[0], &(Range){0, rows->count * table->columns}, 1);
    }
}

void optimizer_collect_squares(Optimizer *optimizer, double *squares)
{
    size_t layers = optimizer->parameters->layer_count;
    memcpy(squares, optimizer->squares, layers * sizeof *squares);
    sharding_total(&optimizer->sharding, squares, layers);
    for (size_t i = 0; i < optimizer->sparse_count; i++)
        squares[sparse_table(optimizer, i)->layer] += optimizer->squares[layers + i];
}

/* Applies the update rule to a packed copy of the touched rows and their moments. */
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
    segment.writes_bf16 = false; /* no matmul reads a sparse table */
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
    double lr = step->rates[group] * (parameter->rate_factor > 0 ? parameter->rate_factor : 1);
    double decay = decays ? optimizer->groups->items[group].weight_decay : 0;
    double scale = step->gradient_scale;
    if (optimizer->kind->clips_tensors)
        scale *= fmin(1, 1 / (scale * sqrt(optimizer->squares[index]) + 1e-6));
    bool decoupled = optimizer->kind->decoupled_decay;
    return (Segment){
        .range = optimizer->ranges[index],
        .lr = (float)lr,
        .gradient_scale = (float)scale,
        .decay = decoupled ? 0 : (float)decay,
        .shrink =
            (float)((decoupled ? 1 - lr * decay : 1) * fmax(0, 1 - lr * parameter->own_decay)),
        .writes_bf16 = parameter->tensor.working_is_current && !optimizer->sharding.ranks,
    };
}

static void add_update_size(UpdateSize *total, UpdateSize part)
{
    total->change += part.change;
    total->weight += part.weight;
}

static void step_group(Optimizer *optimizer, size_t group, const OptimizerStep *step)
{
    const Parameters *parameters = optimizer->parameters;
    Update update = {
        .weights = parameters->weights,
        .moments = {optimizer->moments[0], optimizer->moments[1]},
        .gradients = parameters->gradients,
        .working = parameters->working,
    };
    optimizer->kind->prepare(&update, optimizer->settings,
                             (double)step->count - optimizer->groups->items[group].idle);
    for (size_t i = 0; i < parameters->count; i++)
        optimizer->segments[i] = segment_for(optimizer, i, group, step);
    UpdateSize *layers = step->layer_update_sizes;
    bool lazy = optimizer->settings->lazy || (sparse_update_is_exact(optimizer) &&
                                              optimizer->groups->items[group].weight_decay == 0);
    for (size_t i = 0; lazy && i < optimizer->sparse_count; i++) {
        UpdateSize size = {0};
        step_lazily(optimizer, optimizer->sparse[i], update, layers ? &size : NULL);
        optimizer->segments[optimizer->sparse[i]] = (Segment){0};
        if (layers && !ranks_own(optimizer->sharding.ranks))
            add_update_size(&layers[sparse_table(optimizer, i)->layer], size);
    }
    parameters->backend->ops->update(parameters->backend, layers ? optimizer->update_sizes : NULL,
                                     &update, optimizer->segments, parameters->count);
    for (size_t i = 0; layers && i < parameters->count; i++)
        if (sharding_counts(&optimizer->sharding, optimizer->ranges[i]))
            add_update_size(&layers[parameters->items[i]->layer], optimizer->update_sizes[i]);
}

static void measure_tensors(Optimizer *optimizer)
{
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    backend->ops->sum_squares(backend, optimizer->squares, parameters->gradients, optimizer->ranges,
                              parameters->count);
    backend->ops->wait(backend);
    for (size_t i = 0; i < parameters->count; i++)
        if (!sharding_counts(&optimizer->sharding, optimizer->ranges[i]))
            optimizer->squares[i] = 0;
    sharding_total(&optimizer->sharding, optimizer->squares, parameters->count);
}

/*
 * All-gathers the new weights. A measured update also all-gathers the gradient, for its histograms.
 */
static void share_step(Optimizer *optimizer, UpdateSize *layers)
{
    Parameters *parameters = optimizer->parameters;
    Sharding *sharding = &optimizer->sharding;
    sharding_all_gather(sharding, parameters->weights);
    sharding->tables_are_stale = true;
    parameters_note_change(parameters);
    if (!layers)
        return;
    sharding_total(sharding, (double *)layers, 2 * parameters->layer_count);
    sharding_all_gather(sharding, parameters->gradients);
}

void optimizer_step(Optimizer *optimizer, const OptimizerStep *step)
{
    if (optimizer->kind->clips_tensors)
        measure_tensors(optimizer);
    if (step->layer_update_sizes)
        memset(step->layer_update_sizes, 0,
               optimizer->parameters->layer_count * sizeof(UpdateSize));
    for (size_t i = 0; i < optimizer->groups->count; i++) {
        if (optimizer->groups->items[i].frozen)
            optimizer->groups->items[i].idle++;
        else
            step_group(optimizer, i, step);
    }
    if (optimizer->sharding.ranks)
        share_step(optimizer, step->layer_update_sizes);
}
