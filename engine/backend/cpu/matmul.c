/*
 * Matmuls. With AVX2, our own kernels are faster than the libraries, except for very large batches.
 * Those, and other processors, use oneDNN, which shares our OpenMP threads, or a CBLAS chosen at
 * configure time. 16-bit weights and adapters always take our kernels.
 */
#include <omp.h>

#include "engine/backend/cpu/operations.h"
#include "engine/base/memory.h"

#ifdef USE_CBLAS
#include <cblas.h>

static bool multiply(const Backend *backend, float *c, const float *a, const float *b,
                     const Matmul *p)
{
    (void)backend;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    cblas_sgemm(CblasRowMajor, p->transpose_a ? CblasTrans : CblasNoTrans,
                p->transpose_b ? CblasTrans : CblasNoTrans, m, n, k, 1, a, (int)matmul_a_stride(p),
                b, p->transpose_b ? k : n, p->accumulate ? 1 : 0, c, (int)matmul_c_stride(p));
    return true;
}
#else
#include <oneapi/dnnl/dnnl.h>

enum { SMALL_BATCH = 256, LEAST_SHARE = 32, SHARE_STEP = 16 };

/* Computes the given rows and columns of the result. */
static bool multiply_part(float *c, const float *a, const float *b, const Matmul *p, Range rows,
                          Range columns)
{
    size_t a_stride = matmul_a_stride(p), c_stride = matmul_c_stride(p);
    return dnnl_sgemm(p->transpose_a ? 'T' : 'N', p->transpose_b ? 'T' : 'N', (int64_t)rows.count,
                      (int64_t)columns.count, (int64_t)p->k, 1,
                      a + rows.offset * (p->transpose_a ? 1 : a_stride), (int64_t)a_stride,
                      b + columns.offset * (p->transpose_b ? p->k : 1),
                      (int64_t)(p->transpose_b ? p->k : p->n), p->accumulate ? 1 : 0,
                      c + rows.offset * c_stride + columns.offset,
                      (int64_t)c_stride) == dnnl_success;
}

/*
 * With a small batch, moving weights between the cores' caches costs more than moving the batch.
 * Each thread therefore keeps the same output units: it multiplies by their weights, computes their
 * gradients and updates them. oneDNN divides other shapes itself.
 */
static bool multiply(const Backend *backend, float *c, const float *a, const float *b,
                     const Matmul *p)
{
    const Range rows = {0, p->m}, columns = {0, p->n};
    size_t batch = p->transpose_a ? p->k : p->m, units = p->transpose_a ? p->m : p->n;
    size_t threads = (size_t)backend->threads;
    if (threads == 1 || batch > SMALL_BATCH || units < MAX(batch, threads * LEAST_SHARE))
        return multiply_part(c, a, b, p, rows, columns);

    size_t steps = CEIL_DIV(units, SHARE_STEP);
    bool ok = true;
    if (backend->serial)
        omp_set_num_threads(1);
#pragma omp parallel for reduction(&& : ok)
    for (size_t i = 0; i < threads; i++) {
        size_t from = i * steps / threads * SHARE_STEP, to = (i + 1) * steps / threads * SHARE_STEP;
        const Range own = {from, MIN(to, units) - from};
        ok &=
            multiply_part(c, a, b, p, p->transpose_a ? own : rows, p->transpose_a ? columns : own);
    }
    return ok;
}
#endif

enum {
    ROW_STEP = 6,
    FEWEST_BLOCK_ROWS = 48,
    DOT_STEP = 8,
    FLOPS_WORTH_THREADS = 1 << 18,
    WEIGHTS_WORTH_THREADS = 1 << 11
};

/* Part number `index` of `parts` nearly equal ones, each a whole number of steps. */
static Range share_of(size_t count, size_t step, size_t index, size_t parts)
{
    size_t steps = CEIL_DIV(count, step), from = MIN(index * steps / parts * step, count);
    return (Range){from, MIN((index + 1) * steps / parts * step, count) - from};
}

/* Threads with the same columns would each pack them, and threads with the same rows would each
 * read them from another core's cache. So this divides the longer side. Returns the parts of the
 * rows. */
static size_t choose_bands(const Matmul *p, size_t threads)
{
    size_t best = 1;
    for (size_t bands = 2; bands <= threads && p->m / bands >= FEWEST_BLOCK_ROWS; bands++)
        if (threads % bands == 0 &&
            p->m / bands + p->n * bands / threads <= p->m / best + p->n * best / threads)
            best = bands;
    return best;
}

static void multiply_packed(Backend *backend, float *c, const float *a, const void *b,
                            const Matmul *p)
{
    const Kernels *kernels = cpu_kernels(backend);
    bool is_small = p->m * p->n * p->k < FLOPS_WORTH_THREADS;
    size_t threads = backend->serial || is_small ? 1 : (size_t)backend->threads;
    size_t each = (size_t)PACKED_DEPTH * (PACKED_COLUMNS + PACKED_ROWS),
           bands = choose_bands(p, threads);
    size_t panel = kernels->vector_floats * (kernels->vector_floats == 16 ? 4 : 2);
    float *scratch = cpu_scratch(backend, threads * each * sizeof *scratch);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (size_t task = 0; task < (scratch ? threads : 0); task++) {
        const Range rows = share_of(p->m, ROW_STEP, task % bands, bands),
                    columns = share_of(p->n, panel, task / bands, threads / bands);
        for (size_t i = 0, strips = CEIL_DIV(columns.count, PACKED_COLUMNS); i < strips; i++) {
            Range strip = share_of(columns.count, panel, i, strips);
            strip.offset += columns.offset;
            kernels->multiply_block(c, a, b, p, rows, strip, scratch + each * task);
        }
    }
}

/* The weights come from main memory, which two cores read faster than one, even for an adapter. */
static void multiply_few_rows(Backend *backend, float *c, const float *a, const void *b,
                              const Matmul *p)
{
#pragma omp parallel if (p->n * p->k >= WEIGHTS_WORTH_THREADS)
    cpu_kernels(backend)->dot_rows(
        c, a, b, p,
        share_of(p->n, DOT_STEP, (size_t)omp_get_thread_num(), (size_t)omp_get_num_threads()));
}

void cpu_matmul_floats(Backend *backend, float *c, const float *a, const float *b, const Matmul *p)
{
    /* The library's last bits depend on how many threads it is offered. */
    bool serial = backend->serial;
    if (serial)
        omp_set_num_threads(backend->threads);
    if (!multiply(backend, c, a, b, p))
        ((Cpu *)backend)->failed = true;
    if (serial)
        omp_set_num_threads(1);
}

static bool suits_library(Backend *backend, const Matmul *p)
{
    enum { AVX2_FLOATS = 8, LARGE_BATCH = 2048 };
    return p->b_dtype == FLOAT_32 && p->scale == 0 &&
           (cpu_kernels(backend)->vector_floats != AVX2_FLOATS ||
            (p->transpose_a ? p->k : p->m) >= LARGE_BATCH);
}

void cpu_matmul(Backend *backend, void *c, const void *a, const void *b, const Matmul *p)
{
    backend->matmul_flops += 2 * (double)p->m * (double)p->n * (double)p->k;
    if (p->a_dtype == FLOAT_BF16)
        cpu_matmul_bf16(backend, c, a, b, p);
    else if (suits_library(backend, p))
        cpu_matmul_floats(backend, c, a, b, p);
    else if (p->m <= MOST_DOT_ROWS && p->transpose_b && !p->transpose_a)
        multiply_few_rows(backend, c, a, b, p);
    else
        multiply_packed(backend, c, a, b, p);
}
