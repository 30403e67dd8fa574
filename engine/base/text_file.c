#include "engine/base/text_file.h"

#include <errno.h>
#include <strings.h>

#include "engine/base/crc32c.h"
#include "engine/base/text.h"

enum { FIRST_BYTES = 4096, BLOCK_BYTES = 1 << 20 };

/* Files that users mistake for text, by their first bytes. */
static const struct {
    const char *start, *advice;
} impostors[] = {
    {"PK\x03\x04", "a zip archive or an Excel workbook, where text is needed"},
    {"\xD0\xCF\x11\xE0", "an old Excel workbook, or one with a password; save it as .xlsx or CSV"},
    {"PAR1\x15", "a Parquet file, where text is needed"},
    {"\xFD"
     "7zXZ",
     "packed with xz; unpack it, or use gzip"},
    {"BZh91AY", "packed with bzip2; unpack it, or use gzip"},
    {"\x28\xB5\x2F\xFD", "packed with zstd; unpack it, or use gzip"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the data with `git lfs pull`"},
};

/* Byte-order marks. That of UTF-32LE starts with that of UTF-16LE, so it comes first. */
static const struct {
    const char *bytes;
    size_t length;
    const char *encoding;
} marks[] = {
    {"\xEF\xBB\xBF", 3, "UTF-8"}, {"\xFF\xFE\0\0", 4, "UTF-32LE"}, {"\0\0\xFE\xFF", 4, "UTF-32BE"},
    {"\xFF\xFE", 2, "UTF-16LE"},  {"\xFE\xFF", 2, "UTF-16BE"},
};

/* The first byte that is not UTF-8, or NULL. The search ends at a NUL. */
static const char *first_foreign_byte(const Buffer *text)
{
    unsigned char bits = 0;
#pragma omp simd reduction(| : bits)
    for (size_t i = 0; i < text->length; i++)
        bits |= (unsigned char)text->data[i];
    for (const char *at = text->data; bits >= 0x80 && *at;) {
        if ((unsigned char)*at < 0x80)
            at++;
        else if (text_next(&at) < 0)
            return at - 1;
    }
    return NULL;
}

static size_t count_line_feeds(const char *text, size_t length)
{
    size_t count = 0;
#pragma omp simd reduction(+ : count)
    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    return count;
}

/* Reports a byte that is not text. `text` starts the stream's next block, and its first `good`
 * bytes come before the fault. */
static bool not_text(const TextStream *stream, const Buffer *text, size_t good, Error *error)
{
    const TextDecoding *decoding = &stream->decoding;
    size_t line = (size_t)stream->lines + 1;
    for (size_t i = 0; i < good; i++)
        line += text->data[i] == '\n' || (text->data[i] == '\r' && text->data[i + 1] != '\n');
    error_set(error, ERROR_INPUT, "%s:%zu: this line is not text in %s", stream->file.path, line,
              text_excerpt(decoding->encoding).text);
    bool is_nul = good < text->length && !text->data[good];
    const char *example = stream->converter ? "most files, use"
                          : is_nul          ? "UTF-16, add"
                                            : "Excel on Windows, add";
    const char *other = stream->converter ? "utf-8"
                        : !is_nul         ? "windows-1252"
                        : good            ? "utf-16le"
                                          : "utf-16be";
    if (!decoding->setting || stream->has_mark)
        text_append(error->message, sizeof error->message, "; fix it, or save the file as UTF-8");
    else
        text_append(error->message, sizeof error->message,
                    "; fix it or, if the whole file has another encoding, name that: for %s --set "
                    "%s=%s",
                    example, decoding->setting, other);
    return false;
}

/* Takes the encoding from the byte-order mark in `start`, the file's first bytes, or else from the
 * caller. */
static bool choose_encoding(TextStream *stream, const Buffer *start, Error *error)
{
    TextDecoding *decoding = &stream->decoding;
    for (size_t i = 0; i < COUNT_OF(impostors); i++)
        if (text_starts_with(start->data, impostors[i].start))
            return error_input(error, "%s is %s", stream->file.path, impostors[i].advice);
    if (decoding->recall)
        decoding->recall(decoding, stream->file.path);
    decoding->encoding = decoding->given ? decoding->given : "UTF-8";
    for (size_t i = 0; !decoding->ignores_mark && !stream->has_mark && i < COUNT_OF(marks); i++) {
        stream->has_mark = start->length >= marks[i].length &&
                           memcmp(start->data, marks[i].bytes, marks[i].length) == 0;
        if (stream->has_mark)
            decoding->encoding = marks[i].encoding;
    }
    if (strcasecmp(decoding->encoding, "UTF-8") == 0) {
        decoding->encoding = "UTF-8";
        size_t good = strlen(start->data); /* a binary file is refused before it is read whole */
        return good == start->length || not_text(stream, start, good, error);
    }
    iconv_t converter = iconv_open("UTF-8", decoding->encoding);
    stream->converter = (intptr_t)converter == -1 ? NULL : converter;
    return stream->converter ||
           error_input(error, "%s: \"%s\" is not an encoding; `iconv -l` lists them",
                       decoding->setting ? decoding->setting : stream->file.path,
                       text_excerpt(decoding->encoding).text);
}

static void drop_start(Buffer *buffer, size_t length)
{
    memmove(buffer->data, buffer->data + length, buffer->length - length);
    buffer_truncate(buffer, buffer->length - length);
}

/* Converts `raw`, and moves it to the end of `text`. An unfinished character stays in `raw`, unless
 * these are the file's last bytes. */
static bool convert(const TextStream *stream, Buffer *raw, bool last, Buffer *text, Error *error)
{
    size_t unread = raw->length, room = 3 * raw->length;
    char *from = raw->data, *to = buffer_extend(text, room);
    if (!to)
        return error_memory(error);
    bool ok = iconv(stream->converter, &from, &unread, &to, &room) != (size_t)-1 ||
              (errno == EINVAL && !last);
    buffer_truncate(text, text->length - room);
    drop_start(raw, raw->length - unread);
    return ok || not_text(stream, text, text->length, error);
}

static bool convert_in_place(const TextStream *stream, Buffer *text, Error *error)
{
    Buffer raw = *text;
    *text = (Buffer){0};
    bool ok = convert(stream, &raw, true, text, error);
    buffer_free(&raw);
    return ok;
}

/* Replaces a run of CRs that no LF follows. It writes the replacement at `to`, and returns its
 * end. */
static char *put_lone_returns(const TextDecoding *decoding, const Buffer *text, char *to,
                              const char *run, size_t length)
{
    if (!decoding->returns_are_spaces)
        return (char *)memset(to, '\n', length) + length;
    if (run[length] && to > text->data && to[-1] != '\n')
        *to++ = ' ';
    return to;
}

static void tidy_marks_and_line_ends(TextStream *stream, Buffer *text)
{
    TextDecoding *decoding = &stream->decoding;
    bool has_line_feeds = strchr(text->data, '\n');
    const char *from = text->data;
    while (text_starts_with(from, "\xEF\xBB\xBF"))
        from += 3;
    char *to = text->data;
    if (from == to)
        from = to = strchrnul(to, '\r');
    for (size_t run; *from; from += run) {
        if (*from != '\r') {
            run = (size_t)(strchrnul(from, '\r') - from);
            to = (char *)memmove(to, from, run) + run;
        } else if (from[run = from[1] == '\r' ? strspn(from, "\r") : 1] != '\n') {
            if ((has_line_feeds || decoding->returns_are_spaces) && !decoding->return_line)
                decoding->return_line =
                    stream->lines + count_line_feeds(text->data, (size_t)(to - text->data)) + 1;
            to = put_lone_returns(decoding, text, to, from, run);
        }
    }
    if (to > text->data && to[-1] == '\x1A') /* the end mark of DOS programs */
        to--;
    buffer_truncate(text, (size_t)(to - text->data));
}

/* Checks that the text is UTF-8 with no NUL, and makes its line ends plain. Any converter has
 * already run. */
static bool check_and_tidy(TextStream *stream, Buffer *text, Error *error)
{
    const char *foreign = stream->converter ? NULL : first_foreign_byte(text);
    size_t good = foreign ? (size_t)(foreign - text->data) : strlen(text->data);
    if (good < text->length)
        return not_text(stream, text, good, error);
    tidy_marks_and_line_ends(stream, text);
    return true;
}

bool text_file_decode_from(FileStream *file, size_t limit, TextDecoding *decoding, Buffer *text,
                           Error *error)
{
    TextStream stream = {.file = *file, .decoding = *decoding};
    const char *path = file->path;
    *file = (FileStream){.path = path};
    bool ok = file_stream_read(&stream.file, FIRST_BYTES, text, error) &&
              choose_encoding(&stream, text, error) &&
              file_stream_read_rest(&stream.file, limit, text, error) &&
              (!stream.converter || convert_in_place(&stream, text, error)) &&
              check_and_tidy(&stream, text, error);
    *decoding = stream.decoding;
    text_stream_close(&stream);
    return ok &&
           (text->data[strspn(text->data, " \t\n")] || error_input(error, "%s is empty", path));
}

bool text_file_decode(const char *path, size_t limit, TextDecoding *decoding, Buffer *text,
                      Error *error)
{
    FileStream file;
    bool ok = file_stream_open(&file, path, error) &&
              text_file_decode_from(&file, limit, decoding, text, error);
    file_stream_close(&file);
    return ok;
}

bool text_file_read(const char *path, size_t limit, Buffer *text, Error *error)
{
    return text_file_decode(path, limit, &(TextDecoding){0}, text, error);
}

static bool too_long(const char *path, size_t line, Error *error)
{
    return error_input(error, "%s:%zu: a line is longer than the limit of %d MiB", path, line,
                       TEXT_LONGEST_LINE >> 20);
}

bool text_check_lines(const Buffer *text, const char *path, Error *error)
{
    size_t number = 1;
    for (const char *line = text->data, *end; text->length > TEXT_LONGEST_LINE && *line;
         line = end + (*end != '\0'), number++)
        if ((end = strchrnul(line, '\n')) - line > TEXT_LONGEST_LINE)
            return too_long(path, number, error);
    return true;
}

/* The number of raw bytes up to the end of the last whole line. CRs at the very end do not count,
 * since an LF may follow them. */
static size_t whole_lines(const TextStream *stream)
{
    const char *raw = stream->raw.data;
    size_t after_comma = 0;
    for (size_t end = stream->raw.length; end > 0; end--) {
        if (raw[end - 1] == '\n' || (raw[end - 1] == '\r' && raw[end] && raw[end] != '\r' &&
                                     !stream->decoding.returns_are_spaces))
            return end;
        if (raw[end - 1] == ',' && stream->splits_lines && !after_comma)
            after_comma = end;
    }
    return after_comma;
}

static bool read_block(TextStream *stream, Error *error)
{
    Buffer *to = stream->converter ? &stream->partial : &stream->raw;
    return file_stream_read(&stream->file, BLOCK_BYTES, to, error) &&
           (!stream->converter || convert(stream, to, stream->file.ended, &stream->raw, error));
}

bool text_stream_next(TextStream *stream, size_t kept, Error *error)
{
    Buffer *raw = &stream->raw, *block = &stream->block, fresh = {0};
    size_t length = stream->length ? 0 : whole_lines(stream);
    while (!length && !stream->file.ended) {
        if (raw->length > TEXT_LONGEST_LINE)
            return too_long(stream->file.path, stream->lines + 1, error);
        if (!read_block(stream, error))
            return false;
        length = whole_lines(stream);
    }
    length = stream->file.ended ? raw->length : length;
    buffer_append(&fresh, raw->data, length);
    drop_start(raw, length);
    bool ok = (!fresh.failed || error_memory(error)) &&
              (!length || check_and_tidy(stream, &fresh, error));
    if (ok && fresh.length && (stream->file.ended || !stream->splits_lines) &&
        fresh.data[fresh.length - 1] != '\n')
        buffer_add(&fresh, "\n");
    stream->crc = crc32c(stream->crc, fresh.data, fresh.length);
    stream->length += fresh.length;
    stream->lines += count_line_feeds(fresh.data, fresh.length);
    if (kept)
        memmove(block->data, block->data + block->length - kept, kept);
    buffer_truncate(block, kept);
    buffer_append(block, fresh.data, fresh.length);
    buffer_append(block, &(uint64_t){0}, sizeof(uint64_t));
    ok = ok && (!(fresh.failed || block->failed) || error_memory(error));
    block->length -= ok ? sizeof(uint64_t) : 0;
    buffer_free(&fresh);
    return ok;
}

static bool convert_first_block(TextStream *stream, Error *error)
{
    stream->partial = stream->raw;
    stream->raw = (Buffer){0};
    return convert(stream, &stream->partial, stream->file.ended, &stream->raw, error);
}

bool text_stream_start(TextStream *stream, Error *error)
{
    return file_stream_read(&stream->file, BLOCK_BYTES, &stream->raw, error) &&
           choose_encoding(stream, &stream->raw, error) &&
           (!stream->converter || convert_first_block(stream, error)) &&
           text_stream_next(stream, 0, error);
}

bool text_stream_open(TextStream *stream, const char *path, TextDecoding decoding, Error *error)
{
    *stream = (TextStream){.decoding = decoding};
    return file_stream_open(&stream->file, path, error) && text_stream_start(stream, error);
}

void text_stream_close(TextStream *stream)
{
    if (stream->converter)
        iconv_close(stream->converter);
    stream->converter = NULL;
    file_stream_close(&stream->file);
    buffer_free(&stream->block);
    buffer_free(&stream->raw);
    buffer_free(&stream->partial);
}
