/* Embedding lookups. Both directions are limited by memory latency, so both prefetch. */
#include "engine/backend/cpu/kernels_private.h"

enum { ROWS_AHEAD = 2, CHUNK = 16 };

/* Copies or adds a row. Short rows are common, and a general vector loop is slow to start. */
static inline __attribute__((always_inline)) void
move_row(float *restrict to, const float *restrict from, size_t count, bool adds)
{
    for (; count >= CHUNK; to += CHUNK, from += CHUNK, count -= CHUNK)
#pragma omp simd
        for (size_t i = 0; i < CHUNK; i++)
            to[i] = adds ? to[i] + from[i] : from[i];
    if (count == 1)
        *to = adds ? *to + *from : *from;
    for (size_t i = 0; count > 1 && i < count; i++)
        to[i] = adds ? to[i] + from[i] : from[i];
}

void KERNEL(lookup_row)(void *y, const void *table, const Lookup *l, size_t row)
{
    size_t fields = l->fields, width = l->width,
           first = row * (l->dense_columns + fields * width) + l->dense_columns;
    const int32_t *ids = l->ids + row * fields,
                  *ahead = l->ids + MIN(row + ROWS_AHEAD, l->rows - 1) * fields;
    bool plain = l->dtype == FLOAT_32 && l->table_dtype == FLOAT_32;
    for (size_t field = 0; !plain && field < fields; field++) {
        const void *from = float_at(table, (size_t)ids[field] * width, l->table_dtype);
        KERNEL(convert)
        (float_at(y, first + field * width, l->dtype), l->dtype, from, l->table_dtype, width);
    }
    for (size_t field = 0; plain && field < fields; field++) {
        __builtin_prefetch((const float *)table + (size_t)ahead[field] * width);
        move_row((float *)y + first + field * width,
                 (const float *)table + (size_t)ids[field] * width, width, false);
    }
}

static void add_widened(float *to, const uint16_t *from, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        to[i] += half_widen(from[i], FLOAT_BF16);
}

/* Accumulates the gradients of the ids in `fields` for which id % parts == part. */
void KERNEL(lookup_backward_part)(float *table_gradient, const void *gradient, const Lookup *l,
                                  Range fields, uint32_t part, uint32_t parts)
{
    size_t width = l->width, columns = l->dense_columns + l->fields * width;
    for (size_t row = 0; row < l->rows; row++) {
        const int32_t *ids = l->ids + row * l->fields,
                      *ahead = l->ids + MIN(row + ROWS_AHEAD, l->rows - 1) * l->fields;
        size_t first = row * columns + l->dense_columns;
        for (size_t field = fields.offset; field < fields.offset + fields.count; field++) {
            if (parts == 1)
                __builtin_prefetch(table_gradient + (size_t)ahead[field] * width, 1);
            if (parts > 1 && (uint32_t)ids[field] % parts != part)
                continue;
            float *to = table_gradient + (size_t)ids[field] * width;
            if (l->dtype == FLOAT_32)
                move_row(to, (const float *)gradient + first + field * width, width, true);
            else
                add_widened(to, (const uint16_t *)gradient + first + field * width, width);
        }
    }
}
