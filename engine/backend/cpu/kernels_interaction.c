/* Feature interactions of click-through models: pairwise dot products, and cross layers. */
#include "engine/backend/cpu/kernels_private.h"

/*
 * The sum over pairs is ((sum e)^2 - sum e^2) / 2, and its derivative with respect to e is (sum e)
 * - e.
 */
static void sum_vectors(float *sums, const float *vectors, const Pairs *p, size_t count)
{
    memset(sums, 0, count * sizeof *sums);
    for (size_t field = 0; field < p->fields; field++, vectors += p->width)
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            sums[i] += vectors[i];
}

static float dot(const float *a, const float *b, size_t count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The size of a transposed tile, which holds each component of several fields contiguously. */
enum { TRANSPOSED_FIELDS = 64, TRANSPOSED_WIDTH = 32 };

static void all_pairs(float *y, const float *vectors, const Pairs *p)
{
    float transposed[TRANSPOSED_WIDTH][TRANSPOSED_FIELDS];
    memset(y, 0, pairs_outputs(p) * sizeof *y);
    for (size_t first = 0; first < p->fields; first += TRANSPOSED_FIELDS) {
        for (size_t start = 0; start < p->width; start += TRANSPOSED_WIDTH) {
            size_t count = MIN(TRANSPOSED_FIELDS, p->fields - first),
                   width = MIN(TRANSPOSED_WIDTH, p->width - start);
            for (size_t i = 0; i < width; i++)
                for (size_t b = 0; b < TRANSPOSED_FIELDS; b++)
                    transposed[i][b] = b < count ? vectors[(first + b) * p->width + start + i] : 0;
            for (size_t a = 0; a + 1 < first + count; a++) {
                float dots[TRANSPOSED_FIELDS] = {0};
                for (size_t i = 0; i < width; i++)
#pragma omp simd
                    for (size_t b = 0; b < TRANSPOSED_FIELDS; b++)
                        dots[b] += vectors[a * p->width + start + i] * transposed[i][b];
                size_t from = MAX(a + 1, first);
                float *to = y + pair_index(p, a, from);
                KERNEL(add)(to, to, dots + (from - first), first + count - from);
            }
        }
    }
}

void KERNEL(pairs_row)(float *y, const float *x, const Pairs *p, size_t row)
{
    const float *vectors = x + row * pairs_inputs(p) + p->skipped;
    if (!p->summed) {
        all_pairs(y + row * pairs_outputs(p), vectors, p);
        return;
    }
    float sums[STRIP_COLUMNS], total = -dot(vectors, vectors, p->fields * p->width);
    for (size_t start = 0; start < p->width; start += STRIP_COLUMNS) {
        size_t count = MIN(STRIP_COLUMNS, p->width - start);
        sum_vectors(sums, vectors + start, p, count);
        total += dot(sums, sums, count);
    }
    y[row] = total / 2;
}

void KERNEL(pairs_backward_row)(float *dx, const float *dy, const float *x, const Pairs *p,
                                size_t row)
{
    size_t at = row * pairs_inputs(p) + p->skipped, width = p->width;
    dx += at;
    x += at;
    dy += row * pairs_outputs(p);
    for (size_t start = 0; p->summed && start < width; start += STRIP_COLUMNS) {
        size_t count = MIN(STRIP_COLUMNS, width - start);
        float sums[STRIP_COLUMNS], grad = *dy;
        sum_vectors(sums, x + start, p, count);
        for (size_t first = start; first < p->fields * width; first += width)
#pragma omp simd
            for (size_t i = 0; i < count; i++)
                dx[first + i] += grad * (sums[i] - x[first + i]);
    }
    for (size_t a = 0; !p->summed && a < p->fields; a++) {
        for (size_t b = a + 1; b < p->fields; b++) {
            float grad = *dy++;
#pragma omp simd
            for (size_t i = 0; i < width; i++) {
                dx[a * width + i] += grad * x[b * width + i];
                dx[b * width + i] += grad * x[a * width + i];
            }
        }
    }
}

void KERNEL(cross_row)(float *y, const float *x, const Cross *c, size_t row)
{
    size_t start = row * c->columns;
    const float *x0 = c->x0 + start;
    if (c->bias) {
        float u = c->u[row];
#pragma omp simd
        for (size_t i = 0; i < c->columns; i++)
            y[start + i] = x[start + i] + x0[i] * u + c->bias[i];
        return;
    }
#pragma omp simd
    for (size_t i = 0; i < c->columns; i++)
        y[start + i] = x[start + i] + x0[i] * c->u[start + i];
}

void KERNEL(cross_backward_row)(float *du, float *dx0, const float *dy, const Cross *c, size_t row)
{
    size_t start = row * c->columns;
    if (c->bias) {
        du[row] = dot(dy + start, c->x0 + start, c->columns);
        if (dx0)
            KERNEL(add_scaled)(dx0 + start, dy + start, c->u[row], c->columns);
        return;
    }
    for (size_t i = start; i < start + c->columns; i++)
        du[i] = dy[i] * c->x0[i];
    for (size_t i = start; dx0 && i < start + c->columns; i++)
        dx0[i] += dy[i] * c->u[i];
}
