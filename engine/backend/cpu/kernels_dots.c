/* Matmuls of a few rows, as in generation. */
#include "engine/backend/cpu/kernels_vectors.h"

enum { DOT_COLUMNS = 4, BYTES_AHEAD = 4096 };

/* `rows` rows of a, from `row` on, by four rows of b. */
ALWAYS_INLINE void dot_tile(float *c, const float *a, const void *b, const Matmul *p, size_t row,
                            Range columns, int rows, FloatForm form)
{
    Vector sums[2][DOT_COLUMNS] = {{{0}}};
    size_t starts[DOT_COLUMNS], whole = p->k / VECTOR_FLOATS * VECTOR_FLOATS;
    for (size_t j = 0; j < DOT_COLUMNS; j++)
        starts[j] = (columns.offset + MIN(j, columns.count - 1)) * p->k;
    const char *ahead = (const char *)b + starts[0] * float_form_bytes(form) +
                        MAX(BYTES_AHEAD, DOT_COLUMNS * p->k * float_form_bytes(form));
    a += row * p->k;
    for (size_t k = 0; k < whole; k += VECTOR_FLOATS) {
        for (size_t byte = 0; byte < DOT_COLUMNS * VECTOR_FLOATS * float_form_bytes(form);
             byte += 64)
            __builtin_prefetch(ahead + DOT_COLUMNS * k * float_form_bytes(form) + byte);
#pragma GCC unroll 8
        for (int i = 0; i < DOT_COLUMNS * rows; i++)
            sums[i % rows][i / rows] += *(const Vector *)(a + (size_t)(i % rows) * p->k + k) *
                                        elements(b, starts[i / rows] + k, form);
    }
#pragma GCC unroll 8
    for (int i = 0; i < DOT_COLUMNS * rows; i++) {
        size_t r = (size_t)(i % rows), j = (size_t)(i / rows);
        float sum = 0, *to = c + (row + r) * p->n + columns.offset + j;
        for (size_t lane = 0; lane < VECTOR_FLOATS; lane++)
            sum += sums[r][j][lane];
        for (size_t k = whole; k < p->k; k++)
            sum += a[r * p->k + k] * element(b, starts[j] + k, form);
        if (j < columns.count)
            *to = (p->accumulate ? *to : 0) + (p->scale != 0 ? p->scale : 1) * sum;
    }
}

/* a b' for a few rows of a, where the time goes to reading b. */
void KERNEL(dot_rows)(float *c, const float *a, const void *b, const Matmul *p, Range columns)
{
    for (size_t j = 0; j < columns.count; j += DOT_COLUMNS) {
        Range some = {columns.offset + j, MIN(DOT_COLUMNS, columns.count - j)};
        for (size_t row = 0; row + 1 < p->m; row += 2)
            FOR_FORM(p->b_form, dot_tile, c, a, b, p, row, some, 2);
        if (p->m % 2)
            FOR_FORM(p->b_form, dot_tile, c, a, b, p, p->m - 1, some, 1);
    }
}
