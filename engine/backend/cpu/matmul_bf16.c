/*
 * Matmuls of bf16 matrices, with sums in 32 bits. oneDNN does them if the processor has bf16
 * instructions; otherwise both operands are converted to fp32.
 */
#include "engine/backend/cpu/cpu.h"
#include "engine/backend/cpu/operations.h"
#include "engine/base/memory.h"

enum { SHARE_STEP = 16, FLOPS_WORTH_THREADS = 1 << 19 };

/* Stores `sums` in the given rows and columns of c. `sums` is [m, n]. */
static void deliver(Backend *backend, void *c, float *sums, const Matmul *p, Range rows,
                    Range columns)
{
    for (size_t row = rows.offset; row < rows.offset + rows.count; row++) {
        void *to = float_at(c, row * matmul_c_stride(p) + columns.offset, p->c_dtype);
        cpu_kernels(backend)->deliver_sums(to, sums + row * p->n + columns.offset, columns.count,
                                           p);
    }
}

static void multiply_widened(Backend *backend, void *c, const uint16_t *a, const uint16_t *b,
                             const Matmul *p)
{
    float *sums = cpu_scratch(backend, (p->m * p->n + (p->m + p->n) * p->k) * sizeof *sums);
    if (!sums)
        return;
    float *wide_a = sums + p->m * p->n, *wide_b = wide_a + p->m * p->k;
    size_t a_rows = p->transpose_a ? p->k : p->m, a_columns = p->transpose_a ? p->m : p->k;
    for (size_t row = 0; row < a_rows; row++)
        cpu_kernels(backend)->widen(wide_a + row * a_columns, a + row * matmul_a_stride(p),
                                    FLOAT_BF16, a_columns);
    cpu_convert(backend, wide_b, FLOAT_32, b, FLOAT_BF16, p->k * p->n);
    cpu_matmul_floats(backend, sums, wide_a, wide_b,
                      &(Matmul){p->m, p->n, p->k, p->transpose_a, .transpose_b = p->transpose_b});
    deliver(backend, c, sums, p, (Range){0, p->m}, (Range){0, p->n});
}

#if defined HAVE_DNNL_GEMM_BF16BF16F32 && defined __x86_64__
/*
 * The bf16 version of dnnl_sgemm. oneDNN 2 and 3 export it without a header, so configure looks for
 * it. oneDNN's matmul primitive is no use here: it compiles code for each new shape, and nearly
 * every batch of text has a new shape.
 */
int dnnl_gemm_bf16bf16f32(char transpose_a, char transpose_b, int64_t m, int64_t n, int64_t k,
                          float alpha, const uint16_t *a, int64_t a_stride, const uint16_t *b,
                          int64_t b_stride, float beta, float *c, int64_t c_stride);

const char *cpu_lacks_bf16(Backend *backend)
{
    return cpu_kernels(backend) == &kernels_avx512 && __builtin_cpu_supports("avx512bf16")
               ? NULL
               : "needs a processor with AVX512-BF16 or AMX";
}

static bool multiply_part(float *sums, const uint16_t *a, const uint16_t *b, const Matmul *p,
                          Range rows, Range columns)
{
    bool final = p->c_dtype == FLOAT_32;
    size_t a_stride = matmul_a_stride(p), stride = final ? matmul_c_stride(p) : p->n;
    return !dnnl_gemm_bf16bf16f32(
        p->transpose_a ? 'T' : 'N', p->transpose_b ? 'T' : 'N', (int64_t)rows.count,
        (int64_t)columns.count, (int64_t)p->k, final && p->scale != 0 ? p->scale : 1,
        a + rows.offset * (p->transpose_a ? 1 : a_stride), (int64_t)a_stride,
        b + columns.offset * (p->transpose_b ? p->k : 1), (int64_t)(p->transpose_b ? p->k : p->n),
        final && p->accumulate ? 1 : 0, sums + rows.offset * stride + columns.offset,
        (int64_t)stride);
}

/* The threads divide the result's longer side, and each rounds its own sums. */
void cpu_matmul_bf16(Backend *backend, void *c, const uint16_t *a, const uint16_t *b,
                     const Matmul *p)
{
    if (cpu_lacks_bf16(backend)) {
        multiply_widened(backend, c, a, b, p);
        return;
    }
    float *sums = p->c_dtype == FLOAT_32 ? c : cpu_scratch(backend, p->m * p->n * sizeof *sums);
    size_t side = MAX(p->m, p->n), steps = CEIL_DIV(side, SHARE_STEP);
    size_t parts =
        p->m * p->n * p->k < FLOPS_WORTH_THREADS ? 1 : MIN((size_t)backend->threads, steps);
    bool ok = true;
#pragma omp parallel for reduction(&& : ok) if (parts > 1)
    for (size_t i = 0; i < (sums ? parts : 0); i++) {
        size_t from = i * steps / parts * SHARE_STEP, to = (i + 1) * steps / parts * SHARE_STEP;
        Range rows = {0, p->m}, columns = {0, p->n};
        *(p->m > p->n ? &rows : &columns) = (Range){from, MIN(to, side) - from};
        ok &= multiply_part(sums, a, b, p, rows, columns);
        if (sums != c)
            deliver(backend, c, sums, p, rows, columns);
    }
    ((Cpu *)backend)->failed |= !ok;
}
#else
const char *cpu_lacks_bf16(Backend *backend)
{
    (void)backend;
    return "needs a build with oneDNN, and a processor with AVX512-BF16 or AMX";
}

void cpu_matmul_bf16(Backend *backend, void *c, const uint16_t *a, const uint16_t *b,
                     const Matmul *p)
{
    multiply_widened(backend, c, a, b, p);
}
#endif
