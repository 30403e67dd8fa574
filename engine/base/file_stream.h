/* Reading a file or a pipe from start to end, unpacking gzip. */
#ifndef STOKER_BASE_FILE_STREAM_H
#define STOKER_BASE_FILE_STREAM_H

#include <stdint.h>

#include "engine/base/file.h"

typedef struct FileStream {
    const char *path; /* borrowed */
    struct gzFile_s *file;
    Buffer ahead; /* bytes that were peeked at but not yet read */
    bool ended;
    uint64_t given; /* bytes returned so far */
    /*
     * Both are 0 unless this is a regular file. The stamp changes when the file is written or
     * replaced.
     */
    uint64_t size, stamp;
} FileStream;

/* Close the stream even on failure. */
bool file_stream_open(FileStream *stream, const char *path, Error *error);
/* Fills `ahead` with at least `length` bytes, or with the rest of the file. */
bool file_stream_peek(FileStream *stream, size_t length, Error *error);
/* Appends the next `length` bytes to `contents`, or the rest of the file if that is shorter. */
bool file_stream_read(FileStream *stream, size_t length, Buffer *contents, Error *error);
/*
 * Appends the rest of the file. It is an error if the whole file is larger than `limit`, or too
 * large for the free memory.
 */
bool file_stream_read_rest(FileStream *stream, size_t limit, Buffer *contents, Error *error);
/* Writes the rest of the stream to `to`. */
bool file_stream_copy(FileStream *stream, File *to, Error *error);
bool file_stream_is_packed(const FileStream *stream);
/* The fraction of a regular file that has been read, from 0 to 1. */
double file_stream_share(const FileStream *stream);
void file_stream_close(FileStream *stream);

/* Returns the stamp that a stream of `path` would have, and sets *size. */
uint64_t file_stream_stamp(const char *path, uint64_t *size);
/*
 * Whether `path` is a pipe, or names one of this process's descriptors, as /dev/stdin does. No
 * other process can read the data again by that name.
 */
bool file_stream_is_passing(const char *path);
/* The prefix of the file in which a run keeps its copy of such input. */
#define PIPED_COPY "piped-"

#endif
