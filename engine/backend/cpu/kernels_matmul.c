/*
 * Matmuls that the BLAS library cannot do or does slowly: by 16-bit weights, or by a thin matrix.
 * Each element is summed in a fixed order, however the result is divided among threads.
 */
#include "engine/backend/cpu/kernels_vectors.h"

/* A tile of the result fills the registers. */
enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_FLOATS == 16 ? 4 : 2,
    PANEL = TILE_VECTORS * VECTOR_FLOATS
};

/* Packs one panel of b: [depth.count, PANEL]. Columns past the matrix's end are 0. */
ALWAYS_INLINE void pack_panel(float *panel, const void *b, const Matmul *p, Range depth,
                              Range columns, DType dtype)
{
    if (columns.count < PANEL)
        memset(panel, 0, depth.count * PANEL * sizeof *panel);
    if (!p->transpose_b) {
        for (size_t k = 0; k < depth.count; k++)
            widen_from(panel + k * PANEL, b, (depth.offset + k) * p->n + columns.offset,
                       columns.count, dtype);
        return;
    }
    size_t squared =
        columns.count % VECTOR_FLOATS ? 0 : depth.count / VECTOR_FLOATS * VECTOR_FLOATS;
    for (size_t j = 0; j < columns.count; j++) {
        size_t first = (columns.offset + j) * p->k + depth.offset;
        for (size_t k = 0; j % VECTOR_FLOATS == 0 && k < squared; k += VECTOR_FLOATS)
            transpose_square(panel + k * PANEL + j, PANEL, b, first + k, p->k, VECTOR_FLOATS,
                             dtype);
        for (size_t k = squared; k < depth.count; k++)
            panel[k * PANEL + j] = element(b, first + k, dtype);
    }
}

typedef struct Tile {
    float *c;
    const float *a, *panel;
    size_t rows, columns, depth;
    size_t c_stride, row_step, depth_step; /* `row_step` and `depth_step` are a's strides */
    float scale;
    bool adds;
} Tile;

/* Computes one tile, from the first `vectors` vectors of each row of the panel. */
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

/*
 * Computes `rows` and up to PACKED_COLUMNS `columns` of the result. A block of b is packed to stay
 * in the L2 cache, and a tile's rows of a stay in L1 while they are multiplied by it.
 */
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
            FOR_DTYPE(p->b_dtype, pack_panel, scratch + j * t.depth, b, p, (Range){first, t.depth},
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
