#include "engine/optim/rows.h"

#include <stdlib.h>

bool rows_init(TouchedRows *rows, Backend *backend, const BatchShape *shape,
               const size_t *field_starts, size_t batch_rows, size_t width, size_t buffers,
               Error *error)
{
    *rows = (TouchedRows){backend, MAX(shape->fields, 1), .field_starts = field_starts};
    size_t most = MIN(batch_rows * shape->tokens, shape->ids);
    for (size_t field = 0; field < shape->fields; field++)
        most += MIN(batch_rows, field_starts[field + 1] - field_starts[field]);
    for (size_t i = 0; i < buffers; i++)
        if (!(rows->buffers[i] = backend_floats(backend, most * width, error)))
            return false;
    return (rows->seen = memory_array(shape->ids, sizeof *rows->seen, error)) &&
           (rows->ids = memory_array(most + 1, sizeof *rows->ids, error)) &&
           (rows->shares = memory_array(most, sizeof *rows->shares, error)) &&
           (rows->of_field = memory_array(rows->fields, sizeof *rows->of_field, error)) &&
           (rows->device_ids = (int32_t *)backend_floats(backend, most, error));
}

void rows_free(TouchedRows *rows)
{
    if (!rows->backend)
        return;
    for (size_t i = 0; i < ROWS_BUFFERS; i++)
        rows->backend->ops->release(rows->backend, rows->buffers[i]);
    rows->backend->ops->release(rows->backend, rows->device_ids);
    free(rows->seen);
    free(rows->ids);
    free(rows->shares);
    free(rows->of_field);
}

void rows_find(TouchedRows *rows, const Batch *batch)
{
    size_t count = 0;
    for (size_t field = 0; field < rows->fields; field++) {
        size_t first = count;
        uint32_t most = 1;
        for (size_t row = 0; row < batch->rows; row++) {
            const int32_t *id = batch->shape.tokens ? batch_tokens(batch, row)
                                                    : batch->ids + row * rows->fields + field;
            for (size_t left = batch->shape.tokens ? token_total(batch->lengths[row]) : 1; left > 0;
                 left--, id++) {
                uint32_t seen = ++rows->seen[rows->ids[count] = *id];
                count += seen == 1;
                most = MAX(most, seen);
            }
        }
        for (size_t i = first; i < count; i++) {
            rows->shares[i] = (float)rows->seen[rows->ids[i]] / (float)most;
            rows->seen[rows->ids[i]] = 0;
        }
        rows->of_field[field] = (Range){first, count - first};
    }
    rows->count = count;
    rows->backend->ops->upload(rows->backend, rows->device_ids, rows->ids,
                               count * sizeof *rows->ids);
}

void rows_take(const TouchedRows *rows, float *packed, const float *table, size_t width)
{
    rows->backend->ops->lookup_forward(rows->backend, packed, NULL, table,
                                       &(Lookup){rows->count, 0, 1, width, rows->device_ids});
}

void rows_put(const TouchedRows *rows, float *table, const float *packed, size_t width)
{
    rows->backend->ops->put_rows(
        rows->backend, table, &(RowWrite){rows->count, width, rows->device_ids, .values = packed});
}
