/* The optimizers that take their gradient uphill. SAM (Foret et al. 2021) moves the weights by
 * rho g / |g|, and ASAM (Kwon et al. 2021) by rho w^2 g / |w g|. Helen (Zhu et al. 2024) moves each
 * row of a field's table by rho max(its share of occurrences, bound) g / |the field's g|. */
#include "engine/optim/optimizer.h"

#define LEAST_NORM 1e-12

static bool is_helen(const Optimizer *optimizer)
{
    return text_equal(optimizer->settings->kind, "helen");
}

/* All that is not in Helen's table, which comes first. */
static Range net_of(const Optimizer *optimizer)
{
    const Parameters *parameters = optimizer->parameters;
    size_t table = is_helen(optimizer) ? tensor_count(&parameters->items[0]->tensor) : 0;
    return (Range){table, parameters->trained - table};
}

static bool net_moves(const Optimizer *optimizer)
{
    return !is_helen(optimizer) || optimizer->settings->perturb_net;
}

/* The weights that are copied whole. */
static Range copied_range(const Optimizer *optimizer)
{
    Range net = net_of(optimizer);
    size_t first = optimizer->whole_tables ? 0 : net.offset;
    return (Range){first, net.offset + (net_moves(optimizer) ? net.count : 0) - first};
}

bool optimizer_init_climb(Optimizer *optimizer, Error *error)
{
    size_t fields = optimizer->rows.fields;
    return (optimizer->unmoved = backend_floats(optimizer->parameters->backend,
                                                copied_range(optimizer).count, error)) &&
           (optimizer->field_ranges = memory_array(fields, sizeof(Range), error)) &&
           (optimizer->field_squares = memory_array(fields, sizeof(double), error));
}

static double squares_of(Backend *backend, const float *values, Range range)
{
    double squares;
    backend->ops->sum_squares(backend, &squares, values, &range, 1);
    return squares;
}

/* The first buffer is also used during the second pass, so the saved rows are elsewhere. */
enum { SLOPES, SCALES, SAVED };

/* Returns the table's part of the squared norm that the net's move is divided by. */
static double climb_table(Optimizer *optimizer, bool adaptive)
{
    const TouchedRows *rows = &optimizer->rows;
    Backend *backend = rows->backend;
    const Tensor *table = &optimizer->parameters->items[0]->tensor;
    const double rho = optimizer->settings->rho, bound = optimizer->settings->bound;
    bool whole = optimizer->whole_tables;
    size_t width = table->columns;
    rows_take(rows, rows->buffers[SAVED], table->data, width);
    rows_take(rows, rows->buffers[SLOPES], table->gradient, width);
    for (size_t f = 0; f < rows->fields; f++) {
        Range range = whole ? (Range){rows->field_starts[f],
                                      rows->field_starts[f + 1] - rows->field_starts[f]}
                            : rows->of_field[f];
        optimizer->field_ranges[f] = (Range){range.offset * width, range.count * width};
    }
    float *slopes = whole ? table->gradient : rows->buffers[SLOPES];
    backend->ops->sum_squares(backend, optimizer->field_squares, slopes, optimizer->field_ranges,
                              rows->fields);

    double squares = 0;
    for (size_t f = 0; f < rows->fields; f++) {
        double scale = rho / (sqrt(optimizer->field_squares[f]) + LEAST_NORM);
        Range range = optimizer->field_ranges[f];
        squares += optimizer->field_squares[f];
        if (whole)
            backend->ops->add_scaled(backend, table->data + range.offset, slopes + range.offset,
                                     (float)(scale * bound), range.count);
        for (size_t i = rows->of_field[f].offset;
             i < rows->of_field[f].offset + rows->of_field[f].count; i++)
            rows->shares[i] = (float)(scale * MAX(rows->shares[i], bound));
    }
    backend->ops->upload(backend, rows->buffers[SCALES], rows->shares, rows->count * sizeof(float));
    backend->ops->put_rows(backend, table->data,
                           &(RowWrite){rows->count, width, rows->device_ids, rows->buffers[SAVED],
                                       rows->buffers[SLOPES], rows->buffers[SCALES]});
    if (!adaptive)
        return squares;
    size_t count = whole ? tensor_count(table) : rows->count * width;
    backend->ops->multiply(backend, slopes, whole ? optimizer->unmoved : rows->buffers[SAVED],
                           count);
    return squares_of(backend, slopes, (Range){0, count});
}

/* A net that does not move keeps its first gradient, so the second pass spends nothing on it. */
static void hold_net(Optimizer *optimizer, bool held)
{
    const Parameters *parameters = optimizer->parameters;
    for (size_t i = 1; !net_moves(optimizer) && i < parameters->count; i++) {
        Parameter *parameter = parameters->items[i];
        parameter->tensor.wants_gradient = !held && parameter->role != ROLE_STATISTIC &&
                                           !parameters->layers[parameter->layer].frozen;
    }
}

void optimizer_climb(Optimizer *optimizer)
{
    const OptimizerSettings *settings = optimizer->settings;
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    Range net = net_of(optimizer), copied = copied_range(optimizer);
    float *weights = parameters->weights + net.offset,
          *gradients = parameters->gradients + net.offset;
    bool adaptive = text_equal(settings->kind, "asam") || settings->adaptive;
    backend->ops->copy(backend, optimizer->unmoved, parameters->weights + copied.offset,
                       copied.count * sizeof(float));
    double squares = is_helen(optimizer) ? climb_table(optimizer, adaptive) : 0;
    if (net_moves(optimizer)) {
        if (adaptive)
            backend->ops->multiply(backend, gradients, weights, net.count);
        squares += squares_of(backend, parameters->gradients, net);
        if (adaptive)
            backend->ops->multiply(backend, gradients, weights, net.count);
        backend->ops->add_scaled(backend, weights, gradients,
                                 (float)(settings->rho / (sqrt(squares) + LEAST_NORM)), net.count);
    }
    hold_net(optimizer, true);
    optimizer_clear_rows(optimizer, false);
}

void optimizer_return(Optimizer *optimizer)
{
    const Parameters *parameters = optimizer->parameters;
    const Tensor *table = &parameters->items[0]->tensor;
    Range copied = copied_range(optimizer);
    parameters->backend->ops->copy(parameters->backend, parameters->weights + copied.offset,
                                   optimizer->unmoved, copied.count * sizeof(float));
    if (is_helen(optimizer) && !optimizer->whole_tables)
        rows_put(&optimizer->rows, table->data, optimizer->rows.buffers[SAVED], table->columns);
    hold_net(optimizer, false);
}
