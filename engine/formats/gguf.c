#include "engine/formats/gguf.h"

#include <stdlib.h>

enum { VERSION = 3, ALIGNMENT = 32 };
enum { UINT32 = 4, INT32 = 5, FLOAT32 = 6, BOOL = 7, STRING = 8, ARRAY = 9 };
static const uint32_t tensor_types[] = {[FLOAT_32] = 0, [FLOAT_F16] = 1, [FLOAT_BF16] = 30};
static const char padding[ALIGNMENT];

static void add_32(Buffer *out, uint32_t value)
{
    buffer_append(out, &value, sizeof value);
}

static void add_64(Buffer *out, uint64_t value)
{
    buffer_append(out, &value, sizeof value);
}

static void add_string(Buffer *out, const char *text, size_t length)
{
    add_64(out, length);
    buffer_append(out, text, length);
}

static uint32_t type_of(const json_t *value, bool is_listed)
{
    return json_is_array(value)     ? ARRAY
           : json_is_string(value)  ? STRING
           : json_is_boolean(value) ? BOOL
           : json_is_real(value)    ? FLOAT32
           : is_listed              ? INT32
                                    : UINT32;
}

static void add_scalar(Buffer *out, const json_t *value)
{
    if (json_is_string(value))
        add_string(out, json_string_value(value), json_string_length(value));
    else if (json_is_boolean(value))
        buffer_append(out, &(uint8_t){json_is_true(value)}, 1);
    else
        add_32(out, json_is_real(value) ? float_bits((float)json_real_value(value))
                                        : (uint32_t)json_integer_value(value));
}

static void add_key(Buffer *out, const char *key, const json_t *value)
{
    add_string(out, key, strlen(key));
    add_32(out, type_of(value, false));
    if (!json_is_array(value)) {
        add_scalar(out, value);
        return;
    }
    add_32(out, json_array_size(value) ? type_of(json_array_get(value, 0), true) : STRING);
    add_64(out, json_array_size(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        add_scalar(out, json_array_get(value, i));
}

static DType dtype_of(const Gguf *gguf, const GgufTensor *tensor)
{
    return tensor->rows ? gguf->dtype : FLOAT_32;
}

static size_t count_of(const GgufTensor *tensor)
{
    return MAX(tensor->rows, 1) * tensor->columns;
}

static size_t bytes_of(const Gguf *gguf, const GgufTensor *tensor)
{
    return count_of(tensor) * dtype_bytes(dtype_of(gguf, tensor));
}

static bool write_padded(File *file, const void *bytes, size_t length, Error *error)
{
    return file_write(file, bytes, length, error) &&
           file_write(file, padding, -length % ALIGNMENT, error);
}

static bool write_header(const Gguf *gguf, File *file, Error *error)
{
    Buffer out = {0};
    const char *key;
    json_t *value;
    buffer_add(&out, "GGUF");
    add_32(&out, VERSION);
    add_64(&out, gguf->count);
    add_64(&out, json_object_size(gguf->keys));
    json_object_foreach ((json_t *)gguf->keys, key, value)
        add_key(&out, key, value);
    for (size_t i = 0, offset = 0; i < gguf->count; i++) {
        const GgufTensor *tensor = &gguf->tensors[i];
        add_string(&out, tensor->name.text, strlen(tensor->name.text));
        add_32(&out, tensor->rows ? 2 : 1);
        add_64(&out, tensor->columns);
        if (tensor->rows)
            add_64(&out, tensor->rows);
        add_32(&out, tensor_types[dtype_of(gguf, tensor)]);
        add_64(&out, offset);
        offset += CEIL_DIV(bytes_of(gguf, tensor), ALIGNMENT) * ALIGNMENT;
    }
    bool ok = out.failed ? error_memory(error) : write_padded(file, out.data, out.length, error);
    buffer_free(&out);
    return ok;
}

bool gguf_write(const Gguf *gguf, const char *path, Error *error)
{
    File file;
    if (!file_begin_replace(&file, path, error))
        return false;
    bool ok = write_header(gguf, &file, error);
    for (size_t i = 0; ok && i < gguf->count; i++) {
        const GgufTensor *tensor = &gguf->tensors[i];
        float *values = gguf->values(gguf->context, i, error);
        if (values)
            halves_pack(values, count_of(tensor), dtype_of(gguf, tensor));
        ok = values && write_padded(&file, values, bytes_of(gguf, tensor), error);
        free(values);
    }
    if (!ok)
        file_abandon(&file);
    return ok && file_commit(&file, FILE_DURABLE, error);
}
