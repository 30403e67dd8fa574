/* Finds the tensors in the pickle that torch.save wrote, for both the zip and the legacy layout. */
#ifndef STOKER_FORMATS_STATE_DICT_H
#define STOKER_FORMATS_STATE_DICT_H

#include "engine/formats/pickle.h"
#include "engine/formats/weight_formats.h"

/* What the pickle says of a storage, whose bytes lie elsewhere in the file. */
typedef struct TorchStorage {
    const char *key, *kind;
    Encoding encoding;
    uint64_t count, bytes;
} TorchStorage;

/* Parses the `arguments` of a PICKLE_REFERENCE. */
bool state_dict_storage(const PickleValue *description, TorchStorage *storage);

/* Each layout's function for locating a storage. It returns false if the file lacks the storage. */
typedef struct StorageFinder {
    bool (*find)(const void *context, const TorchStorage *wanted, Storage *found);
    const void *context;
} StorageFinder;

/* The dictionary of tensors at or under `root`, or NULL. */
const PickleValue *state_dict_find(const PickleValue *root, const char *path, Error *error);
bool state_dict_list(WeightFile *file, const PickleValue *dict, StorageFinder finder,
                     const char *path, Error *error);

#endif
