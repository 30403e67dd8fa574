/* What torch.save wrote before PyTorch 1.6: five pickles, then each storage as a 64-bit count and
 * its elements. There is no checksum. */
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/formats/state_dict.h"

enum { PART_MAGIC, PART_VERSION, PART_SYSTEM, PART_OBJECT, PART_KEYS, PART_COUNT };
enum { MAGIC_WITHIN = 32 };

static const char MAGIC[] = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

typedef struct Located {
    TorchStorage storage;
    uint64_t offset; /* 0 until its bytes are found */
} Located;

typedef struct Storages {
    Dictionary keys;
    Located *located; /* by the key's number */
} Storages;

/*
 * Only the pickle gives a storage's element size, and so where the next storage starts. All
 * storages must therefore be described, even those of an optimizer's state.
 */
static bool describe_storages(Storages *storages, const PickleValue *references, const char *path,
                              Error *error)
{
    if (!(storages->located = memory_array(references->count + 1, sizeof(Located), error)))
        return false;
    for (size_t i = 0; i < references->count; i++) {
        TorchStorage storage;
        if (text_equal(pickle_item(references->items[i], 0)->text, "module"))
            continue;
        if (!state_dict_storage(references->items[i], &storage))
            return weights_damaged(error, path, "a storage's description is malformed");
        size_t number = dictionary_add(&storages->keys, storage.key);
        if (number == DICTIONARY_ABSENT)
            return error_memory(error);
        storages->located[number].storage = storage;
    }
    return true;
}

static bool locate_storages(Storages *storages, const PickleValue *keys, Cursor *input,
                            size_t file_size, const char *path, Error *error)
{
    for (size_t i = 0; i < keys->count; i++) {
        size_t number = dictionary_find(&storages->keys, keys->items[i]->text);
        if (number == DICTIONARY_ABSENT)
            return weights_damaged(error, path, "it lists a storage that nothing uses");
        Located *located = &storages->located[number];
        uint64_t count = cursor_number(input, sizeof count);
        located->offset = file_size - input->left;
        if (cursor_take(input, located->storage.bytes).failed)
            return weights_damaged(error, path, "it is cut short");
        if (count != located->storage.count)
            return weights_damaged(error, path, "a storage is of the wrong size");
    }
    return true;
}

static bool find_storage(const void *context, const TorchStorage *wanted, Storage *found)
{
    const Storages *storages = context;
    size_t number = dictionary_find(&storages->keys, wanted->key);
    if (number == DICTIONARY_ABSENT)
        return false;
    found->place = storages->located[number].offset;
    found->bytes = storages->located[number].storage.bytes;
    return found->place > 0 && found->bytes == wanted->bytes;
}

static bool list_parts(WeightFile *file, Pickle *pickle, Cursor input, const char *path,
                       Error *error)
{
    size_t size = input.left;
    if (size == 0 || !memmem(input.at, MIN(size, MAGIC_WITHIN), MAGIC, sizeof MAGIC - 1))
        return error_input(error, "%s is damaged, or is a pickle that torch.save did not write",
                           path);
    const PickleValue *parts[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++)
        if (!(parts[i] = pickle_read(pickle, &input, path, error)))
            return false;
    Storages storages = {0};
    const PickleValue *dict = state_dict_find(parts[PART_OBJECT], path, error);
    bool ok = dict && describe_storages(&storages, &pickle->references, path, error) &&
              locate_storages(&storages, parts[PART_KEYS], &input, size, path, error) &&
              state_dict_list(file, dict, (StorageFinder){find_storage, &storages}, path, error);
    dictionary_free(&storages.keys);
    free(storages.located);
    return ok;
}

bool weights_list_torch_legacy(WeightFile *file, const char *path, Error *error)
{
    Mapping mapping;
    Pickle pickle = {0};
    bool ok = file_map(path, &mapping, error) &&
              list_parts(file, &pickle, (Cursor){mapping.bytes, mapping.size, false}, path, error);
    pickle_free(&pickle);
    file_unmap(&mapping);
    return ok;
}
