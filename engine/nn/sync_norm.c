#include "engine/nn/sync_norm.h"

#include "engine/distributed/ranks.h"

/*
 * The result of an all-gather. Each rank gives two numbers for each column, and then its row count.
 */
typedef struct Gathered {
    float *all, *own;
    size_t stride, ranks;
    double rows;
} Gathered;

static Gathered all_gather_columns(Tape *tape, const float *first, const float *second,
                                   const Normalization *n)
{
    Ranks *ranks = tape->pass.ranks;
    size_t columns = n->columns;
    Gathered m = {.stride = 2 * columns + 1, .ranks = (size_t)ranks->size};
    if (!(m.all = tape_host(tape, m.ranks * m.stride, sizeof(float))))
        return m;
    m.own = m.all + (size_t)ranks->rank * m.stride;
    tape->backend->ops->download_async(tape->backend, m.own, first, columns * sizeof(float));
    tape->backend->ops->download(tape->backend, m.own + columns, second, columns * sizeof(float));
    m.own[2 * columns] = tape->pass.is_padding ? 0 : (float)n->rows;
    ranks_all_gather(ranks, m.all, m.ranks * m.stride * sizeof(float));
    ranks_wait(ranks, &(Error){0}); /* a failure is reported again at the end of the pass */
    for (size_t rank = 0; rank < m.ranks; rank++)
        m.rows += m.all[rank * m.stride + 2 * columns];
    return m;
}

static float *fetch(Tape *tape, const float *device, size_t count)
{
    float *host = tape_host(tape, count, sizeof *host);
    if (host)
        tape->backend->ops->download(tape->backend, host, device, count * sizeof *host);
    return host;
}

/*
 * Combines the ranks' means and variances for `column`. Returns the mean, and sets *squares to the
 * sum of squared deviations from it.
 */
static double pool(const Gathered *m, size_t column, double *squares)
{
    size_t columns = m->stride / 2;
    double mean = 0;
    for (const float *of = m->all; of < m->all + m->ranks * m->stride; of += m->stride)
        mean += of[2 * columns] * (double)of[column] / m->rows;
    *squares = 0;
    for (const float *of = m->all; of < m->all + m->ranks * m->stride; of += m->stride)
        *squares += of[2 * columns] * pow(of[column] - mean, 2) +
                    fmax(of[2 * columns] - 1, 0) * of[columns + column];
    return mean;
}

void sync_norm_forward(Tape *tape, float *y, const float *x, const Normalization *n,
                       const RunningStatistics *running)
{
    Backend *backend = tape->backend;
    size_t columns = n->columns, bytes = columns * sizeof(float);
    float *device = tape_floats(tape, 2 * columns),
          *pooled = tape_host(tape, 2 * columns, sizeof *pooled);
    float *means = fetch(tape, running->mean, columns),
          *variances = fetch(tape, running->variance, columns);
    if (tape->failed_bytes)
        return;
    backend->ops->zero(backend, device, 2 * bytes);
    backend->ops->batch_norm_forward(backend, y, x, n,
                                     &(RunningStatistics){device, device + columns, 1, false});
    Gathered m = all_gather_columns(tape, n->mean, device + columns, n);
    for (size_t i = 0; m.all && i < columns; i++) {
        double squares, mean = pool(&m, i, &squares);
        pooled[i] = (float)mean;
        pooled[columns + i] = (float)(squares / m.rows);
        if (m.rows > 1) {
            means[i] += running->momentum * (pooled[i] - means[i]);
            variances[i] += running->momentum * ((float)(squares / (m.rows - 1)) - variances[i]);
        }
    }
    backend->ops->upload(backend, running->mean, means, bytes);
    backend->ops->upload(backend, running->variance, variances, bytes);
    backend->ops->upload(backend, device, pooled, 2 * bytes);
    backend->ops->batch_norm_forward(backend, y, x, n,
                                     &(RunningStatistics){device, device + columns, 0, true});
}

/*
 * The usual backward pass subtracts gain * inverse * (mean(dy) + z mean(dy z)), using this rank's
 * means. Using the means over all ranks instead changes each column by a z + b. That correction is
 * one more normalisation, with gain a and shift b.
 */
void sync_norm_backward(Tape *tape, float *gradient, Tensor *gain, Tensor *shift, const float *x,
                        const Normalization *n)
{
    Backend *backend = tape->backend;
    size_t columns = n->columns, count = n->rows * columns;
    float *sums = tape_floats(tape, 2 * columns), *correction = tape_floats(tape, count),
          *spare = tape_floats(tape, 2 * columns);
    float *gains = fetch(tape, n->gain, columns),
          *inverses = fetch(tape, n->inverse_deviation, columns);
    float *host = tape_host(tape, 3 * columns, sizeof *host); /* a, b and the variance */
    if (tape->failed_bytes)
        return;
    backend->ops->batch_norm_backward(backend, gradient, (GradientSink){sums, false},
                                      (GradientSink){sums + columns, false}, x, n);
    tape_add_gradient(tape, gain, sums);
    tape_add_gradient(tape, shift, sums + columns);
    Gathered m = all_gather_columns(tape, sums, sums + columns, n);
    if (!m.all || tape->pass.is_padding)
        return;
    for (size_t i = 0; i < 2 * columns; i++) {
        double total = 0, inverse = inverses[i % columns];
        for (size_t rank = 0; rank < m.ranks; rank++)
            total += m.all[rank * m.stride + i];
        host[i] =
            (float)(gains[i % columns] * inverse * (m.own[i] / (double)n->rows - total / m.rows));
        host[2 * columns + i % columns] = (float)(1 / (inverse * inverse));
    }
    float *device = tape_upload(tape, host, 3 * columns * sizeof *host);
    if (!device)
        return;
    backend->ops->batch_norm_forward(backend, correction, x,
                                     &(Normalization){n->rows, columns, 0, device, device + columns,
                                                      spare, .inverse_deviation = spare + columns},
                                     &(RunningStatistics){n->mean, device + 2 * columns, 0, true});
    backend->ops->add(backend, gradient, gradient, correction, count, FLOAT_32);
}
