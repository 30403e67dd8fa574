/* Matmuls of a few rows, as in generation. */
#include "engine/backend/cpu/kernels_vectors.h"

enum { DOT_COLUMNS = 4, BYTES_AHEAD = 4096 };

typedef float Four __attribute__((vector_size(DOT_COLUMNS * sizeof(float)), aligned(4)));

/* Adds each vector's two halves, and interleaves the results: even lanes from a, odd from b. */
ALWAYS_INLINE Vector fold(Vector a, Vector b)
{
    return __builtin_shufflevector(a, b, FIRST_HALVES) +
           __builtin_shufflevector(a, b, SECOND_HALVES);
}

/* The sum of each vector's lanes. Short rows would otherwise spend most of their time here. */
ALWAYS_INLINE Four totals_of(const Vector sums[DOT_COLUMNS])
{
    union {
        Vector whole;
        Four parts[VECTOR_FLOATS / DOT_COLUMNS];
    } folded = {fold(fold(sums[0], sums[2]), fold(sums[1], sums[3]))};
    Four totals = folded.parts[0];
#pragma GCC unroll 4
    for (size_t i = 1; i < COUNT_OF(folded.parts); i++)
        totals += folded.parts[i];
    return totals;
}

/* Multiplies `rows` rows of a, starting at `row`, by four rows of b. */
ALWAYS_INLINE void dot_tile(float *c, const float *a, const void *b, const Matmul *p, size_t row,
                            Range columns, int rows, DType dtype)
{
    Vector sums[2][DOT_COLUMNS] = {{{0}}};
    size_t starts[DOT_COLUMNS], whole = p->k / VECTOR_FLOATS * VECTOR_FLOATS;
#pragma GCC unroll 4
    for (size_t j = 0; j < DOT_COLUMNS; j++)
        starts[j] = (columns.offset + MIN(j, columns.count - 1)) * p->k;
    const char *ahead = (const char *)b + starts[0] * dtype_bytes(dtype) +
                        MAX(BYTES_AHEAD, DOT_COLUMNS * p->k * dtype_bytes(dtype));
    size_t stride = matmul_a_stride(p);
    a += row * stride;
    for (size_t k = 0; k < whole; k += VECTOR_FLOATS) {
        for (size_t byte = 0; byte < DOT_COLUMNS * VECTOR_FLOATS * dtype_bytes(dtype); byte += 64)
            __builtin_prefetch(ahead + DOT_COLUMNS * k * dtype_bytes(dtype) + byte);
#pragma GCC unroll 8
        for (int i = 0; i < DOT_COLUMNS * rows; i++)
            sums[i % rows][i / rows] += *(const Vector *)(a + (size_t)(i % rows) * stride + k) *
                                        elements(b, starts[i / rows] + k, dtype);
    }
#pragma GCC unroll 2
    for (size_t r = 0; r < (size_t)rows; r++) {
        Four totals = totals_of(sums[r]);
        for (size_t k = whole; k < p->k; k++)
            for (size_t j = 0; j < DOT_COLUMNS; j++)
                totals[j] += a[r * stride + k] * element(b, starts[j] + k, dtype);
        totals *= p->scale != 0 ? p->scale : 1;
        float *to = c + (row + r) * matmul_c_stride(p) + columns.offset;
        if (columns.count == DOT_COLUMNS)
            *(Four *)to = p->accumulate ? *(Four *)to + totals : totals;
        for (size_t j = 0; columns.count < DOT_COLUMNS && j < columns.count; j++)
            to[j] = (p->accumulate ? to[j] : 0) + totals[j];
    }
}

/* c = a b' when a has few rows, so that reading b takes most of the time. */
void KERNEL(dot_rows)(float *c, const float *a, const void *b, const Matmul *p, Range columns)
{
    for (size_t j = 0; j < columns.count; j += DOT_COLUMNS) {
        Range some = {columns.offset + j, MIN(DOT_COLUMNS, columns.count - j)};
        for (size_t row = 0; row + 1 < p->m; row += 2)
            FOR_DTYPE(p->b_dtype, dot_tile, c, a, b, p, row, some, 2);
        if (p->m % 2)
            FOR_DTYPE(p->b_dtype, dot_tile, c, a, b, p, p->m - 1, some, 1);
    }
}
