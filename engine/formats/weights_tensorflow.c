/*
 * TensorFlow's tensor bundle. PREFIX.index is a sorted table from names to BundleEntryProto
 * messages, after a BundleHeaderProto under the empty name; the bytes are in
 * PREFIX.data-00000-of-00001 and similar files.
 */
#include <inttypes.h>

#include "engine/base/text.h"
#include "engine/formats/sorted_table.h"
#include "engine/formats/tensor_bundle.pb-c.h"
#include "engine/formats/weight_formats.h"

static const struct {
    const char *kind;
    Encoding encoding;
} types[] = {
    [1] = {"float32", ENCODING_F32},    [2] = {"float64", ENCODING_F64},
    [3] = {"int32", ENCODING_OTHER},    [7] = {"text", ENCODING_OTHER},
    [9] = {"int64", ENCODING_OTHER},    [10] = {"bool", ENCODING_OTHER},
    [14] = {"bfloat16", ENCODING_BF16}, [19] = {"float16", ENCODING_F16},
};

typedef struct Bundle {
    WeightFile *file;
    const char *index;
    uint64_t shard_count;
} Bundle;

static bool check_extent(const Storage *storage, Error *error)
{
    Mapping data;
    bool ok = file_map(storage->path, &data, error) &&
              ((storage->place <= data.size && storage->bytes <= data.size - storage->place) ||
               weights_damaged(error, storage->path, "it is cut short"));
    file_unmap(&data);
    return ok;
}

static bool add_entry(const Bundle *bundle, const char *name, const Bundle__Entry *entry,
                      Error *error)
{
    WeightView view = {.tensor.name = name, .kind = "of a rare type"};
    uint64_t type = entry->dtype, shard = entry->shard_id;
    if (shard >= bundle->shard_count)
        return error_input(error, "%s is damaged: the entry for %s is malformed", bundle->index,
                           name);
    view.tensor.rank = entry->shape ? entry->shape->n_dim : 0;
    for (size_t i = 0; i < MIN(view.tensor.rank, FOREIGN_MOST_RANK); i++)
        view.tensor.shape[i] = entry->shape->dim[i]->size;
    if (entry->n_slices) {
        view.kind = "partitioned";
    } else if (type < COUNT_OF(types) && types[type].kind) {
        view.kind = types[type].kind;
        view.encoding = types[type].encoding;
    }
    int prefix = (int)(strlen(bundle->index) - strlen(".index"));
    Path data = path_format("%.*s.data-%05" PRIu64 "-of-%05" PRIu64, prefix, bundle->index, shard,
                            bundle->shard_count);
    view.storage = (Storage){.path = data.text,
                             .place = entry->offset,
                             .bytes = entry->size,
                             .has_crc = true,
                             .crc = entry->crc32c};
    return check_extent(&view.storage, error) && weight_file_add(bundle->file, view, error);
}

static bool read_header(Bundle *bundle, Cursor value, Error *error)
{
    Bundle__Header *header = bundle__header__unpack(NULL, value.left, value.at);
    if (!header)
        return weights_damaged(error, bundle->index, "its header is malformed");
    bundle->shard_count = header->num_shards;
    bool is_big_endian = header->endianness;
    bundle__header__free_unpacked(header, NULL);
    return !is_big_endian ||
           error_input(error, "%s was saved on a big-endian machine, which is not supported",
                       bundle->index);
}

static bool visit(void *context, const Buffer *key, Cursor value, Error *error)
{
    Bundle *bundle = context;
    if (!key->length)
        return read_header(bundle, value, error);
    if (!key->data[0]) /* the keys of a partitioned tensor's pieces start with a NUL */
        return true;
    Bundle__Entry *entry = bundle__entry__unpack(NULL, value.left, value.at);
    bool ok = entry ? add_entry(bundle, key->data, entry, error)
                    : weights_damaged(error, bundle->index, "an entry is malformed");
    bundle__entry__free_unpacked(entry, NULL);
    return ok;
}

bool weights_list_tensorflow(WeightFile *file, const char *index, Error *error)
{
    if (!text_ends_with(index, ".index"))
        return error_input(error,
                           "%s is a TensorFlow checkpoint of the first format, or a renamed index; "
                           "one with .index and .data files is needed",
                           index);
    return sorted_table_walk(index, visit, &(Bundle){file, index, 0}, error);
}
