/*
 * Attention for one key head of one sequence. It takes a block of queries at a time, so that the
 * attention weights stay in the cache. The backward pass recomputes the weights. With P the
 * weights, M the dropout mask and G = (dy v') M: dS = P (G - sum(P G)) / sqrt(width), dq = dS k, dk
 * = dS' q and dv = (P M)' dy.
 */
#include "engine/backend/cpu/kernels_vectors.h"

enum { TILE_ROWS = 4 };

/* Element (row, column) is at[row * row_step + column * column_step]. */
typedef struct Matrix {
    float *at;
    size_t rows, columns, row_step, column_step;
} Matrix;

static Matrix transposed(Matrix m)
{
    return (Matrix){m.at, m.columns, m.rows, m.column_step, m.row_step};
}

static Matrix rows_of(Matrix m, size_t first, size_t rows)
{
    return (Matrix){m.at + first * m.row_step, rows, m.columns, m.row_step, m.column_step};
}

static inline __attribute__((always_inline)) void
multiply_tile(Matrix c, Matrix a, Matrix b, size_t row, size_t column, int vectors, bool accumulate)
{
    Vector sums[TILE_ROWS][2] = {{{0}}};
    const float *factors[TILE_ROWS];
    for (size_t r = 0; r < TILE_ROWS; r++)
        factors[r] = a.at + MIN(row + r, a.rows - 1) * a.row_step;
    for (size_t k = 0; k < a.columns; k++) {
        const Vector *from = (const Vector *)(b.at + k * b.row_step + column);
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS * vectors; i++)
            sums[i / vectors][i % vectors] +=
                factors[i / vectors][k * a.column_step] * from[i % vectors];
    }
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS * vectors; i++) {
        size_t r = row + (size_t)(i / vectors);
        if (r >= a.rows)
            continue;
        Vector *to = (Vector *)(c.at + r * c.row_step + column) + i % vectors;
        *to = accumulate ? *to + sums[i / vectors][i % vectors] : sums[i / vectors][i % vectors];
    }
}

/* c = a b, where the rows of b and c are padded to whole vectors. */
static void multiply(Matrix c, Matrix a, Matrix b, bool accumulate)
{
    for (size_t column = 0; column < b.columns; column += (size_t)2 * VECTOR_FLOATS) {
        for (size_t row = 0; row < a.rows; row += TILE_ROWS) {
            if (column + VECTOR_FLOATS < b.columns)
                multiply_tile(c, a, b, row, column, 2, accumulate);
            else
                multiply_tile(c, a, b, row, column, 1, accumulate);
        }
    }
}

static Matrix take(float **scratch, size_t rows, size_t columns)
{
    Matrix m = {*scratch, rows, columns, attention_padded(columns), 1};
    *scratch += rows * m.row_step;
    return m;
}

static void copy(Matrix to, Matrix from)
{
    for (size_t row = 0; row < from.rows; row++)
        for (size_t i = 0; i < from.columns; i++)
            to.at[row * to.row_step + i] = from.at[row * from.row_step + i * from.column_step];
}

/* Returns `m` in a form fit to be the right operand of `multiply`: `m` itself, or a padded copy. */
static Matrix as_factor(float **scratch, Matrix m)
{
    if (m.column_step == 1 && m.columns % VECTOR_FLOATS == 0)
        return m;
    Matrix padded = take(scratch, m.rows, m.columns);
    if (m.row_step != 1 || m.rows % VECTOR_FLOATS) {
        memset(padded.at, 0, padded.rows * padded.row_step * sizeof(float));
        copy(padded, m);
        return padded;
    }
    for (size_t column = 0; column < padded.row_step; column += VECTOR_FLOATS)
        for (size_t row = 0; row < m.rows; row += VECTOR_FLOATS)
            transpose_square(padded.at + row * padded.row_step + column, padded.row_step, m.at,
                             column * m.column_step + row, m.column_step,
                             m.columns - MIN(column, m.columns), FLOAT_32);
    return padded;
}

/* One head's rows of an operand, as they are stored. */
typedef struct Part {
    void *at;
    size_t rows, columns, stride;
    DType dtype;
} Part;

static Matrix in_place(Part p)
{
    return (Matrix){p.at, p.rows, p.columns, p.stride, 1};
}

static Matrix as_floats(float **scratch, Part p)
{
    if (p.dtype == FLOAT_32)
        return in_place(p);
    Matrix m = take(scratch, p.rows, p.columns);
    for (size_t row = 0; row < p.rows; row++)
        floats_of(m.at + row * m.row_step, p.at, (Range){row * p.stride, p.columns}, p.dtype);
    return m;
}

/* Returns the fp32 matrix in which to compute the result for `p`. `deliver` then stores it. */
static Matrix as_result(float **scratch, Part p)
{
    return p.dtype != FLOAT_32 || p.columns % VECTOR_FLOATS ? take(scratch, p.rows, p.columns)
                                                            : in_place(p);
}

static void deliver(Part p, Matrix result)
{
    if (p.dtype == FLOAT_32 && result.at != p.at)
        copy(in_place(p), result);
    for (size_t row = 0; p.dtype != FLOAT_32 && row < p.rows; row++)
        floats_keep(p.at, (Range){row * p.stride, p.columns}, result.at + row * result.row_step,
                    p.dtype);
}

typedef struct Head {
    const Attention *a;
    AttentionSpan span;
    size_t index; /* among the query heads */
    float scale;
    Dropout dropout;
} Head;

/* Query head number `member` of the group that `task` handles. */
static Head head_at(const Attention *a, size_t task, size_t member)
{
    size_t head = task * attention_group(a) + member;
    return (Head){a,
                  a->spans[head / a->heads],
                  head % a->heads,
                  1 / sqrtf((float)a->width),
                  {a->dropout.rate, random_bits(a->dropout.key, a->dropout.first + head), 0}};
}

static Part part_of(const Head *h, const void *all, Range rows, size_t stride, size_t group)
{
    const Attention *a = h->a;
    return (Part){float_at(all, rows.offset * stride + h->index / group * a->width, a->dtype),
                  rows.count, a->width, stride, a->dtype};
}

static Part of_outputs(const Head *h, const void *all)
{
    return part_of(h, all, (Range){(size_t)h->span.first_query, (size_t)h->span.queries},
                   h->a->heads * h->a->width, 1);
}

static Part of_queries(const Head *h, const void *all)
{
    return part_of(h, all, (Range){(size_t)h->span.first_query, (size_t)h->span.queries},
                   attention_query_stride(h->a), 1);
}

static Part of_keys(const Head *h, const void *all)
{
    return part_of(h, all, (Range){(size_t)h->span.first_key, (size_t)h->span.keys},
                   attention_key_stride(h->a), attention_group(h->a));
}

/*
 * A matrix for the attention weights of the queries from `first` on, as wide as the last key that
 * any of them sees.
 */
static Matrix block_at(const Head *h, float *room, size_t first)
{
    size_t rows = MIN(ATTENTION_BLOCK, (size_t)h->span.queries - first);
    return take(&room, rows, (size_t)attention_end(h->a, h->span, (int)(first + rows - 1)));
}

static Matrix columns_of(Matrix m, size_t columns)
{
    m.columns = columns;
    return m;
}

/* Turns scores into attention weights in place, for the queries from `first` on. */
static void softmax(const Head *h, Matrix scores, size_t first)
{
    int padded = (int)scores.row_step;
    for (size_t row = 0; row < scores.rows; row++) {
        float *s = scores.at + row * scores.row_step, top = -INFINITY, sum = 0;
        int end = attention_end(h->a, h->span, (int)(first + row)),
            start = attention_start(h->a, end);
#pragma omp simd reduction(max : top)
        for (int i = 0; i < padded; i++) {
            float score = ((i >= start) & (i < end)) ? s[i] : -INFINITY;
            top = score > top ? score : top;
        }
#pragma omp simd
        for (int i = 0; i < padded; i++)
            s[i] = ((i >= start) & (i < end)) ? exponent_in_range((s[i] - top) * h->scale) : 0;
        vector_exp(s, (size_t)padded);
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < padded; i++)
            sum += s[i] = ((i >= start) & (i < end)) ? s[i] : 0;
        float inverse = 1 / sum;
#pragma omp simd
        for (int i = 0; i < padded; i++)
            s[i] *= inverse;
    }
}

static void drop_weights(const Head *h, Matrix m, size_t first)
{
    for (size_t row = 0; row < m.rows; row++)
        drop(m.at + row * m.row_step, m.row_step, &h->dropout,
             (first + row) * (size_t)h->span.keys);
}

/* For a single query, as in generation, transposing the keys would cost more than it saves. */
static void score_lone_query(Matrix weights, const float *query, Matrix keys)
{
    for (size_t key = 0; key < keys.rows; key++) {
        const float *values = keys.at + key * keys.row_step;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < keys.columns; i++)
            sum += query[i] * values[i];
        weights.at[key] = sum;
    }
}

void KERNEL(attention_head)(void *y, const Attention *a, size_t task, float *scratch)
{
    Head h = head_at(a, task, 0);
    bool lone = a->group && h.span.queries == 1;
    Matrix k = as_floats(&scratch, of_keys(&h, a->keys));
    k = lone ? k : as_factor(&scratch, transposed(k));
    Matrix v = as_factor(&scratch, as_floats(&scratch, of_keys(&h, a->values)));
    for (size_t member = 0; member < attention_group(a); member++) {
        float *room = scratch;
        h = head_at(a, task, member);
        Matrix q = as_floats(&room, of_queries(&h, a->queries)),
               out = as_result(&room, of_outputs(&h, y));
        for (size_t first = 0; first < q.rows; first += ATTENTION_BLOCK) {
            Matrix weights = block_at(&h, room, first);
            if (lone)
                score_lone_query(weights, q.at, k);
            else
                multiply(weights, rows_of(q, first, weights.rows), columns_of(k, weights.columns),
                         false);
            softmax(&h, weights, first);
            drop_weights(&h, weights, first);
            multiply(rows_of(out, first, weights.rows), weights, v, false);
        }
        deliver(of_outputs(&h, y), out);
    }
}

static void through_softmax(Matrix grads, Matrix weights, float scale)
{
    for (size_t row = 0; row < grads.rows; row++) {
        float *g = grads.at + row * grads.row_step, mean = 0;
        const float *p = weights.at + row * weights.row_step;
#pragma omp simd reduction(+ : mean)
        for (size_t i = 0; i < grads.row_step; i++)
            mean += p[i] * g[i];
#pragma omp simd
        for (size_t i = 0; i < grads.row_step; i++)
            g[i] = p[i] * (g[i] - mean) * scale;
    }
}

/* What the heads of a group share. */
typedef struct Shared {
    Matrix k, k_transposed, v_transposed, dk, dv;
} Shared;

static void add_head(const AttentionGradients *g, const Head *h, const Shared *s, float *scratch)
{
    Matrix q = as_factor(&scratch, as_floats(&scratch, of_queries(h, h->a->queries)));
    Matrix dy = as_factor(&scratch, as_floats(&scratch, of_outputs(h, g->of_y)));
    Matrix dq = as_result(&scratch, of_queries(h, g->of_queries));
    for (size_t first = 0; first < q.rows; first += ATTENTION_BLOCK) {
        Matrix weights = block_at(h, scratch, first);
        Matrix grads = block_at(h, scratch + weights.rows * weights.row_step, first);
        size_t rows = weights.rows, keys = weights.columns;
        /* The padding beyond the last key is multiplied by a weight of 0, so it must be finite. */
        for (size_t row = 0; row < rows; row++)
            memset(grads.at + (row + 1) * grads.row_step - 16, 0, 16 * sizeof(float));
        multiply(weights, rows_of(q, first, rows), columns_of(s->k_transposed, keys), false);
        softmax(h, weights, first);
        multiply(grads, rows_of(dy, first, rows), columns_of(s->v_transposed, keys), false);
        drop_weights(h, grads, first);
        through_softmax(grads, weights, h->scale);
        drop_weights(h, weights, first);
        multiply(rows_of(dq, first, rows), grads, s->k, false);
        multiply(s->dk, transposed(grads), rows_of(q, first, rows), true);
        multiply(s->dv, transposed(weights), rows_of(dy, first, rows), true);
    }
    deliver(of_queries(h, g->of_queries), dq);
}

static Matrix cleared(Matrix m)
{
    for (size_t row = 0; row < m.rows; row++)
        memset(m.at + row * m.row_step, 0, CEIL_DIV(m.columns, VECTOR_FLOATS) * sizeof(Vector));
    return m;
}

void KERNEL(attention_backward_head)(const AttentionGradients *g, const Attention *a, size_t task,
                                     float *scratch)
{
    Head h = head_at(a, task, 0);
    Shared s = {.k = as_factor(&scratch, as_floats(&scratch, of_keys(&h, a->keys)))};
    s.k_transposed = as_factor(&scratch, transposed(s.k));
    s.v_transposed = as_factor(&scratch, transposed(as_floats(&scratch, of_keys(&h, a->values))));
    s.dk = cleared(as_result(&scratch, of_keys(&h, g->of_keys)));
    s.dv = cleared(as_result(&scratch, of_keys(&h, g->of_values)));
    for (size_t member = 0; member < attention_group(a); member++) {
        h = head_at(a, task, member);
        add_head(g, &h, &s, scratch);
    }
    deliver(of_keys(&h, g->of_keys), s.dk);
    deliver(of_keys(&h, g->of_values), s.dv);
}
