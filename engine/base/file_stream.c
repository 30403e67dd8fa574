#include "engine/base/file_stream.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/base/path.h"
#include "engine/base/random.h"

/* Real data compresses by a factor of 50 at most. */
enum { BLOCK_BYTES = 1 << 16, ALWAYS_FITS = 64 << 20, MOST_EXPANSION = 200 };

uint64_t file_stream_stamp(const char *path, uint64_t *size)
{
    struct stat about;
    uint64_t stamp = *size = 0;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return 0;
    const int64_t facts[] = {about.st_size,         (int64_t)about.st_ino, about.st_mtim.tv_sec,
                             about.st_mtim.tv_nsec, about.st_ctim.tv_sec,  about.st_ctim.tv_nsec};
    *size = (uint64_t)about.st_size;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        stamp = random_bits(stamp, (uint64_t)facts[i]);
    return stamp;
}

bool file_stream_is_passing(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 &&
           (S_ISFIFO(about.st_mode) || text_equal(path, "/dev/stdin") ||
            text_starts_with(path, "/dev/fd/") || fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0);
}

bool file_stream_open(FileStream *stream, const char *path, Error *error)
{
    *stream = (FileStream){path, .file = gzopen(path, "rbe")};
    if (!stream->file)
        return error_input(error, "cannot read %s: %s", path, strerror(errno));
    if (path_is_folder(path))
        return error_input(error, "%s is a folder; name a file in it", path);
    stream->stamp = file_stream_stamp(path, &stream->size);
    return true;
}

static bool fetch(FileStream *stream, size_t length, Buffer *contents, Error *error)
{
    size_t before = contents->length;
    char *room = buffer_extend(contents, length);
    if (!room)
        return error_failed(error, "cannot read %s: out of memory", stream->path);
    size_t got = gzfread(room, 1, length, stream->file);
    buffer_truncate(contents, before + got);
    z_off_t packed = stream->given > ALWAYS_FITS ? gzoffset(stream->file) : 0;
    if (packed > 0 && stream->given / (uint64_t)packed >= MOST_EXPANSION)
        return error_input(error,
                           "%s unpacks to over %d times its size, which is the limit; if you trust "
                           "it, unpack it first",
                           stream->path, MOST_EXPANSION);
    int code;
    gzerror(stream->file, &code);
    if (code == Z_ERRNO)
        return error_input(error, "cannot read %s: %s", stream->path, strerror(errno));
    return code == Z_OK ||
           error_input(error, "%s: the gzip data is damaged or cut short; fetch it again",
                       stream->path);
}

bool file_stream_peek(FileStream *stream, size_t length, Error *error)
{
    return stream->ahead.length >= length ||
           fetch(stream, length - stream->ahead.length, &stream->ahead, error);
}

bool file_stream_read(FileStream *stream, size_t length, Buffer *contents, Error *error)
{
    Buffer *ahead = &stream->ahead;
    size_t before = contents->length, seen = MIN(length, ahead->length);
    if (seen) {
        buffer_append(contents, ahead->data, seen);
        memmove(ahead->data, ahead->data + seen, ahead->length - seen);
        buffer_truncate(ahead, ahead->length - seen);
    }
    bool ok = fetch(stream, length - seen, contents, error);
    stream->ended = contents->length - before < length;
    stream->given += contents->length - before;
    return ok;
}

/* Reserves memory for the whole file, whose size is known unless it is compressed. */
static void expect_rest(const FileStream *stream, Buffer *contents)
{
    if (stream->size > contents->capacity && !file_stream_is_packed(stream) &&
        RESERVE(contents->data, contents->capacity, stream->size + BLOCK_BYTES + 1))
        memory_prefer_huge_pages(contents->data, contents->capacity);
}

bool file_stream_read_rest(FileStream *stream, size_t limit, Buffer *contents, Error *error)
{
    double room = 0;
    for (uint64_t size; (size = MAX(stream->size, stream->given)) <= limit;) {
        if (size > ALWAYS_FITS && room == 0)
            room = (machine_available_bytes() + (double)stream->given) / 3;
        if (size > ALWAYS_FITS && (double)size > room)
            return error_input(
                error, "%s holds more than %s, a third of the free memory, and must be read whole",
                stream->path, number_bytes(room).text);
        if (stream->ended)
            return true;
        expect_rest(stream, contents);
        if (!file_stream_read(stream, BLOCK_BYTES, contents, error))
            return false;
    }
    return error_input(error, "%s holds more than the limit of %s", stream->path,
                       number_bytes((double)limit).text);
}

bool file_stream_copy(FileStream *stream, File *to, Error *error)
{
    Buffer block = {0};
    bool ok = true;
    while (ok && !stream->ended) {
        buffer_truncate(&block, 0);
        ok = file_stream_read(stream, BLOCK_BYTES, &block, error) &&
             file_write(to, block.data, block.length, error);
    }
    buffer_free(&block);
    return ok;
}

bool file_stream_is_packed(const FileStream *stream)
{
    return !gzdirect(stream->file);
}

double file_stream_share(const FileStream *stream)
{
    return stream->size && stream->file ? (double)gzoffset(stream->file) / (double)stream->size : 0;
}

void file_stream_close(FileStream *stream)
{
    if (stream->file)
        gzclose(stream->file);
    stream->file = NULL;
    buffer_free(&stream->ahead);
}
