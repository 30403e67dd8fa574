#include "engine/optim/rows.h"

#include <stdlib.h>

bool rows_init(TouchedRows *rows, Backend *backend, const IdLayout *layout, size_t width,
               size_t buffers, Error *error)
{
    *rows = (TouchedRows){backend, MAX(layout->fields, 1), .field_starts = layout->field_starts};
    size_t most = MIN(layout->batch_rows * layout->tokens, layout->ids);
    for (size_t field = 0; field < layout->fields; field++)
        most +=
            MIN(layout->batch_rows, layout->field_starts[field + 1] - layout->field_starts[field]);
    for (size_t i = 0; i < buffers; i++)
        if (!(rows->buffers[i] = backend_memory(backend, most * width * sizeof(float), error)))
            return false;
    return (rows->seen = memory_array(layout->ids, sizeof *rows->seen, error)) &&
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

void rows_begin(TouchedRows *rows)
{
    rows->count = 0;
}

void rows_add(TouchedRows *rows, const int32_t *ids, size_t count, size_t stride)
{
    size_t distinct = rows->count;
    for (size_t i = 0; i < count; i++) {
        int32_t id = rows->ids[distinct] = ids[i * stride];
        distinct += ++rows->seen[id] == 1;
    }
    rows->count = distinct;
}

void rows_end_field(TouchedRows *rows, size_t field)
{
    size_t first = field ? rows->of_field[field - 1].offset + rows->of_field[field - 1].count : 0;
    uint32_t most = 1;
    for (size_t i = first; i < rows->count; i++)
        most = MAX(most, rows->seen[rows->ids[i]]);
    for (size_t i = first; i < rows->count; i++) {
        rows->shares[i] = (float)rows->seen[rows->ids[i]] / (float)most;
        rows->seen[rows->ids[i]] = 0;
    }
    rows->of_field[field] = (Range){first, rows->count - first};
    if (field + 1 == rows->fields)
        rows->backend->ops->upload(rows->backend, rows->device_ids, rows->ids,
                                   rows->count * sizeof *rows->ids);
}

void rows_take(const TouchedRows *rows, float *packed, const float *table, size_t width)
{
    rows->backend->ops->lookup_forward(
        rows->backend, packed, NULL, table,
        &(Lookup){rows->count, 0, 1, width, .ids = rows->device_ids});
}

void rows_put(const TouchedRows *rows, float *table, const float *packed, size_t width)
{
    rows->backend->ops->put_rows(
        rows->backend, table, &(RowWrite){rows->count, width, rows->device_ids, .values = packed});
}
