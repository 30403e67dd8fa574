/* One source, kept open for the next run of this process that would read the same data the same
 * way. */
#ifndef STOKER_DATA_SOURCE_CACHE_H
#define STOKER_DATA_SOURCE_CACHE_H

#include "engine/data/source.h"

/* Start from {0}. */
typedef struct SourceCache {
    Buffer key;    /* the settings that it was opened with */
    Recipe recipe; /* a copy, into which it may point */
    Source source;
} SourceCache;

/* As source_open. The source that is lent must be closed before the next is asked for. */
bool source_cache_lend(SourceCache *cache, Source *source, const Recipe *recipe,
                       const json_t *earlier, PhaseListener listener, Error *error);
void source_cache_free(SourceCache *cache);

#endif
