/* The one file I/O layer. Every failure names the file and the system's reason. */
#ifndef STOKER_BASE_FILE_H
#define STOKER_BASE_FILE_H

#include <stdint.h>

#include "engine/base/memory.h"
#include "engine/base/path.h"

/* Appends a whole file or pipe to `contents`, unpacking gzip. More than `limit` bytes is an error.
 */
bool file_read(const char *path, size_t limit, Buffer *contents, Error *error);

/* Appends up to `limit` bytes, starting at `offset`. The file may still be growing. */
bool file_read_from(const char *path, uint64_t offset, size_t limit, Buffer *contents,
                    Error *error);

typedef struct Mapping {
    const uint8_t *bytes;
    size_t size;
} Mapping;

bool file_map(const char *path, Mapping *mapping, Error *error);
void file_unmap(Mapping *mapping);

/* A file open for writing. Start from {0}. */
typedef struct File {
    bool open;
    int descriptor;
    uint64_t size;
    Path path;
} File;

/* Opens `path` to write at its end, making it if needed. */
bool file_open(File *file, const char *path, Error *error);
/* Writes all of the bytes or none: after a failure, the partly written tail is truncated. */
bool file_write(File *file, const void *bytes, size_t length, Error *error);
bool file_write_at(File *file, uint64_t offset, const void *bytes, size_t length, Error *error);
/* Opens `path`, and waits for an exclusive lock on it. file_close releases the lock. */
bool file_lock(File *file, const char *path, Error *error);
bool file_sync(File *file, Error *error);
void file_close(File *file);

typedef enum Durability {
    FILE_ATOMIC,  /* readers see either the old file or the new one */
    FILE_DURABLE, /* atomic, and also survives a power cut */
} Durability;

/* Replaces a file in three steps: begin, write, then commit or abandon. A failed commit abandons.
 */
bool file_begin_replace(File *file, const char *path, Error *error);
bool file_commit(File *file, Durability durability, Error *error);
void file_abandon(File *file);
/* Begins, writes and commits a replacement in one call. */
bool file_replace(const char *path, const void *bytes, size_t length, Durability durability,
                  Error *error);
/* A durable file_replace for a file that only its owner can read, from the moment it exists. */
bool file_replace_private(const char *path, const void *bytes, size_t length, Error *error);

/* Adds text to a file that other writers may be adding to as well. */
bool file_append(const char *path, const char *text, Error *error);
/* Replaces `to` with a copy of `from`, durably. */
bool file_copy(const char *from, const char *to, Error *error);
bool file_rename(const char *from, const char *to, Error *error);
/*
 * Removes a file, or a folder with everything in it. Links are not followed, and a missing path is
 * not an error.
 */
bool file_remove(const char *path, Error *error);
/* Makes a folder and its parents. */
bool folder_make(const char *path, Error *error);
/* Makes a private folder in $TMPDIR, whose name starts with `prefix`, and gives its absolute path.
 */
bool folder_make_temporary(const char *prefix, Path *folder, Error *error);
/* Whether `path` does not exist, or is an empty folder. */
bool folder_is_vacant(const char *path);
bool folder_sync(const char *path, Error *error);

/* When the file was last written; NaN when unknown. */
double file_time(const char *path);
/* The free bytes on the file system of `path`; infinite when unknown. */
double folder_room(const char *path);

/* The names in a folder, sorted with numbers in numeric order. */
typedef struct Listing {
    struct dirent **entries;
    size_t count;
} Listing;

/* Lists a folder without its hidden names. A folder that cannot be read lists as empty. */
Listing folder_list(const char *path);
/* Like folder_list, but includes hidden names. */
Listing folder_list_all(const char *path);
const char *listing_name(const Listing *listing, size_t index);
void listing_free(Listing *listing);

#endif
