#include "engine/optim/shards.h"

#include <stdlib.h>

enum { SLICE_STEP = 16 };

bool shards_init(Shards *shards, Ranks *ranks, const Parameters *parameters, bool with_tables,
                 Error *error)
{
    size_t tables = 0, floats = 0;
    while (tables < parameters->count && parameters->items[tables]->is_sparse)
        floats += tensor_count(&parameters->items[tables++]->tensor);
    *shards = (Shards){ranks,
                       parameters,
                       {floats, parameters->trained - floats},
                       .tables = ranks && with_tables ? tables : 0};
    return !ranks || (shards->totals = memory_array(
                          (size_t)ranks->size * 2 * (parameters->count + parameters->layer_count),
                          sizeof(double), error));
}

void shards_free(Shards *shards)
{
    free(shards->totals);
}

/* A rank's part of table number `stretch`, or of the dense weights, which come after the last. */
static Range slice_of(const Shards *shards, size_t stretch, int rank)
{
    const Parameter *table = stretch < shards->tables ? shards->parameters->items[stretch] : NULL;
    Range whole = table ? (Range){table->offset, tensor_count(&table->tensor)} : shards->dense;
    size_t unit = table ? table->tensor.columns : SLICE_STEP, units = CEIL_DIV(whole.count, unit),
           size = (size_t)shards->ranks->size;
    size_t from = (size_t)rank * units / size * unit, to = ((size_t)rank + 1) * units / size * unit;
    return (Range){whole.offset + from, MIN(to, whole.count) - from};
}

static Range overlap(Range a, Range b)
{
    size_t from = MAX(a.offset, b.offset), to = MIN(a.offset + a.count, b.offset + b.count);
    return from < to ? (Range){from, to - from} : (Range){0};
}

static bool is_sharded(const Shards *shards, Range range)
{
    return shards->ranks && (shards->tables || range.offset >= shards->dense.offset);
}

Range shards_own(const Shards *shards, Range range)
{
    if (!is_sharded(shards, range))
        return range;
    Range own = {0};
    for (size_t i = 0; !own.count && i <= shards->tables; i++)
        own = overlap(range, slice_of(shards, i, shards->ranks->rank));
    return own;
}

bool shards_counts(const Shards *shards, Range range)
{
    return is_sharded(shards, range) || !ranks_own(shards->ranks);
}

static void post(const Shards *shards, Collective collective, float *flat, Range range, int root)
{
    ranks_post(shards->ranks, collective, flat + range.offset, range.count * sizeof *flat, root);
}

void shards_reduce(const Shards *shards, Range range)
{
    for (int rank = 0; rank < shards->ranks->size; rank++)
        post(shards, COLLECTIVE_REDUCE, shards->parameters->gradients,
             overlap(range, slice_of(shards, shards->tables, rank)), rank);
}

void shards_total(const Shards *shards, double *values, size_t count)
{
    Ranks *ranks = shards->ranks;
    if (!ranks)
        return;
    size_t all = (size_t)ranks->size * count;
    memset(shards->totals, 0, all * sizeof *values);
    memcpy(shards->totals + (size_t)ranks->rank * count, values, count * sizeof *values);
    ranks_all_gather(ranks, shards->totals, all * sizeof *values);
    ranks_wait(ranks, &(Error){0});
    memset(values, 0, count * sizeof *values);
    for (size_t i = 0; i < all; i++)
        values[i % count] += shards->totals[i];
}

static void broadcast_slices(const Shards *shards, size_t stretch, float *flat)
{
    for (int rank = 0; rank < shards->ranks->size; rank++)
        post(shards, COLLECTIVE_BROADCAST, flat, slice_of(shards, stretch, rank), rank);
}

void shards_all_gather(const Shards *shards, float *flat)
{
    if (shards->ranks)
        broadcast_slices(shards, shards->tables, flat);
    ranks_wait(shards->ranks, &(Error){0});
}

bool shards_fetch_rows(const Shards *shards, const TouchedRows *rows, Error *error)
{
    for (size_t t = 0; shards->tables_are_stale && t < shards->tables; t++) {
        const Parameter *table = shards->parameters->items[t];
        Range own = slice_of(shards, t, shards->ranks->rank);
        size_t width = table->tensor.columns;
        float *packed = rows->buffers[0];
        rows_take(rows, packed, table->tensor.data, width);
        for (size_t i = 0; i < rows->count; i++)
            if (!overlap(own, (Range){table->offset + (size_t)rows->ids[i] * width, width}).count)
                memset(packed + i * width, 0, width * sizeof *packed);
        ranks_all_gather(shards->ranks, packed, rows->count * width * sizeof *packed);
        if (!ranks_wait(shards->ranks, error))
            return false;
        rows_put(rows, table->tensor.data, packed, width);
    }
    return true;
}

bool shards_fetch_tables(Shards *shards, Error *error)
{
    for (size_t t = 0; shards->tables_are_stale && t < shards->tables; t++)
        broadcast_slices(shards, t, shards->parameters->weights);
    bool ok = ranks_wait(shards->ranks, error);
    shards->tables_are_stale &= !ok;
    return ok;
}

bool shards_move(const Shards *shards, float *moment, Collective way, Error *error)
{
    if (way == COLLECTIVE_HAND_OUT && !shards->tables)
        post(shards, COLLECTIVE_BROADCAST, moment, (Range){0, shards->dense.offset}, 0);
    for (size_t i = 0; i <= shards->tables; i++)
        for (int rank = 1; rank < shards->ranks->size; rank++)
            post(shards, way, moment, slice_of(shards, i, rank), rank);
    return ranks_wait(shards->ranks, error);
}

void shards_vacate(const Shards *shards, float *moment)
{
    for (size_t i = 0; shards->ranks && i <= shards->tables; i++) {
        for (int rank = 0; rank < shards->ranks->size; rank++) {
            Range slice = slice_of(shards, i, rank);
            if (rank != shards->ranks->rank)
                memory_vacate(moment + slice.offset, slice.count * sizeof *moment);
        }
    }
}
