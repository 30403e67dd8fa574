/* Reading a file or a pipe from start to end, unpacking gzip. */
#ifndef STOKER_BASE_FILE_STREAM_H
#define STOKER_BASE_FILE_STREAM_H

#include <stdint.h>

#include "engine/base/memory.h"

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
/* How much of a regular file has been read, from 0 to 1. */
double file_stream_share(const FileStream *stream);
void file_stream_close(FileStream *stream);

#endif
