/*
 * Matmuls with packed operands. Each element is summed in a fixed order, however the result is
 * divided among threads.
 */
#include "engine/backend/cpu/kernels_vectors.h"

/* A tile of the result fills the registers. */
enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_FLOATS == 16 ? 4 : 2,
    PANEL = TILE_VECTORS * VECTOR_FLOATS
};

enum { LINE_BYTES = 64, ROWS_AHEAD = 8 };

ALWAYS_INLINE void prefetch_bytes(const void *first, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)first + at, 0, 2);
}

/* These two pack a block of b as panels of [depth.count, PANEL]. Each reads b along its rows. */
ALWAYS_INLINE void pack_rows(float *panels, const void *b, const Matmul *p, Range depth,
                             Range columns, DType dtype)
{
    size_t whole = columns.count / PANEL * PANEL;
    for (size_t k = 0; k < depth.count; k++) {
        size_t first = (depth.offset + k) * p->n + columns.offset;
        if (k + ROWS_AHEAD < depth.count)
            prefetch_bytes(float_at(b, first + ROWS_AHEAD * p->n, dtype),
                           columns.count * dtype_bytes(dtype));
        for (size_t j = 0; j < whole; j += PANEL)
#pragma GCC unroll 4
            for (size_t i = 0; i < PANEL; i += VECTOR_FLOATS)
                *(Vector *)(panels + j * depth.count + k * PANEL + i) =
                    elements(b, first + j + i, dtype);
        widen_from(panels + whole * depth.count + k * PANEL, b, first + whole,
                   columns.count - whole, dtype);
    }
}

ALWAYS_INLINE void pack_transposed(float *panels, const void *b, const Matmul *p, Range depth,
                                   Range columns, DType dtype)
{
    size_t squared = depth.count / VECTOR_FLOATS * VECTOR_FLOATS;
    for (size_t j = 0; j < columns.count; j += VECTOR_FLOATS) {
        size_t count = MIN(VECTOR_FLOATS, columns.count - j),
               first = (columns.offset + j) * p->k + depth.offset;
        float *to = panels + j / PANEL * PANEL * depth.count + j % PANEL;
        bool has_next = j + (size_t)2 * VECTOR_FLOATS <= columns.count;
        for (size_t k = 0; k < squared; k += VECTOR_FLOATS) {
#pragma GCC unroll 16
            for (size_t i = 0; i < VECTOR_FLOATS; i++)
                if (has_next && k * dtype_bytes(dtype) % LINE_BYTES == 0)
                    __builtin_prefetch(float_at(b, first + (VECTOR_FLOATS + i) * p->k + k, dtype),
                                       0, 2);
            transpose_square(to + k * PANEL, PANEL, b, first + k, p->k, count, dtype);
        }
        for (size_t k = squared; k < depth.count; k++)
            for (size_t i = 0; i < count; i++)
                to[k * PANEL + i] = element(b, first + i * p->k + k, dtype);
    }
}

/* Columns past the matrix's end are 0. */
static void pack_b(float *panels, const void *b, const Matmul *p, Range depth, Range columns)
{
    if (columns.count % PANEL)
        memset(panels + columns.count / PANEL * PANEL * depth.count, 0,
               depth.count * PANEL * sizeof *panels);
    if (p->transpose_b)
        FOR_DTYPE(p->b_dtype, pack_transposed, panels, b, p, depth, columns);
    else
        FOR_DTYPE(p->b_dtype, pack_rows, panels, b, p, depth, columns);
}

/* Packs up to PACKED_ROWS rows of a transposed a, as tiles of [depth.count, TILE_ROWS]. Read in
 * place, each step in depth would touch another page. */
static void pack_a(float *tiles, const float *a, const Matmul *p, Range depth, Range rows)
{
    size_t whole = rows.count / TILE_ROWS * TILE_ROWS, stride = matmul_a_stride(p);
    for (size_t k = 0; k < depth.count; k++) {
        const float *from = a + (depth.offset + k) * stride + rows.offset;
        if (k + ROWS_AHEAD < depth.count)
            prefetch_bytes(from + ROWS_AHEAD * stride, rows.count * sizeof *a + LINE_BYTES / 2);
        for (size_t row = 0; row < whole; row += TILE_ROWS)
            memcpy(tiles + row * depth.count + k * TILE_ROWS, from + row, TILE_ROWS * sizeof *a);
        for (size_t row = whole; row < rows.count; row++)
            tiles[whole * depth.count + k * TILE_ROWS + row - whole] = from[row];
    }
}

/* A row of tiles. */
typedef struct Tile {
    float *c;
    const float *a, *panels;
    size_t rows, columns, depth;
    size_t c_stride, row_step, depth_step; /* `row_step` and `depth_step` are a's strides */
    float scale;
    bool adds, has_next;
} Tile;

/* With a check at each load, the tiles would be many times slower under the sanitizers. The packing
 * that feeds them is still checked. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined", "thread")))

/* Computes one tile, from the first `vectors` vectors of each row of the panel. The last two
 * arguments are constants. */
UNCHECKED ALWAYS_INLINE void multiply_tile(float *c, size_t c_stride, const float *const *factors,
                                           const float *panel, const Tile *t, size_t depth_step,
                                           int vectors)
{
    Vector sums[TILE_ROWS * TILE_VECTORS];
#pragma GCC unroll 24
    for (int i = 0; i < TILE_ROWS * vectors; i++) {
        sums[i] = (Vector){0};
        __builtin_prefetch(
            c + (size_t)(i / vectors) * c_stride + (size_t)(i % vectors) * VECTOR_FLOATS, 1);
    }
    const Vector *from = (const Vector *)panel;
    size_t end = t->depth * depth_step;
#pragma GCC unroll 4
    for (size_t at = 0; at < end; at += depth_step, from += TILE_VECTORS)
#pragma GCC unroll 24
        for (int i = 0; i < TILE_ROWS * vectors; i++)
            sums[i] += factors[i / vectors][at] * from[i % vectors];
    float scale = t->scale;
    bool adds = t->adds;
#pragma GCC unroll 24
    for (int i = 0; i < TILE_ROWS * vectors; i++) {
        Vector *to = (Vector *)(c + (size_t)(i / vectors) * c_stride) + i % vectors;
        *to = (adds ? *to : (Vector){0}) + scale * sums[i];
    }
}

/* A tile at the result's edge is computed in a spare place, and its part that exists is copied. */
UNCHECKED static __attribute__((noinline)) void multiply_edge_tile(const Tile *t, size_t column)
{
    float spare[TILE_ROWS * PANEL] = {0}, *c = t->c + column;
    const float *factors[TILE_ROWS], *panel = t->panels + column * t->depth;
    size_t columns = MIN(PANEL, t->columns - column);
    for (size_t r = 0; r < TILE_ROWS; r++)
        factors[r] = t->a + MIN(r, t->rows - 1) * t->row_step;
    for (size_t r = 0; t->adds && r < t->rows; r++)
        memcpy(spare + r * PANEL, c + r * t->c_stride, columns * sizeof *c);
    if (columns <= VECTOR_FLOATS)
        multiply_tile(spare, PANEL, factors, panel, t, t->depth_step, 1);
    else
        multiply_tile(spare, PANEL, factors, panel, t, t->depth_step, TILE_VECTORS);
    for (size_t r = 0; r < t->rows; r++)
        memcpy(c + r * t->c_stride, spare + r * PANEL, columns * sizeof *c);
}

/* Computes a row of whole tiles, and returns the first column that is left. */
UNCHECKED ALWAYS_INLINE size_t multiply_whole_tiles(const Tile *t, size_t row_step,
                                                    size_t depth_step)
{
    const float *factors[TILE_ROWS];
#pragma GCC unroll 8
    for (size_t r = 0; r < TILE_ROWS; r++)
        factors[r] = t->a + r * row_step;
    size_t column = 0;
    for (size_t ahead = TILE_ROWS; column + PANEL <= t->columns; column += PANEL, ahead++) {
        if (depth_step == 1 && t->has_next &&
            ahead < (size_t)2 * TILE_ROWS) /* a row of the next tiles */
            prefetch_bytes(t->a + ahead * row_step, t->depth * sizeof(float));
        multiply_tile(t->c + column, t->c_stride, factors, t->panels + column * t->depth, t,
                      depth_step, TILE_VECTORS);
    }
    return column;
}

UNCHECKED static __attribute__((noinline)) void multiply_tiles(const Tile *t)
{
    size_t column = t->rows < TILE_ROWS  ? 0
                    : t->depth_step == 1 ? multiply_whole_tiles(t, t->row_step, 1)
                                         : multiply_whole_tiles(t, 1, TILE_ROWS);
    for (; column < t->columns; column += PANEL)
        multiply_edge_tile(t, column);
}

/*
 * Computes `rows` and up to PACKED_COLUMNS `columns` of the result. A block of b is packed to stay
 * in the L2 cache, and a tile's rows of a stay in L1 while they are multiplied by it.
 */
void KERNEL(multiply_block)(float *c, const float *a, const void *b, const Matmul *p, Range rows,
                            Range columns, float *scratch)
{
    float *tiles = scratch + (size_t)PACKED_DEPTH * PACKED_COLUMNS;
    Tile t = {.panels = scratch,
              .columns = columns.count,
              .c_stride = matmul_c_stride(p),
              .row_step = p->transpose_a ? 1 : matmul_a_stride(p),
              .depth_step = p->transpose_a ? TILE_ROWS : 1,
              .scale = p->scale != 0 ? p->scale : 1};
    size_t step = CEIL_DIV(p->k, CEIL_DIV(p->k, PACKED_DEPTH) * 16) * 16;
    for (size_t first = 0; first < p->k; first += step) {
        const Range depth = {first, MIN(step, p->k - first)};
        t.depth = depth.count;
        t.adds = p->accumulate || first;
        pack_b(scratch, b, p, depth, columns);
        for (size_t done = 0; done < rows.count; done += TILE_ROWS) {
            size_t row = rows.offset + done, left = rows.count - done;
            if (p->transpose_a && done % PACKED_ROWS == 0)
                pack_a(tiles, a, p, depth, (Range){row, MIN(PACKED_ROWS, left)});
            t.rows = MIN(TILE_ROWS, left);
            t.has_next = left >= (size_t)2 * TILE_ROWS;
            t.a = p->transpose_a ? tiles + done % PACKED_ROWS * t.depth
                                 : a + row * t.row_step + first;
            t.c = c + row * t.c_stride + columns.offset;
            multiply_tiles(&t);
        }
    }
}
