#include "engine/formats/weight_file.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/text.h"
#include "engine/formats/weight_formats.h"

enum {
    MOST_TENSORS = 200000,
    LONGEST_NAME = 1000,
    READ_AT_ONCE = 1 << 20,
    /*
     * A stride of 0 repeats elements, so a small file could otherwise ask for any amount of memory.
     */
    MOST_REPEATED = 1 << 24,
};

static float from_f16(const uint8_t *bytes)
{
    int exponent = bytes[1] >> 2 & 0x1F, fraction = (bytes[1] & 3) << 8 | bytes[0];
    float size = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                 : exponent == 0  ? (float)fraction * 0x1p-24F
                                  : (float)(fraction + 1024) * (float)(1 << exponent) * 0x1p-25F;
    return bytes[1] & 0x80 ? -size : size;
}

static float from_f32(const uint8_t *bytes)
{
    float value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static float from_bf16(const uint8_t *bytes)
{
    return from_f32((const uint8_t[]){0, 0, bytes[0], bytes[1]});
}

static float from_f64(const uint8_t *bytes)
{
    double value;
    memcpy(&value, bytes, sizeof value);
    return (float)value;
}

static const struct {
    size_t size;
    float (*decode)(const uint8_t *bytes);
} encodings[] = {
    [ENCODING_F16] = {2, from_f16},
    [ENCODING_BF16] = {2, from_bf16},
    [ENCODING_F32] = {4, from_f32},
    [ENCODING_F64] = {8, from_f64},
};

static bool count_elements(WeightView *view)
{
    size_t bound = sizeof(double);
    view->count = 1;
    for (size_t i = view->tensor.rank; i-- > 0;) {
        if (__builtin_mul_overflow(bound, MAX(view->tensor.shape[i], 1), &bound))
            return false;
        if (!view->strided)
            view->strides[i] = view->count;
        view->count *= view->tensor.shape[i];
    }
    return true;
}

static bool fits_storage(WeightView *view)
{
    size_t size = encodings[view->encoding].size, stored = view->storage.bytes / size;
    view->span = view->count > 0;
    for (size_t i = 0, reach; view->count > 0 && i < view->tensor.rank; i++)
        if (__builtin_mul_overflow(view->tensor.shape[i] - 1, view->strides[i], &reach) ||
            __builtin_add_overflow(view->span, reach, &view->span))
            return false;
    if (!view->strided)
        return view->count * size == view->storage.bytes;
    return view->count == 0 || (view->first <= stored && view->span <= stored - view->first &&
                                view->count <= MAX(view->span, MOST_REPEATED));
}

static bool keep_text(WeightFile *file, const char **text)
{
    size_t number = dictionary_add(&file->texts, *text);
    if (number != DICTIONARY_ABSENT)
        *text = file->texts.words[number];
    return number != DICTIONARY_ABSENT;
}

bool weight_file_add(WeightFile *file, WeightView view, Error *error)
{
    const char *path = view.storage.path, *name = view.tensor.name;
    size_t index = file->names.count;
    if (index == MOST_TENSORS)
        return error_input(error, "%s holds more than %d tensors", path, MOST_TENSORS);
    if (strlen(name) > LONGEST_NAME)
        return weights_damaged(error, path, "a tensor's name is too long");
    if (view.tensor.rank > FOREIGN_MOST_RANK)
        return error_input(error, "%s: %s has more than %d dimensions", path, name,
                           FOREIGN_MOST_RANK);
    if (!count_elements(&view) || (view.encoding != ENCODING_OTHER && !fits_storage(&view)))
        return error_input(error, "%s is damaged: the shape of %s does not fit its data", path,
                           name);
    if (dictionary_find(&file->names, name) != DICTIONARY_ABSENT)
        return error_input(error, "%s is damaged: there are two tensors named %s", path, name);
    if (!RESERVE(file->views, file->capacity, index + 1) || !keep_text(file, &view.storage.path) ||
        !keep_text(file, &view.kind) || dictionary_add(&file->names, name) == DICTIONARY_ABSENT)
        return error_memory(error);
    view.tensor.name = file->names.words[index];
    file->views[index] = view;
    return true;
}

void weight_file_close(WeightFile *file)
{
    if (!file)
        return;
    archive_close(&file->archive);
    dictionary_free(&file->names);
    dictionary_free(&file->texts);
    free(file->views);
    free(file);
}

const char *weight_file_path(const WeightFile *file)
{
    return file->path.text;
}

size_t weight_file_count(const WeightFile *file)
{
    return file->names.count;
}

const ForeignTensor *weight_file_tensor(const WeightFile *file, size_t index)
{
    return &file->views[index].tensor;
}

/* Read rather than mapped, so that the whole file never counts as resident. */
static bool read_plain(const char *path, uint64_t offset, size_t bytes, uint8_t *to, Error *error)
{
    Buffer piece = {0};
    bool ok = true;
    for (size_t done = 0; ok && done < bytes; done += piece.length) {
        buffer_truncate(&piece, 0);
        ok = file_read_from(path, offset + done, MIN(READ_AT_ONCE, bytes - done), &piece, error) &&
             (piece.length > 0 || weights_damaged(error, path, "it is cut short"));
        if (ok)
            memcpy(to + done, piece.data, piece.length);
    }
    buffer_free(&piece);
    return ok;
}

/* Reads the view's span of stored bytes, without converting them. */
static bool fetch(WeightFile *file, const WeightView *view, void *to, Error *error)
{
    const Storage *storage = &view->storage;
    size_t size = encodings[view->encoding].size;
    size_t skip = view->first * size, bytes = view->span * size;
    if (storage->zipped)
        return archive_open(&file->archive, storage->path, error) &&
               archive_read(&file->archive, storage->place, skip, bytes, to, error);
    if (!read_plain(storage->path, storage->place + skip, bytes, to, error))
        return false;
    return !storage->has_crc || crc32c_masked(to, bytes) == storage->crc ||
           error_input(error, "%s is damaged: the checksum of %s does not match", storage->path,
                       view->tensor.name);
}

static bool is_row_major(const WeightView *view)
{
    size_t stride = 1;
    for (size_t i = view->tensor.rank; i-- > 0; stride *= view->tensor.shape[i])
        if (view->tensor.shape[i] > 1 && view->strides[i] != stride)
            return false;
    return true;
}

static void gather(const WeightView *view, const uint8_t *stored, float *to)
{
    size_t position[FOREIGN_MOST_RANK] = {0}, at = 0, size = encodings[view->encoding].size;
    for (size_t done = 0; done < view->count; done++) {
        to[done] = encodings[view->encoding].decode(stored + at * size);
        for (size_t i = view->tensor.rank; i-- > 0; position[i] = 0) {
            at += view->strides[i];
            if (++position[i] < view->tensor.shape[i])
                break;
            at -= position[i] * view->strides[i];
        }
    }
}

bool weight_file_read(WeightFile *file, const ForeignTensor *tensor, float *to, Error *error)
{
    const WeightView *view = (const WeightView *)tensor;
    if (view->encoding == ENCODING_OTHER)
        return error_input(error, "%s: %s is not a plain floating-point tensor (it is %s)",
                           view->storage.path, tensor->name, view->kind);
    if (view->count == 0)
        return true;
    if (view->encoding == ENCODING_F32 && is_row_major(view))
        return fetch(file, view, to, error);
    uint8_t *stored = memory_array(view->span, encodings[view->encoding].size, error);
    if (!stored)
        return error_within(error, "%s", view->storage.path);
    bool ok = fetch(file, view, stored, error);
    if (ok)
        gather(view, stored, to);
    free(stored);
    return ok;
}

DType weight_file_dtype(const ForeignTensor *tensor)
{
    Encoding encoding = ((const WeightView *)tensor)->encoding;
    return encoding == ENCODING_BF16 ? FLOAT_BF16 : encoding == ENCODING_F16 ? FLOAT_F16 : FLOAT_32;
}

/* A checksum covers a whole tensor or a whole zip member, so those cannot be read in parts. */
bool weight_file_is_plain(const ForeignTensor *tensor)
{
    const WeightView *view = (const WeightView *)tensor;
    return view->encoding != ENCODING_OTHER && view->encoding != ENCODING_F64 &&
           is_row_major(view) && !view->storage.has_crc && !view->storage.zipped;
}

bool weight_file_read_plain(WeightFile *file, const ForeignTensor *tensor, size_t first,
                            size_t count, void *to, Error *error)
{
    WeightView part = *(const WeightView *)tensor;
    part.first += first;
    part.span = count;
    return fetch(file, &part, to, error);
}
