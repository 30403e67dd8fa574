/* Brings one file's bytes into the cache's blobs, whole or not at all. */
#ifndef STOKER_HUB_HUB_DOWNLOAD_H
#define STOKER_HUB_HUB_DOWNLOAD_H

#include "engine/hub/hub_client.h"

/* Does nothing if the blob is there, and waits if another process is fetching it. */
bool hub_download(HubClient *client, const HubCache *cache, const HubFile *file, Error *error);

#endif
