/* The JSON index of a model whose weights are split over several files. */
#ifndef STOKER_FORMATS_SHARDS_H
#define STOKER_FORMATS_SHARDS_H

#include "engine/base/dictionary.h"

/* Start from {0}, and free it even on failure. */
typedef struct Shards {
    Dictionary files; /* plain file names in the index's folder; none leads elsewhere */
    Dictionary tensors;
} Shards;

bool shards_is_index(const char *path);
bool shards_read(Shards *shards, const char *path, Error *error);
void shards_free(Shards *shards);

#endif
