/* Reading a file or a pipe from start to end, unpacking gzip. */
#ifndef STOKER_BASE_FILE_STREAM_H
#define STOKER_BASE_FILE_STREAM_H

#include <stdint.h>

#include "engine/base/file.h"

typedef struct FileStream {
    const char *path; /* borrowed */
    struct gzFile_s *file;
    Buffer ahead; /* what a peek has seen, and no read has taken yet */
    bool ended;
    uint64_t given; /* bytes so far */
    /* Of a regular file; else 0. The stamp differs once the file has been written or replaced. */
    uint64_t size, stamp;
} FileStream;

/* Close the stream even on failure. */
bool file_stream_open(FileStream *stream, const char *path, Error *error);
/* Has at least that many bytes in `ahead`, or all that are left. */
bool file_stream_peek(FileStream *stream, size_t length, Error *error);
/* Appends that many bytes, or all that are left. */
bool file_stream_read(FileStream *stream, size_t length, Buffer *contents, Error *error);
/* More than `limit` bytes in all, or than memory could work with, is an error. */
bool file_stream_read_rest(FileStream *stream, size_t limit, Buffer *contents, Error *error);
/* Writes all that is left. */
bool file_stream_copy(FileStream *stream, File *to, Error *error);
bool file_stream_is_packed(const FileStream *stream);
/* How much of a regular file has been read, from 0 to 1. */
double file_stream_share(const FileStream *stream);
void file_stream_close(FileStream *stream);

/* The stamp and size that a stream of that file would have. */
uint64_t file_stream_stamp(const char *path, uint64_t *size);
/* Whether it is a pipe, or names one of this process's descriptors, as /dev/stdin does. No other
 * process, and no later one, can read it again by that name. */
bool file_stream_is_passing(const char *path);
/* How the name starts of the copy that a run keeps of such a file. */
#define PIPED_COPY "piped-"

#endif
