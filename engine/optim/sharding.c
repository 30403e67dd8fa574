#include "engine/optim/sharding.h"

#include <stdlib.h>

enum { SLICE_STEP = 16 };

bool sharding_init(Sharding *sharding, Ranks *ranks, const Parameters *parameters, bool with_tables,
                   Error *error)
{
    size_t tables = 0, floats = 0;
    while (tables < parameters->count && parameters->items[tables]->is_sparse)
        floats += tensor_count(&parameters->items[tables++]->tensor);
    *sharding = (Sharding){ranks,
                           parameters,
                           {floats, parameters->trained - floats},
                           .tables = ranks && with_tables ? tables : 0};
    return !ranks || (sharding->totals = memory_array(
                          (size_t)ranks->size * 2 * (parameters->count + parameters->layer_count),
                          sizeof(double), error));
}

void sharding_free(Sharding *sharding)
{
    free(sharding->totals);
}

/*
 * The shard that `rank` owns of table number `stretch`, or of the dense weights if `stretch` is
 * past the last table.
 */
static Range slice_of(const Sharding *sharding, size_t stretch, int rank)
{
    const Parameter *table =
        stretch < sharding->tables ? sharding->parameters->items[stretch] : NULL;
    Range whole = table ? (Range){table->offset, tensor_count(&table->tensor)} : sharding->dense;
    size_t unit = table ? table->tensor.columns : SLICE_STEP, units = CEIL_DIV(whole.count, unit),
           size = (size_t)sharding->ranks->size;
    size_t from = (size_t)rank * units / size * unit, to = ((size_t)rank + 1) * units / size * unit;
    return (Range){whole.offset + from, MIN(to, whole.count) - from};
}

static Range overlap(Range a, Range b)
{
    size_t from = MAX(a.offset, b.offset), to = MIN(a.offset + a.count, b.offset + b.count);
    return from < to ? (Range){from, to - from} : (Range){0};
}

static bool is_sharded(const Sharding *sharding, Range range)
{
    return sharding->ranks && (sharding->tables || range.offset >= sharding->dense.offset);
}

Range sharding_own(const Sharding *sharding, Range range)
{
    if (!is_sharded(sharding, range))
        return range;
    Range own = {0};
    for (size_t i = 0; !own.count && i <= sharding->tables; i++)
        own = overlap(range, slice_of(sharding, i, sharding->ranks->rank));
    return own;
}

bool sharding_counts(const Sharding *sharding, Range range)
{
    return is_sharded(sharding, range) || !ranks_own(sharding->ranks);
}

static void post(const Sharding *sharding, Collective collective, float *flat, Range range,
                 int root)
{
    ranks_post(sharding->ranks, collective, flat + range.offset, range.count * sizeof *flat, root);
}

void sharding_reduce(const Sharding *sharding, Range range)
{
    for (int rank = 0; rank < sharding->ranks->size; rank++)
        post(sharding, COLLECTIVE_REDUCE, sharding->parameters->gradients,
             overlap(range, slice_of(sharding, sharding->tables, rank)), rank);
}

void sharding_total(const Sharding *sharding, double *values, size_t count)
{
    Ranks *ranks = sharding->ranks;
    if (!ranks)
        return;
    size_t all = (size_t)ranks->size * count;
    memset(sharding->totals, 0, all * sizeof *values);
    memcpy(sharding->totals + (size_t)ranks->rank * count, values, count * sizeof *values);
    ranks_all_gather(ranks, sharding->totals, all * sizeof *values);
    ranks_wait(ranks, &(Error){0});
    memset(values, 0, count * sizeof *values);
    for (size_t i = 0; i < all; i++)
        values[i % count] += sharding->totals[i];
}

static void broadcast_slices(const Sharding *sharding, size_t stretch, float *flat)
{
    for (int rank = 0; rank < sharding->ranks->size; rank++)
        post(sharding, COLLECTIVE_BROADCAST, flat, slice_of(sharding, stretch, rank), rank);
}

void sharding_all_gather(const Sharding *sharding, float *flat)
{
    if (sharding->ranks)
        broadcast_slices(sharding, sharding->tables, flat);
    ranks_wait(sharding->ranks, &(Error){0});
}

bool sharding_fetch_rows(const Sharding *sharding, const TouchedRows *rows, Error *error)
{
    for (size_t t = 0; sharding->tables_are_stale && t < sharding->tables; t++) {
        const Parameter *table = sharding->parameters->items[t];
        Range own = slice_of(sharding, t, sharding->ranks->rank);
        size_t width = table->tensor.columns;
        float *packed = rows->buffers[0];
        rows_take(rows, packed, table->tensor.data, width);
        for (size_t i = 0; i < rows->count; i++)
            if (!overlap(own, (Range){table->offset + (size_t)rows->ids[i] * width, width}).count)
                memset(packed + i * width, 0, width * sizeof *packed);
        ranks_all_gather(sharding->ranks, packed, rows->count * width * sizeof *packed);
        if (!ranks_wait(sharding->ranks, error))
            return false;
        rows_put(rows, table->tensor.data, packed, width);
    }
    return true;
}

bool sharding_fetch_tables(Sharding *sharding, Error *error)
{
    for (size_t t = 0; sharding->tables_are_stale && t < sharding->tables; t++)
        broadcast_slices(sharding, t, sharding->parameters->weights);
    bool ok = ranks_wait(sharding->ranks, error);
    sharding->tables_are_stale &= !ok;
    return ok;
}

bool sharding_move(const Sharding *sharding, float *moment, Collective way, Error *error)
{
    if (way == COLLECTIVE_SCATTER && !sharding->tables)
        post(sharding, COLLECTIVE_BROADCAST, moment, (Range){0, sharding->dense.offset}, 0);
    for (size_t i = 0; i <= sharding->tables; i++)
        for (int rank = 1; rank < sharding->ranks->size; rank++)
            post(sharding, way, moment, slice_of(sharding, i, rank), rank);
    return ranks_wait(sharding->ranks, error);
}

void sharding_vacate(const Sharding *sharding, float *moment)
{
    for (size_t i = 0; sharding->ranks && i <= sharding->tables; i++) {
        for (int rank = 0; rank < sharding->ranks->size; rank++) {
            Range slice = slice_of(sharding, i, rank);
            if (rank != sharding->ranks->rank)
                memory_vacate(moment + slice.offset, slice.count * sizeof *moment);
        }
    }
}
