/* Tells a weight file's format by its content, and hands it to that format's reader. */
#include "engine/base/text.h"
#include "engine/formats/shards.h"
#include "engine/formats/sorted_table.h"
#include "engine/formats/weight_formats.h"

typedef struct Signature {
    size_t at;
    const char *bytes;
    bool (*list)(WeightFile *file, const char *path, Error *error);
    const char *refusal;
} Signature;

/* Safetensors comes first, because it starts with a length that could match a short signature. */
static const Signature signatures[] = {
    {8, "{", weights_list_safetensors, NULL},
    {0, "PK\3\4", weights_list_torch_zip, NULL},
    {0, "\x80", weights_list_torch_legacy, NULL},
    {0, "version https://git-lfs", NULL,
     "is a Git LFS pointer, not the weights; run `git lfs pull` in its repository"},
    {0, "\x89HDF", NULL, "is a Keras HDF5 file; model.safetensors or pytorch_model.bin is needed"},
    {0, "\x1F\x8B", NULL, "is compressed with gzip; unpack it first"},
    {0, "<", NULL, "is a web page, not the weights; download them again"},
};

static const Signature *signature_of(const Mapping *mapping)
{
    static const Signature table = {.list = weights_list_tensorflow};
    static const Signature empty = {.refusal = "is empty; fetch it again"};
    static const Signature unknown = {
        .refusal = "is damaged, or is not a safetensors, PyTorch or TensorFlow checkpoint"};
    if (mapping->size == 0)
        return &empty;
    if (sorted_table_recognize(mapping))
        return &table;
    for (const Signature *each = signatures; each < signatures + COUNT_OF(signatures); each++) {
        size_t length = strlen(each->bytes);
        if (mapping->size >= each->at + length &&
            memcmp(mapping->bytes + each->at, each->bytes, length) == 0)
            return each;
    }
    return &unknown;
}

static bool list_file(WeightFile *file, const char *path, Error *error)
{
    Mapping mapping;
    if (!file_map(path, &mapping, error))
        return false;
    const Signature *signature = signature_of(&mapping);
    file_unmap(&mapping);
    if (!signature->list)
        return error_input(error, "%s %s", path, signature->refusal);
    return signature->list(file, path, error);
}

static bool list_shards(WeightFile *file, const char *index, Error *error)
{
    Shards shards = {0};
    Path folder = path_folder(index);
    bool ok = shards_read(&shards, index, error);
    for (size_t i = 0; ok && i < shards.files.count; i++)
        ok = list_file(file, path_join(folder.text, shards.files.words[i]).text, error);
    for (size_t i = 0; ok && i < shards.tensors.count; i++)
        if (dictionary_find(&file->names, shards.tensors.words[i]) == DICTIONARY_ABSENT)
            ok = error_input(error, "%s lists %s, which none of its shards holds", index,
                             shards.tensors.words[i]);
    shards_free(&shards);
    return ok;
}

WeightFile *weight_file_open(const char *path, Error *error)
{
    WeightFile *file = memory_array(1, sizeof *file, error);
    if (!file)
        return NULL;
    const char *found = file->path.text;
    if (weights_locate(path, &file->path, error) &&
        (shards_is_index(found) ? list_shards : list_file)(file, found, error) &&
        (file->names.count > 0 || error_input(error, "%s holds no tensors", found)))
        return file;
    weight_file_close(file);
    return NULL;
}
