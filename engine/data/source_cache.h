/* Keeps one source open, so that the next run in this process can reuse it if its data settings are
 * the same. */
#ifndef STOKER_DATA_SOURCE_CACHE_H
#define STOKER_DATA_SOURCE_CACHE_H

#include "engine/data/source.h"

/* Start from {0}. */
typedef struct SourceCache {
    Buffer key;    /* the settings that it was opened with */
    Recipe recipe; /* a copy, which the source may point into */
    Source source;
} SourceCache;

/* Like source_open, but the source is borrowed from the cache. Close it before borrowing the
 * next. */
bool source_cache_lend(SourceCache *cache, Source *source, const Recipe *recipe,
                       const json_t *earlier, PhaseListener listener, Error *error);
void source_cache_free(SourceCache *cache);

#endif
