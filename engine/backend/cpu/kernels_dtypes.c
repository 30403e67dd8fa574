/* Values that are stored in 16 bits. */
#include "engine/backend/cpu/kernels_vectors.h"

void KERNEL(widen)(float *y, const uint16_t *x, DType dtype, size_t count)
{
    FOR_DTYPE(dtype, widen_from, y, x, 0, count);
}

void KERNEL(narrow)(uint16_t *y, const float *x, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] = bf16_round(x[i]);
}

void KERNEL(convert)(void *y, DType to, const void *x, DType from, size_t count)
{
    float scratch[STRIP_COLUMNS];
    if (to == from)
        memcpy(y, x, count * dtype_bytes(to));
    for (size_t at = 0; to != from && at < count; at += STRIP_COLUMNS) {
        Range strip = {at, MIN(STRIP_COLUMNS, count - at)};
        floats_keep(y, strip, floats_of(floats_for(scratch, y, at, to), x, strip, from), to);
    }
}

void KERNEL(add_halves)(uint16_t *y, const uint16_t *a, const uint16_t *b, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] = bf16_round(half_widen(a[i], FLOAT_BF16) + half_widen(b[i], FLOAT_BF16));
}

/* Scales a matmul's fp32 `sums`, and writes or adds them to `c` in its dtype. */
void KERNEL(deliver_sums)(void *c, const float *sums, size_t count, const Matmul *p)
{
    float scale = p->scale != 0 ? p->scale : 1, *floats = c;
    uint16_t *halves = c;
    bool adds = p->accumulate;
    if (p->c_dtype == FLOAT_32) {
        for (size_t i = 0; i < count; i++)
            floats[i] = (adds ? floats[i] : 0) + scale * sums[i];
        return;
    }
#pragma omp simd
    for (size_t i = 0; i < (adds ? count : 0); i++)
        halves[i] = bf16_round(half_widen(halves[i], FLOAT_BF16) + scale * sums[i]);
#pragma omp simd
    for (size_t i = 0; i < (adds ? 0 : count); i++)
        halves[i] = bf16_round(scale * sums[i]);
}
