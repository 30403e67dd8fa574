/* Lists the tensors of a safetensors file from any writer. */
#include "engine/formats/safetensors.h"
#include "engine/formats/weight_formats.h"

static Encoding encoding_of(const char *type)
{
    static const char *const names[] = {[ENCODING_F16] = "F16",
                                        [ENCODING_BF16] = "BF16",
                                        [ENCODING_F32] = "F32",
                                        [ENCODING_F64] = "F64"};
    for (Encoding encoding = ENCODING_F16; encoding <= ENCODING_F64; encoding++)
        if (text_equal(type, names[encoding]))
            return encoding;
    return ENCODING_OTHER;
}

static bool read_shape(const json_t *shape, ForeignTensor *tensor)
{
    tensor->rank = json_array_size(shape);
    for (size_t i = 0; i < MIN(tensor->rank, FOREIGN_MOST_RANK); i++) {
        const json_t *size = json_array_get(shape, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return false;
        tensor->shape[i] = (size_t)json_integer_value(size);
    }
    return json_is_array(shape);
}

static bool add_entry(WeightFile *file, const Safetensors *source, const char *name, json_t *entry,
                      Error *error)
{
    const char *path = source->path.text;
    WeightView view = {.tensor.name = name};
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{ss so s[II]}", "dtype", &view.kind, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        !read_shape(shape, &view.tensor) || begin < 0 || end < begin)
        return error_input(error, "%s is damaged: the entry for %s is malformed", path, name);
    if ((size_t)end > source->mapping.size - source->data_offset)
        return weights_damaged(error, path, "it is cut short");
    view.encoding = encoding_of(view.kind);
    view.storage = (Storage){
        .path = path, .place = source->data_offset + (size_t)begin, .bytes = (size_t)(end - begin)};
    return weight_file_add(file, view, error);
}

bool weights_list_safetensors(WeightFile *file, const char *path, Error *error)
{
    Safetensors source;
    bool ok = safetensors_open(&source, path, error) && safetensors_verify_if_ours(&source, error);
    const char *name;
    json_t *entry;
    json_object_foreach (source.header, name, entry)
        ok = ok &&
             (text_equal(name, "__metadata__") || add_entry(file, &source, name, entry, error));
    safetensors_close(&source);
    return ok;
}
