#include "engine/base/text_file.h"

#include <errno.h>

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

/* NULL if there is none. */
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

/* `good` is the text before the first bad byte, from the start of the stream's next block. */
static bool not_text(const TextStream *stream, const char *good, Error *error)
{
    const TextDecoding *decoding = &stream->decoding;
    error_set(error, ERROR_INPUT, "%s:%zu: this line is not text in %s", stream->file.path,
              (size_t)stream->lines + count_line_feeds(good, strlen(good)) + 1,
              decoding->given ? decoding->given : "UTF-8, UTF-16 or Windows-1252");
    if (decoding->setting)
        text_append(error->message, sizeof error->message,
                    "; name the file's encoding in %s, as in latin1 or cp932", decoding->setting);
    return false;
}

/* Takes the given encoding, or goes by the first bytes, which cannot tell UTF-8 from
 * Windows-1252. */
static bool choose_encoding(TextStream *stream, const Buffer *raw, Error *error)
{
    TextDecoding *decoding = &stream->decoding;
    const char *b = raw->data;
    for (size_t i = 0; i < COUNT_OF(impostors); i++)
        if (text_starts_with(b, impostors[i].start))
            return error_input(error, "%s is %s", stream->file.path, impostors[i].advice);
    if (decoding->given) {
        iconv_t converter = iconv_open("UTF-8", decoding->encoding = decoding->given);
        stream->converter = (intptr_t)converter == -1 ? NULL : converter;
        return stream->converter ||
               error_input(error, "%s: \"%s\" is no encoding; `iconv -l` lists them",
                           decoding->setting, text_excerpt(decoding->given).text);
    }
    decoding->encoding = "UTF-8";
    if (text_starts_with(b, "\xFF\xFE") || (raw->length >= 4 && b[0] && !b[1] && b[2] && !b[3]))
        decoding->encoding = "UTF-16LE";
    if (text_starts_with(b, "\xFE\xFF") || (raw->length >= 4 && !b[0] && b[1] && !b[2] && b[3]))
        decoding->encoding = "UTF-16BE";
    return !text_equal(decoding->encoding, "UTF-8") || strlen(b) == raw->length ||
           not_text(stream, b, error);
}

static void drop_start(Buffer *buffer, size_t length)
{
    memmove(buffer->data, buffer->data + length, buffer->length - length);
    buffer_truncate(buffer, buffer->length - length);
}

/* Moves `raw` to the end of `text`. Unless it is the last, an unfinished character stays. */
static bool convert(const TextStream *stream, iconv_t converter, Buffer *raw, bool last,
                    Buffer *text, Error *error)
{
    size_t unread = raw->length, room = 3 * raw->length;
    char *from = raw->data, *to = buffer_extend(text, room);
    if (!to)
        return error_memory(error);
    bool ok =
        iconv(converter, &from, &unread, &to, &room) != (size_t)-1 || (errno == EINVAL && !last);
    buffer_truncate(text, text->length - room);
    drop_start(raw, raw->length - unread);
    return ok || not_text(stream, text->data, error);
}

static bool convert_in_place(const TextStream *stream, Buffer *text, Error *error)
{
    iconv_t converter = iconv_open("UTF-8", stream->decoding.encoding);
    if ((intptr_t)converter == -1)
        return not_text(stream, "", error);
    Buffer converted = {0};
    bool ok = convert(stream, converter, text, true, &converted, error);
    iconv_close(converter);
    buffer_free(text);
    *text = converted;
    return ok;
}

/* As in files from old Macs, where a quoted cell may still hold a line feed. */
static bool lines_end_in_returns(const Buffer *text)
{
    size_t lone = 0;
    for (const char *at = text->data; (at = strchr(at, '\r'));) {
        size_t run = at[1] == '\r' ? strspn(at, "\r") : 1;
        lone += at[run] == '\n' ? 0 : run;
        at += run;
    }
    return lone && lone > count_line_feeds(text->data, text->length);
}

static void tidy_marks_and_line_ends(TextStream *stream, Buffer *text)
{
    TextDecoding *decoding = &stream->decoding;
    if (!stream->length && lines_end_in_returns(text))
        decoding->returns_are_spaces = false;
    const char *from = text->data;
    while (text_starts_with(from, "\xEF\xBB\xBF"))
        from += 3;
    char *to = text->data;
    if (from == to)
        from = to = strchrnul(to, '\r');
    for (; *from; from++) {
        if (*from != '\r') {
            size_t run = (size_t)(strchrnul(from, '\r') - from);
            to = (char *)memmove(to, from, run) + run;
            from += run - 1;
        } else if (!decoding->returns_are_spaces) {
            if (from[1] != '\n')
                *to++ = '\n';
        } else if (!strchr("\r\n", from[1]) && to > text->data && to[-1] != '\n') {
            if (!decoding->return_line)
                decoding->return_line =
                    stream->lines + count_line_feeds(text->data, (size_t)(to - text->data)) + 1;
            *to++ = ' ';
        }
    }
    if (to > text->data && to[-1] == '\x1A') /* the end mark of DOS programs */
        to--;
    buffer_truncate(text, (size_t)(to - text->data));
}

/* `converted` says that the text is UTF-8 already. */
static bool decode(TextStream *stream, Buffer *text, bool converted, Error *error)
{
    TextDecoding *decoding = &stream->decoding;
    bool detects = !decoding->given && !text_starts_with(decoding->encoding, "UTF-16");
    const char *foreign = detects ? first_foreign_byte(text) : NULL;
    if (foreign)
        decoding->encoding = "Windows-1252";
    if (foreign && !decoding->foreign_line)
        decoding->foreign_line =
            stream->lines + count_line_feeds(text->data, (size_t)(foreign - text->data)) + 1;
    if ((foreign || (!detects && !converted)) && !convert_in_place(stream, text, error))
        return false;
    if (strlen(text->data) != text->length)
        return not_text(stream, text->data, error);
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
              decode(&stream, text, false, error);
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

bool text_file_read(const char *path, size_t limit, Buffer *text, const char **encoding,
                    Error *error)
{
    TextDecoding decoding = {0};
    bool ok = text_file_decode(path, limit, &decoding, text, error);
    *encoding = decoding.encoding;
    return ok;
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

/* The raw bytes up to the last line's end. A CR at the very end may be half of one. */
static size_t whole_lines(const TextStream *stream)
{
    const char *raw = stream->raw.data, *form = stream->converter ? "" : stream->decoding.encoding;
    size_t unit = text_starts_with(form, "UTF-16") ? 2 : 1, high = text_equal(form, "UTF-16BE");
    size_t all = stream->raw.length / unit * unit, after_return = 0, after_comma = 0;
    for (size_t end = all; end > 0; end -= unit) {
        char low = raw[end - unit + high];
        if (unit == 2 && raw[end - 1 - high])
            continue;
        if (low == '\n')
            return stream->decoding.returns_are_spaces ? end : MAX(end, after_return);
        if (low == '\r' && end < all && !after_return)
            after_return = end;
        if (low == ',' && stream->splits_lines && !after_comma)
            after_comma = end;
    }
    /* The first block shows whether lines end in CR. */
    return !after_return || (stream->length && stream->decoding.returns_are_spaces) ? after_comma
                                                                                    : after_return;
}

static bool read_block(TextStream *stream, Error *error)
{
    Buffer *to = stream->converter ? &stream->partial : &stream->raw;
    return file_stream_read(&stream->file, BLOCK_BYTES, to, error) &&
           (!stream->converter ||
            convert(stream, stream->converter, to, stream->file.ended, &stream->raw, error));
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
              (!length || decode(stream, &fresh, stream->converter, error));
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

bool text_stream_start(TextStream *stream, Error *error)
{
    Buffer *first = stream->decoding.given ? &stream->partial : &stream->raw;
    return file_stream_read(&stream->file, BLOCK_BYTES, first, error) &&
           choose_encoding(stream, first, error) &&
           (!stream->converter ||
            convert(stream, stream->converter, first, stream->file.ended, &stream->raw, error)) &&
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
