/* The rows of a model's tables that an update's examples touch. Text is one field. */
#ifndef STOKER_OPTIM_ROWS_H
#define STOKER_OPTIM_ROWS_H

#include "engine/nn/parameters.h"

enum { ROWS_BUFFERS = 4 };

/* The ids that a batch can hold: one of each field for each example, or else tokens. */
typedef struct IdLayout {
    size_t ids; /* distinct ones */
    size_t fields;
    const size_t *field_starts; /* [fields + 1]: each one's first id */
    size_t batch_rows, tokens;  /* the most of a batch, and of one example */
} IdLayout;

/* Start from {0}. */
typedef struct TouchedRows {
    Backend *backend;
    size_t fields;
    const size_t *field_starts; /* borrowed: [fields + 1] */
    uint32_t *seen;             /* [ids]: all 0 between updates */

    size_t count;
    int32_t *ids;    /* these two: [count], a field at a time */
    float *shares;   /* how often each occurs, over its field's commonest */
    Range *of_field; /* [fields], among those */
    int32_t *device_ids;
    float *buffers[ROWS_BUFFERS]; /* on the device: [count, width] for anyone's use */
} TouchedRows;

/* `width` is the widest table's, and only the first `buffers` are made. Free them even on failure.
 */
bool rows_init(TouchedRows *rows, Backend *backend, const IdLayout *layout, size_t width,
               size_t buffers, Error *error);
void rows_free(TouchedRows *rows);

/* To find a batch's rows: for each field in order, add its ids, and then end it. */
void rows_begin(TouchedRows *rows);
void rows_add(TouchedRows *rows, const int32_t *ids, size_t count, size_t stride);
void rows_end_field(TouchedRows *rows, size_t field);

/* Between a table, or a buffer laid out like one, and its touched rows, packed. NULL puts zeros. */
void rows_take(const TouchedRows *rows, float *packed, const float *table, size_t width);
void rows_put(const TouchedRows *rows, float *table, const float *packed, size_t width);

#endif
