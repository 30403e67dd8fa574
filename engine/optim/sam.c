/* The ascent step of the optimizers that take their gradient at perturbed weights. SAM (Foret et
 * al. 2021) moves the weights by rho g / |g|, and ASAM (Kwon et al. 2021) by rho w^2 g / |w g|.
 * Helen (Zhu et al. 2024) moves each row of a field's table by rho max(its share of occurrences,
 * bound) g / |the field's g|. */
#include "engine/optim/optimizer.h"

#define LEAST_NORM 1e-12

/*
 * The trained weights, in three ranges: Helen's table, and the rest of the network before and after
 * it.
 */
enum { TABLE, NET_BEFORE, NET_AFTER, PARTS };

static bool is_helen(const Optimizer *optimizer)
{
    return optimizer->ascent == ASCENT_HELEN;
}

static bool net_moves(const Optimizer *optimizer)
{
    return !is_helen(optimizer) || optimizer->settings->perturb_net;
}

/*
 * Returns the range of `part` if all its weights are perturbed and saved, and otherwise an empty
 * range.
 */
static Range moved_part(const Optimizer *optimizer, int part)
{
    const Parameters *parameters = optimizer->parameters;
    const Parameter *own = is_helen(optimizer) ? parameters->field_table : NULL;
    Range table = own ? (Range){own->offset, tensor_count(&own->tensor)} : (Range){0};
    size_t end = table.offset + table.count;
    const Range parts[PARTS] = {table, {0, table.offset}, {end, parameters->trained - end}};
    return (part == TABLE ? optimizer->whole_tables : net_moves(optimizer)) ? parts[part]
                                                                            : (Range){0};
}

/* Copies the weights to or from `saved_weights`, which holds the parts end to end. */
static void copy_weights(const Optimizer *optimizer, bool saving)
{
    Backend *backend = optimizer->parameters->backend;
    float *saved = optimizer->saved_weights;
    for (int part = 0; part < PARTS; part++) {
        Range range = moved_part(optimizer, part);
        float *live = optimizer->parameters->weights + range.offset;
        if (range.count)
            backend->ops->copy(backend, saving ? saved : live, saving ? live : saved,
                               range.count * sizeof(float));
        saved += range.count;
    }
}

bool sam_init(Optimizer *optimizer, Error *error)
{
    size_t floats = 0;
    for (int part = 0; part < PARTS; part++)
        floats += moved_part(optimizer, part).count;
    size_t fields = optimizer->rows.fields;
    return (optimizer->saved_weights =
                backend_floats(optimizer->parameters->backend, floats, error)) &&
           (optimizer->field_ranges = memory_array(fields, sizeof(Range), error)) &&
           (optimizer->field_squares = memory_array(fields, sizeof(double), error));
}

/* The second pass also uses buffer 0, so the saved rows must be in another. */
enum { GRADIENTS, SCALES, SAVED };

/*
 * Perturbs Helen's table. Returns its part of the squared norm that scales the rest of the
 * network's step.
 */
static double ascend_table(Optimizer *optimizer, bool adaptive)
{
    const TouchedRows *rows = &optimizer->rows;
    Backend *backend = rows->backend;
    const Tensor *table = &optimizer->parameters->field_table->tensor;
    const double rho = optimizer->settings->rho, bound = optimizer->settings->bound;
    bool whole = optimizer->whole_tables;
    size_t width = table->columns;
    rows_take(rows, rows->buffers[SAVED], table->data, width);
    rows_take(rows, rows->buffers[GRADIENTS], table->gradient, width);
    for (size_t f = 0; f < rows->fields; f++) {
        Range range = whole ? (Range){rows->field_starts[f],
                                      rows->field_starts[f + 1] - rows->field_starts[f]}
                            : rows->of_field[f];
        optimizer->field_ranges[f] = (Range){range.offset * width, range.count * width};
    }
    float *grads = whole ? table->gradient : rows->buffers[GRADIENTS];
    backend->ops->sum_squares(backend, optimizer->field_squares, grads, optimizer->field_ranges,
                              rows->fields);
    backend->ops->wait(backend);

    double squares = 0;
    for (size_t f = 0; f < rows->fields; f++) {
        double scale = rho / (sqrt(optimizer->field_squares[f]) + LEAST_NORM);
        Range range = optimizer->field_ranges[f];
        squares += optimizer->field_squares[f];
        if (whole)
            backend->ops->add_scaled(backend, (float *)table->data + range.offset,
                                     grads + range.offset, (float)(scale * bound), range.count);
        for (size_t i = rows->of_field[f].offset;
             i < rows->of_field[f].offset + rows->of_field[f].count; i++)
            rows->shares[i] = (float)(scale * MAX(rows->shares[i], bound));
    }
    backend->ops->upload(backend, rows->buffers[SCALES], rows->shares, rows->count * sizeof(float));
    backend->ops->put_rows(backend, table->data,
                           &(RowWrite){rows->count, width, rows->device_ids, rows->buffers[SAVED],
                                       rows->buffers[GRADIENTS], rows->buffers[SCALES]});
    if (!adaptive)
        return squares;
    size_t count = whole ? tensor_count(table) : rows->count * width;
    backend->ops->multiply(backend, grads, whole ? optimizer->saved_weights : rows->buffers[SAVED],
                           count);
    return backend_sum_squares(backend, grads, (Range){0, count});
}

/*
 * If the rest of the network is not perturbed, it keeps its first gradient, and the second pass
 * skips it.
 */
static void hold_net(Optimizer *optimizer, bool held)
{
    const Parameters *parameters = optimizer->parameters;
    for (size_t i = 0; !net_moves(optimizer) && i < parameters->count; i++) {
        Parameter *parameter = parameters->items[i];
        if (parameter != parameters->field_table)
            parameter->tensor.wants_gradient = !held && parameter->role != ROLE_STATISTIC &&
                                               !parameters->layers[parameter->layer].frozen;
    }
}

/*
 * Returns the squared norm of the range `net`, and leaves the direction of its ascent step in the
 * gradient.
 */
static double prepare_net(const Parameters *parameters, Range net, bool adaptive)
{
    Backend *backend = parameters->backend;
    float *weights = parameters->weights + net.offset,
          *gradients = parameters->gradients + net.offset;
    if (!net.count)
        return 0;
    if (adaptive)
        backend->ops->multiply(backend, gradients, weights, net.count);
    double squares = backend_sum_squares(backend, parameters->gradients, net);
    if (adaptive)
        backend->ops->multiply(backend, gradients, weights, net.count);
    return squares;
}

void sam_ascend(Optimizer *optimizer)
{
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    bool adaptive = optimizer->ascent == ASCENT_ASAM || optimizer->settings->adaptive;
    copy_weights(optimizer, true);
    double squares = is_helen(optimizer) ? ascend_table(optimizer, adaptive) : 0;
    for (int part = NET_BEFORE; part <= NET_AFTER; part++)
        squares += prepare_net(parameters, moved_part(optimizer, part), adaptive);
    float scale = (float)(optimizer->settings->rho / (sqrt(squares) + LEAST_NORM));
    for (int part = NET_BEFORE; part <= NET_AFTER; part++) {
        Range net = moved_part(optimizer, part);
        if (net.count)
            backend->ops->add_scaled(backend, parameters->weights + net.offset,
                                     parameters->gradients + net.offset, scale, net.count);
    }
    parameters_note_change(optimizer->parameters);
    hold_net(optimizer, true);
    optimizer_clear_rows(optimizer, false);
}

void sam_restore(Optimizer *optimizer)
{
    copy_weights(optimizer, false);
    if (is_helen(optimizer) && !optimizer->whole_tables) {
        const Tensor *table = &optimizer->parameters->field_table->tensor;
        rows_put(&optimizer->rows, table->data, optimizer->rows.buffers[SAVED], table->columns);
    }
    parameters_note_change(optimizer->parameters);
    hold_net(optimizer, false);
}
