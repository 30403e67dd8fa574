#include "engine/data/borrowed.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"

typedef struct HeldRow {
    int64_t hash;
    size_t taken; /* how many rows with this hash were found; kept in the first */
} HeldRow;

static uint64_t mix(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint32_t))
        hash = random_bits(hash, crc32c(0, (const char *)bytes + at, sizeof(uint32_t)));
    return hash;
}

/* Returns a hash of each row's inputs, to free(); or NULL. */
static int64_t *hash_rows(const Source *source, const Split *split, Error *error)
{
    const BatchShape *shape = &source->shape;
    int64_t *hashes = memory_array(split->rows, sizeof *hashes, error);
    Batch batch = {0};
    bool ok = hashes && batch_init(&batch, *shape, 1, error);
    for (size_t row = 0; ok && row < split->rows; row++) {
        source->kind->fill(source, split, row, &batch, 0);
        uint64_t hash = mix(mix(0, batch.features, shape->features * sizeof(float)), batch.ids,
                            shape->fields * sizeof(int32_t));
        if (shape->tokens)
            hash = mix(hash, batch.tokens,
                       (shape->predicted ? batch.lengths->first : token_total(*batch.lengths)) *
                           sizeof(int32_t));
        hashes[row] = (int64_t)(hash >> 11); /* 53 bits, which any JSON reader keeps exactly */
    }
    batch_free(&batch);
    if (!ok)
        free(hashes);
    return ok ? hashes : NULL;
}

json_t *borrowed_hashes(const Source *source, Error *error)
{
    int64_t *hashes = hash_rows(source, &source->valid, error);
    json_t *list = hashes ? json_array() : NULL;
    for (size_t row = 0; hashes && row < source->valid.rows; row++)
        json_array_append_new(list, json_integer(hashes[row]));
    free(hashes);
    return list;
}

static int by_hash(const void *a, const void *b)
{
    return (((const HeldRow *)a)->hash > ((const HeldRow *)b)->hash) -
           (((const HeldRow *)a)->hash < ((const HeldRow *)b)->hash);
}

/* Claims a held-out row with this hash. Returns false if there is none left to claim. */
static bool take(HeldRow *rows, size_t count, int64_t hash)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        *(rows[middle].hash < hash ? &low : &high) = middle + (rows[middle].hash < hash);
    }
    bool found =
        low < count && low + rows[low].taken < count && rows[low + rows[low].taken].hash == hash;
    if (found)
        rows[low].taken++;
    return found;
}

static bool hold_out(Source *source, const json_t *stored, Error *error)
{
    size_t count = json_array_size(stored), found = 0;
    HeldRow *rows = memory_array(count, sizeof *rows, error);
    int64_t *hashes = rows ? hash_rows(source, &source->train, error) : NULL;
    bool *held = hashes ? memory_array(source->train.rows, sizeof *held, error) : NULL;
    for (size_t i = 0; held && i < count; i++)
        rows[i].hash = json_integer_value(json_array_get(stored, i));
    if (held)
        qsort(rows, count, sizeof *rows, by_hash);
    for (size_t row = 0; held && row < source->train.rows; row++)
        found += held[row] = take(rows, count, hashes[row]);
    bool ok =
        held &&
        (found < source->train.rows || error_input(error, "%s has only rows that the run holds out",
                                                   source->recipe->data.train)) &&
        (found ? source_hold_out(source, held, " (those held out before)", error)
               : source_hold_out_at_random(source, error));
    free(held);
    free(hashes);
    free(rows);
    return ok;
}

static bool read_named(Source *source, const char *first, const char *second, Split *split,
                       Error *error)
{
    return !*first ||
           source->kind->read(source, *second ? path_format("%s,%s", first, second).text : first,
                              true, split, error);
}

bool borrowed_open(Source *source, const json_t *assets, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    source->borrowed = json_copy((json_t *)assets);
    return (source->kind->takes_other_data ||
            error_input(error, "a run of data.kind \"%s\" takes no other data", data->kind)) &&
           task_from_json(&source->task, json_object_get(assets, "task"), error) &&
           source->kind->restore(source, json_object_get(assets, source_name(source)), error) &&
           read_named(source, data->train, data->train_second, &source->train, error) &&
           (*data->valid || hold_out(source, json_object_get(assets, BORROWED_KEY), error)) &&
           read_named(source, data->valid, data->valid_second, &source->valid, error) &&
           read_named(source, data->test, data->test_second, &source->test, error);
}
