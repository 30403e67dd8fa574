/* The embedding rows that an update's examples touch. All the tokens of text count as one field. */
#ifndef STOKER_OPTIM_ROWS_H
#define STOKER_OPTIM_ROWS_H

#include "engine/nn/parameters.h"

enum { ROWS_BUFFERS = 4 };

/* The ids that a batch can hold: for each example, either one id per field or some tokens. */
typedef struct IdLayout {
    size_t ids; /* the number of distinct ids */
    size_t fields;
    const size_t *field_starts; /* [fields + 1]: each field's first id */
    size_t batch_rows, tokens;  /* the most rows in a batch, and tokens in an example */
} IdLayout;

/* Start from {0}. */
typedef struct TouchedRows {
    Backend *backend;
    size_t fields;
    const size_t *field_starts; /* borrowed: [fields + 1] */
    uint32_t *seen;             /* [ids]: all 0 between updates */

    size_t count;
    int32_t *ids;    /* `ids` and `shares` are [count], grouped by field */
    float *shares;   /* each id's count, divided by the largest count in its field */
    Range *of_field; /* [fields]: each field's range in `ids` */
    int32_t *device_ids;
    float *buffers[ROWS_BUFFERS]; /* scratch on the device: [count, width] */
} TouchedRows;

/*
 * `width` is that of the widest table. Only the first `buffers` buffers are allocated. Call
 * rows_free even on failure.
 */
bool rows_init(TouchedRows *rows, Backend *backend, const IdLayout *layout, size_t width,
               size_t buffers, Error *error);
void rows_free(TouchedRows *rows);

/*
 * To find a batch's rows, call rows_begin. Then, for each field in order, call rows_add and
 * rows_end_field.
 */
void rows_begin(TouchedRows *rows);
void rows_add(TouchedRows *rows, const int32_t *ids, size_t count, size_t stride);
void rows_end_field(TouchedRows *rows, size_t field);

/*
 * rows_take gathers the touched rows of `table` into `packed`, and rows_put scatters them back.
 * `table` may be any buffer with a table's layout. A NULL `packed` writes zeros.
 */
void rows_take(const TouchedRows *rows, float *packed, const float *table, size_t width);
void rows_put(const TouchedRows *rows, float *table, const float *packed, size_t width);

#endif
