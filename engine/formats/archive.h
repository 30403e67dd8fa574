/*
 * Reads the members of a zip file, and checks their CRCs.
 *
 * libzip is loaded on first use, because it loads OpenSSL, which would slow every start.
 */
#ifndef STOKER_FORMATS_ARCHIVE_H
#define STOKER_FORMATS_ARCHIVE_H

#include <stddef.h>
#include <stdint.h>

#include "engine/base/path.h"

/* Start from {0}. */
typedef struct Archive {
    Path path;
    struct zip *zip;
    uint64_t verified; /* the index of the last member that passed its CRC, plus one */
} Archive;

/* Opens `path`. Any other file that `archive` has open is closed first. */
bool archive_open(Archive *archive, const char *path, Error *error);
void archive_close(Archive *archive);

/* NULL past the last member. */
const char *archive_name(const Archive *archive, uint64_t member);
bool archive_find(const Archive *archive, const char *name, uint64_t *member, uint64_t *size);
/* Copies `bytes` bytes of `member`, starting at offset `skip`. */
bool archive_read(Archive *archive, uint64_t member, uint64_t skip, size_t bytes, void *to,
                  Error *error);

#endif
