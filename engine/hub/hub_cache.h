/* One model's part of huggingface_hub's cache:
 *
 *     models--OWNER--NAME/blobs/ETAG              a file's bytes
 *                         snapshots/COMMIT/FILE   a link to its blob
 *                         .no_exist/COMMIT/FILE   empty: the commit has no such file
 *                         refs/main               the commit
 *     .locks/models--OWNER--NAME/ETAG.lock        held while a blob is written
 *
 * Everything appears by a rename, so a reader needs no lock. */
#ifndef STOKER_HUB_HUB_CACHE_H
#define STOKER_HUB_HUB_CACHE_H

#include "engine/base/path.h"
#include "engine/base/text.h"

typedef struct HubCache {
    Path folder, locks;
} HubCache;

/* $HF_HOME or its default; "" when there is no home. */
Path hub_home(void);
bool hub_cache_locate(HubCache *cache, const char *name, Error *error);

/* Text from a server must pass one of these checks before it becomes part of a path. */
bool hub_is_commit(const char *text);
bool hub_is_plain(const char *text);

Path hub_cache_snapshot(const HubCache *cache, const char *commit);
Path hub_cache_blob(const HubCache *cache, const char *etag);
Path hub_cache_absence(const HubCache *cache, const char *commit, const char *file);

/* The commit that "main" last pointed to, or "". */
Label hub_cache_commit(const HubCache *cache);
bool hub_cache_set_commit(const HubCache *cache, const char *commit, Error *error);
bool hub_cache_link(const HubCache *cache, const char *commit, const char *file, const char *etag,
                    Error *error);

/* A name beside `path` that no other thread, process or machine is using. */
Path hub_cache_private(const char *path);

#endif
