/* Matmuls that the library cannot do, or does slowly: by weights in 16 bits, by a thin matrix, and
 * of a few rows. Each element's sum has one order, however the result is cut among threads. */
#include "engine/backend/cpu/kernels_private.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A tile of the result fills the registers. */
enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_FLOATS == 16 ? 4 : 2,
    PANEL = TILE_VECTORS * VECTOR_FLOATS
};

ALWAYS_INLINE float element(const void *b, size_t at, FloatForm form)
{
    return form == FLOAT_32 ? ((const float *)b)[at] : half_widen(((const uint16_t *)b)[at], form);
}

ALWAYS_INLINE Vector elements(const void *b, size_t at, FloatForm form)
{
    const void *halves = (const uint16_t *)b + at;
    if (form == FLOAT_32)
        return *(const Vector *)((const float *)b + at);
#if defined __AVX512F__
    __m256i bits = _mm256_loadu_si256(halves);
    return form == FLOAT_F16 ? (Vector)_mm512_cvtph_ps(bits)
                             : (Vector)_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16);
#elif defined __AVX2__
    __m128i bits = _mm_loadu_si128(halves);
    return form == FLOAT_F16 ? (Vector)_mm256_cvtph_ps(bits)
                             : (Vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16);
#else
    Vector values = {0};
    for (size_t i = 0; i < VECTOR_FLOATS; i++)
        values[i] = element(halves, i, form);
    return values;
#endif
}

/* Calls function(..., form) with the form as a constant. */
#define FOR_FORM(form, function, ...)                           \
    ((form) == FLOAT_32     ? function(__VA_ARGS__, FLOAT_32)   \
     : (form) == FLOAT_BF16 ? function(__VA_ARGS__, FLOAT_BF16) \
                            : function(__VA_ARGS__, FLOAT_F16))

ALWAYS_INLINE void widen_from(float *y, const void *b, size_t first, size_t count, FloatForm form)
{
    size_t i = 0;
    for (; i + VECTOR_FLOATS <= count; i += VECTOR_FLOATS)
        *(Vector *)(y + i) = elements(b, first + i, form);
    for (; i < count; i++)
        y[i] = element(b, first + i, form);
}

void KERNEL(widen)(float *y, const uint16_t *x, FloatForm form, size_t count)
{
    FOR_FORM(form, widen_from, y, x, 0, count);
}

/* Interleaving two vectors, as often as there are bits in a lane's number, transposes a square. */
#if VECTOR_FLOATS == 16
#define FIRST_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define SECOND_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif VECTOR_FLOATS == 8
#define FIRST_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define FIRST_HALVES 0, 4, 1, 5
#define SECOND_HALVES 2, 6, 3, 7
#endif
#if !defined __clang__ && __GNUC__ < 12
typedef int Order __attribute__((vector_size(sizeof(Vector))));
#define __builtin_shufflevector(a, b, ...) __builtin_shuffle(a, b, (Order){__VA_ARGS__})
#endif

/* Element (row, column) of the square goes to to[column * PANEL + row]. */
ALWAYS_INLINE void turn_square(float *to, const void *b, size_t first, size_t stride,
                               FloatForm form)
{
    Vector rows[VECTOR_FLOATS], next[VECTOR_FLOATS];
#pragma GCC unroll 16
    for (size_t i = 0; i < VECTOR_FLOATS; i++)
        rows[i] = elements(b, first + i * stride, form);
#pragma GCC unroll 4
    for (size_t round = 1; round < VECTOR_FLOATS; round *= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < VECTOR_FLOATS / 2; i++) {
            next[2 * i] =
                __builtin_shufflevector(rows[i], rows[i + VECTOR_FLOATS / 2], FIRST_HALVES);
            next[2 * i + 1] =
                __builtin_shufflevector(rows[i], rows[i + VECTOR_FLOATS / 2], SECOND_HALVES);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < VECTOR_FLOATS; i++)
            rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < VECTOR_FLOATS; i++)
        *(Vector *)(to + i * PANEL) = rows[i];
}

/* One panel, [depth.count, PANEL], of which the columns past the matrix's end are 0. */
ALWAYS_INLINE void pack_panel(float *panel, const void *b, const Matmul *p, Range depth,
                              Range columns, FloatForm form)
{
    if (columns.count < PANEL)
        memset(panel, 0, depth.count * PANEL * sizeof *panel);
    if (!p->transpose_b) {
        for (size_t k = 0; k < depth.count; k++)
            widen_from(panel + k * PANEL, b, (depth.offset + k) * p->n + columns.offset,
                       columns.count, form);
        return;
    }
    size_t squared =
        columns.count % VECTOR_FLOATS ? 0 : depth.count / VECTOR_FLOATS * VECTOR_FLOATS;
    for (size_t j = 0; j < columns.count; j++) {
        size_t first = (columns.offset + j) * p->k + depth.offset;
        for (size_t k = 0; j % VECTOR_FLOATS == 0 && k < squared; k += VECTOR_FLOATS)
            turn_square(panel + k * PANEL + j, b, first + k, p->k, form);
        for (size_t k = squared; k < depth.count; k++)
            panel[k * PANEL + j] = element(b, first + k, form);
    }
}

typedef struct Tile {
    float *c;
    const float *a, *panel;
    size_t rows, columns, depth;
    size_t c_stride, row_step, depth_step; /* the last two: of a */
    float scale;
    bool adds;
} Tile;

/* With fewer `vectors`, only the panel's first columns. */
ALWAYS_INLINE void multiply_tile(const Tile *t, size_t depth_step, int vectors)
{
    Vector sums[TILE_ROWS][TILE_VECTORS] = {{{0}}};
    const float *factors[TILE_ROWS];
#pragma GCC unroll 8
    for (size_t r = 0; r < TILE_ROWS; r++) {
        factors[r] = t->a + MIN(r, t->rows - 1) * t->row_step;
        __builtin_prefetch(t->c + r * t->c_stride, 1);
    }
    const Vector *from = (const Vector *)t->panel;
#pragma GCC unroll 4
    for (size_t at = 0; at < t->depth * depth_step; at += depth_step, from += TILE_VECTORS)
#pragma GCC unroll 24
        for (int i = 0; i < TILE_ROWS * vectors; i++)
            sums[i / vectors][i % vectors] += factors[i / vectors][at] * from[i % vectors];

    float spare[TILE_ROWS * PANEL];
    bool whole = t->rows == TILE_ROWS && t->columns == (size_t)vectors * VECTOR_FLOATS;
    float *c = whole ? t->c : spare;
    size_t stride = whole ? t->c_stride : PANEL;
    if (!whole)
        memset(spare, 0, sizeof spare);
    for (size_t r = 0; !whole && t->adds && r < t->rows; r++)
        memcpy(spare + r * PANEL, t->c + r * t->c_stride, t->columns * sizeof *c);
#pragma GCC unroll 24
    for (int i = 0; i < TILE_ROWS * vectors; i++) {
        Vector *to = (Vector *)(c + (size_t)(i / vectors) * stride) + i % vectors;
        *to = (t->adds ? *to : (Vector){0}) + t->scale * sums[i / vectors][i % vectors];
    }
    for (size_t r = 0; !whole && r < t->rows; r++)
        memcpy(t->c + r * t->c_stride, spare + r * PANEL, t->columns * sizeof *c);
}

static __attribute__((noinline)) void multiply_any_tile(const Tile *t)
{
    if (t->columns <= VECTOR_FLOATS)
        multiply_tile(t, t->depth_step, 1);
    else if (t->depth_step == 1)
        multiply_tile(t, 1, TILE_VECTORS);
    else
        multiply_tile(t, t->depth_step, TILE_VECTORS);
}

/* Those rows and up to PACKED_COLUMNS columns of the result. A part of b is packed to stay in the
 * second-level cache, and a tile's rows of a stay in the first while they pass over it. */
void KERNEL(multiply_block)(float *c, const float *a, const void *b, const Matmul *p, Range rows,
                            Range columns, float *scratch)
{
    Tile t = {.c_stride = p->n,
              .row_step = p->transpose_a ? 1 : p->k,
              .depth_step = p->transpose_a ? p->m : 1,
              .scale = p->scale != 0 ? p->scale : 1};
    size_t step = CEIL_DIV(p->k, CEIL_DIV(p->k, PACKED_DEPTH) * 16) * 16;
    for (size_t first = 0; first < p->k; first += step) {
        t.depth = MIN(step, p->k - first);
        t.adds = p->accumulate || first;
        for (size_t j = 0; j < columns.count; j += PANEL)
            FOR_FORM(p->b_form, pack_panel, scratch + j * t.depth, b, p, (Range){first, t.depth},
                     (Range){columns.offset + j, MIN(PANEL, columns.count - j)});
        for (size_t row = rows.offset; row < rows.offset + rows.count; row += TILE_ROWS) {
            t.rows = MIN(TILE_ROWS, rows.offset + rows.count - row);
            t.a = a + row * t.row_step + first * t.depth_step;
            for (size_t j = 0; j < columns.count; j += PANEL) {
                t.c = c + row * p->n + columns.offset + j;
                t.panel = scratch + j * t.depth;
                t.columns = MIN(PANEL, columns.count - j);
                multiply_any_tile(&t);
            }
        }
    }
}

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
