/* Operations on activations. Threads divide the rows, or for batch norm strips of columns. */
#include <omp.h>

#include "engine/backend/cpu/operations.h"
#include "engine/base/memory.h"

enum { CACHE_LINE_FLOATS = 16, LEAST_BAND_ROWS = 16, MOST_BANDS = 32 };

#define WORTH_THREADS(shape) ((shape)->rows * (shape)->columns >= PARALLEL_ELEMENTS)

/* A strip width that gives every thread a strip. */
static size_t strip_width(const Backend *backend, size_t columns)
{
    size_t threads = (size_t)backend->threads;
    size_t strips = CEIL_DIV(columns, threads * STRIP_COLUMNS) * threads;
    return CEIL_DIV(columns, strips * CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS;
}

static Range strip_at(size_t column, size_t width, size_t columns)
{
    return (Range){column, MIN(width, columns - column)};
}

void cpu_convert(Backend *backend, void *y, DType to, const void *x, DType from, size_t count)
{
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (size_t at = 0; at < count; at += PARALLEL_ELEMENTS)
        cpu_kernels(backend)->convert(float_at(y, at, to), to, float_at(x, at, from), from,
                                      MIN(PARALLEL_ELEMENTS, count - at));
}

void cpu_add(Backend *backend, void *y, const void *a, const void *b, size_t count, DType dtype)
{
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (size_t at = 0; at < count; at += PARALLEL_ELEMENTS) {
        void *to = float_at(y, at, dtype), *left = float_at(a, at, dtype),
             *right = float_at(b, at, dtype);
        if (dtype == FLOAT_32)
            cpu_kernels(backend)->add(to, left, right, MIN(PARALLEL_ELEMENTS, count - at));
        else
            cpu_kernels(backend)->add_halves(to, left, right, MIN(PARALLEL_ELEMENTS, count - at));
    }
}

void cpu_pointwise_forward(Backend *backend, void *y, const void *x, const Pointwise *p)
{
#pragma omp parallel for if (WORTH_THREADS(p))
    for (size_t row = 0; row < p->rows; row++)
        cpu_kernels(backend)->pointwise_row(y, x, p, row);
}

/*
 * Columns are summed within bands of rows, and then over the bands. The bands depend only on the
 * shape, not on the thread count.
 */
typedef struct Bands {
    size_t count, rows, stride;
    float *sums; /* [count, stride], followed by `stride` floats of scratch for each thread */
} Bands;

static Bands cut_bands(Backend *backend, size_t rows, size_t sums)
{
    size_t count = CLAMP(rows / LEAST_BAND_ROWS, 1, MOST_BANDS),
           stride = CEIL_DIV(sums, CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS;
    float *memory =
        cpu_scratch(backend, (count + (size_t)backend->threads) * stride * sizeof(float));
    return (Bands){memory ? count : 0, rows, stride, memory};
}

static size_t band_start(const Bands *bands, size_t band)
{
    return band * bands->rows / bands->count;
}

static float *begin_band(const Bands *bands, size_t band)
{
    return memset(bands->sums + band * bands->stride, 0, bands->stride * sizeof(float));
}

static float *own_scratch(const Bands *bands)
{
    return bands->sums + (bands->count + (size_t)omp_get_thread_num()) * bands->stride;
}

static void join_bands(Backend *backend, const Bands *bands, size_t first, size_t columns,
                       GradientSink sink)
{
    if (!sink.values || !bands->count)
        return;
#pragma omp parallel for if (bands->count * columns > PARALLEL_ELEMENTS)
    for (size_t column = 0; column < columns; column += STRIP_COLUMNS) {
        Range strip = strip_at(column, STRIP_COLUMNS, columns);
        float *total = bands->sums + first + column;
        for (size_t band = 1; band < bands->count; band++)
            cpu_kernels(backend)->add(total, total, total + band * bands->stride, strip.count);
        sink_strip(sink, total, strip);
    }
}

void cpu_pointwise_backward(Backend *backend, void *gradient, GradientSink bias, const void *x,
                            const Pointwise *p)
{
    Bands bands = cut_bands(backend, p->rows, p->columns);
#pragma omp parallel for if (WORTH_THREADS(p))
    for (size_t band = 0; band < bands.count; band++) {
        float *sums = bias.values ? begin_band(&bands, band) : NULL;
        for (size_t row = band_start(&bands, band), end = band_start(&bands, band + 1); row < end;
             row++)
            cpu_kernels(backend)->pointwise_backward_row(gradient, sums, x, p, row);
    }
    join_bands(backend, &bands, 0, p->columns, bias);
}

void cpu_gate_forward(Backend *backend, void *y, const Gating *g)
{
#pragma omp parallel for if (WORTH_THREADS(g))
    for (size_t row = 0; row < g->rows; row++)
        cpu_kernels(backend)->gate_row(y, g, row);
}

void cpu_gate_backward(Backend *backend, void *of_gate, void *of_up, const void *of_y,
                       const Gating *g)
{
#pragma omp parallel for if (WORTH_THREADS(g))
    for (size_t row = 0; row < g->rows; row++)
        cpu_kernels(backend)->gate_backward_row(of_gate, of_up, of_y, g, row);
}

void cpu_rotate(Backend *backend, void *x, const Rotation *r)
{
#pragma omp parallel for if (r->rows * r->heads * r->width >= PARALLEL_ELEMENTS)
    for (size_t row = 0; row < r->rows; row++)
        cpu_kernels(backend)->rotate_row(x, r, row);
}

void cpu_layer_norm_forward(Backend *backend, void *y, void *x, const Normalization *n)
{
    Bands bands = cut_bands(backend, 1, 2 * n->columns);
#pragma omp parallel for if (WORTH_THREADS(n))
    for (size_t row = 0; row < (bands.count ? n->rows : 0); row++)
        cpu_kernels(backend)->layer_norm_row(y, x, n, row, own_scratch(&bands));
}

void cpu_layer_norm_backward(Backend *backend, void *gradient, GradientSink gain,
                             GradientSink shift, const void *x, const Normalization *n)
{
    Bands bands = cut_bands(backend, n->rows, 3 * n->columns);
#pragma omp parallel for if (WORTH_THREADS(n))
    for (size_t band = 0; band < bands.count; band++) {
        float *sums = begin_band(&bands, band);
        for (size_t row = band_start(&bands, band), end = band_start(&bands, band + 1); row < end;
             row++)
            cpu_kernels(backend)->layer_norm_backward_row(gradient, sums, x, n, row,
                                                          own_scratch(&bands));
    }
    join_bands(backend, &bands, 0, n->columns, gain);
    join_bands(backend, &bands, n->columns, n->columns, shift);
    join_bands(backend, &bands, 2 * n->columns, n->columns, n->branch.bias_gradient);
}

void cpu_batch_norm_forward(Backend *backend, float *y, const float *x, const Normalization *n,
                            const RunningStatistics *running)
{
    size_t width = strip_width(backend, n->columns);
#pragma omp parallel for if (WORTH_THREADS(n))
    for (size_t column = 0; column < n->columns; column += width)
        cpu_kernels(backend)->batch_norm_strip(y, x, n, running,
                                               strip_at(column, width, n->columns));
}

void cpu_batch_norm_backward(Backend *backend, float *gradient, GradientSink gain,
                             GradientSink shift, const float *x, const Normalization *n)
{
    size_t width = strip_width(backend, n->columns);
#pragma omp parallel for if (WORTH_THREADS(n))
    for (size_t column = 0; column < n->columns; column += width)
        cpu_kernels(backend)->batch_norm_backward_strip(gradient, gain, shift, x, n,
                                                        strip_at(column, width, n->columns));
}

void cpu_lookup_forward(Backend *backend, void *y, const float *dense, const void *table,
                        const Lookup *l)
{
    size_t columns = l->dense_columns + l->fields * l->width;
#pragma omp parallel for if (l->rows * columns >= PARALLEL_ELEMENTS)
    for (size_t row = 0; row < l->rows; row++) {
        if (l->dense_columns)
            memcpy((float *)y + row * columns, dense + row * l->dense_columns,
                   l->dense_columns * sizeof *dense);
        cpu_kernels(backend)->lookup_row(y, table, l, row);
    }
}

/*
 * Each id's gradient is summed by one thread, in row order. Threads divide the fields; if there are
 * more threads than fields, they also divide each field's ids.
 */
void cpu_lookup_backward(Backend *backend, float *table_gradient, const void *gradient,
                         const Lookup *l)
{
    size_t threads =
        l->rows * l->fields * l->width >= PARALLEL_ELEMENTS ? (size_t)backend->threads : 1;
    size_t groups = MAX(MIN(l->fields, threads), 1), parts = threads / groups;
#pragma omp parallel for if (threads > 1)
    for (size_t task = 0; task < groups * parts; task++) {
        size_t first = task / parts * l->fields / groups,
               end = (task / parts + 1) * l->fields / groups;
        cpu_kernels(backend)->lookup_backward_part(table_gradient, gradient, l,
                                                   (Range){first, end - first},
                                                   (uint32_t)(task % parts), (uint32_t)parts);
    }
}

void cpu_loss(Backend *backend, float *losses, void *gradient, float *outputs, const float *targets,
              const Loss *loss)
{
#pragma omp parallel for if (WORTH_THREADS(loss))
    for (size_t row = 0; row < loss->rows; row++) {
        bool writes_bf16 = gradient && loss->gradient_dtype != FLOAT_32;
        size_t at = row * loss_stride(loss);
        losses[row] = cpu_kernels(backend)->loss_row(writes_bf16 ? outputs : gradient, outputs,
                                                     targets, loss, row);
        if (writes_bf16)
            cpu_kernels(backend)->narrow((uint16_t *)gradient + at, outputs + at, loss->columns);
    }
    bool is_padded = gradient && loss->padding_rows + loss->padding_columns;
    for (size_t row = 0; is_padded && row < loss->rows + loss->padding_rows; row++) {
        size_t first = row < loss->rows ? loss->columns : 0;
        memset(float_at(gradient, row * loss_stride(loss) + first, loss->gradient_dtype), 0,
               (loss_stride(loss) - first) * dtype_bytes(loss->gradient_dtype));
    }
}

void cpu_top_k(Backend *backend, TopKEntry *entries, const float *logits, const TopK *l)
{
#pragma omp parallel for if (WORTH_THREADS(l))
    for (size_t row = 0; row < l->rows; row++)
        cpu_kernels(backend)->top_k_row(entries, logits, l, row);
}
