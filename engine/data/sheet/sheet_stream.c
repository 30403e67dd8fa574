#include "engine/data/sheet/sheet_stream.h"

#include <stdlib.h>

#include "engine/data/sheet/json_rows.h"
#include "engine/data/sheet/parquet/parquet.h"

/* PARQUET_PIECE_BYTES measures records, which take about twice the memory of their text. */
enum { PIECE_BYTES = 4 << 20, PARQUET_PIECE_BYTES = 2 * PIECE_BYTES };

struct SheetStream {
    SheetOptions options;
    TableFile file;
    Sheet layout; /* has no columns until the first piece is read */
    bool ended;
    Parquet parquet;
    TextStream text; /* takes over the file's stream */
    Buffer pending;  /* text that is in no piece yet */
    TextPiece piece;
};

SheetStream *sheet_stream_of(TableFile *file, const SheetOptions *options, Error *error)
{
    SheetStream *stream = memory_array(1, sizeof *stream, error);
    if (!stream) {
        table_file_close(file);
        return NULL;
    }
    *stream = (SheetStream){*options, *file, .layout.path = file->stream.path,
                            .text = {.decoding = options->decoding, .splits_lines = true},
                            .piece.line = 1};
    return stream;
}

SheetStream *sheet_stream_open(const char *path, const SheetOptions *options, Error *error)
{
    TableFile file;
    if (table_file_open(&file, path, error))
        return sheet_stream_of(&file, options, error);
    table_file_close(&file);
    return NULL;
}

static bool read_whole(SheetStream *stream, Sheet *sheet, Error *error)
{
    stream->ended = true;
    return table_file_read(&stream->file, sheet, &stream->options, error);
}

static bool read_parquet(SheetStream *stream, Sheet *sheet, Error *error)
{
    bool ok = stream->layout.width
                  ? sheet_copy_layout(sheet, &stream->layout, error) &&
                        parquet_read(&stream->parquet, sheet, PARQUET_PIECE_BYTES, error)
                  : parquet_start(&stream->parquet, &stream->file, sheet, &stream->options,
                                  PARQUET_PIECE_BYTES, error);
    stream->ended = stream->parquet.ended;
    return ok;
}

/* Adds about a piece of text to `pending`. The text stream is left at the block that follows it. */
static bool read_more(SheetStream *stream, Error *error)
{
    const Buffer *block = &stream->text.block;
    for (size_t added = 0; block->length && added < PIECE_BYTES;) {
        added += block->length;
        buffer_append(&stream->pending, block->data, block->length);
        if (!text_stream_next(&stream->text, 0, error))
            return false;
    }
    stream->piece.goes_on = block->length > 0;
    return !stream->pending.failed || error_memory(error);
}

/* The length of the pending text that ends where a row may. */
static size_t whole_rows(const SheetStream *stream)
{
    const Buffer *text = &stream->pending;
    SheetFormat format =
        stream->layout.width ? stream->layout.format : json_rows_detect(text->data);
    if (!stream->piece.goes_on)
        return text->length;
    if (format == SHEET_JSON_ARRAY)
        return json_rows_last_comma(text->data);
    const char *last = memrchr(text->data, '\n', text->length);
    /* Blank lines go into the piece of the row after them, since only that row shows that they are
     * not at the file's end. */
    while (last && last > text->data && last[-1] == '\n' &&
           text->data + text->length - last < PIECE_BYTES)
        last--;
    return last ? (size_t)(last + 1 - text->data) : 0;
}

/* Cuts the first `length` bytes of the pending text, and keeps what no row has taken. */
static bool cut_piece(SheetStream *stream, size_t length, Sheet *sheet, Error *error)
{
    Buffer *pending = &stream->pending, text = {pending->data, .length = length};
    TextPiece *piece = &stream->piece;
    char following = text.data[length];
    text.data[length] = '\0';
    sheet->decoding = stream->text.decoding;
    bool ok = stream->layout.width
                  ? sheet_parse_more(sheet, &stream->layout, &text, piece, &stream->options, error)
                  : sheet_parse(sheet, &text, piece, stream->options, error);
    text.data[length] = following;
    if (ok) {
        memmove(pending->data, pending->data + piece->taken, pending->length - piece->taken);
        buffer_truncate(pending, pending->length - piece->taken);
    }
    return ok;
}

static bool read_text(SheetStream *stream, Sheet *sheet, Error *error)
{
    TextStream *text = &stream->text;
    if (!text->length) {
        FileStream *file = &stream->file.stream;
        if (!file_stream_peek(file, PIECE_BYTES, error))
            return false;
        if (file->ahead.length < PIECE_BYTES)
            return read_whole(stream, sheet, error);
        text->file = *file;
        *file = (FileStream){0};
        if (!text_stream_start(text, error))
            return false;
    }
    size_t length;
    do {
        if (stream->pending.length > TEXT_LONGEST_LINE)
            return error_input(error,
                               "%s:%zu: a row is longer than the limit of %d MiB, or a quote is "
                               "never closed",
                               sheet->path, stream->piece.line, TEXT_LONGEST_LINE >> 20);
        if (!read_more(stream, error))
            return false;
        if (!stream->pending.length)
            return error_input(error, "%s is empty", sheet->path);
    } while (!(length = whole_rows(stream)));
    stream->ended = !stream->piece.goes_on;
    bool ok = cut_piece(stream, length, sheet, error);
    sheet->decoding = text->decoding;
    sheet->crc = text->crc;
    sheet->length = text->length;
    return ok;
}

bool sheet_stream_next(SheetStream *stream, Sheet *sheet, Error *error)
{
    Buffer odd_lines = {0}; /* of this piece, and of any before it that had no rows */
    *sheet = (Sheet){.path = stream->layout.path, .decoding = stream->options.decoding};
    bool ok = !stream->ended || sheet_copy_layout(sheet, &stream->layout, error);
    while (ok && !sheet->rows && !stream->ended) {
        sheet_free(sheet);
        ok = (stream->file.format == SHEET_PARQUET    ? read_parquet
              : stream->file.format == SHEET_WORKBOOK ? read_whole
                                                      : read_text)(stream, sheet, error);
        sheet_free(&stream->layout);
        ok = ok && sheet_copy_layout(&stream->layout, sheet, error);
        buffer_append(&odd_lines, sheet->records.odd_lines.data, sheet->records.odd_lines.length);
    }
    buffer_free(&sheet->records.odd_lines);
    sheet->records.odd_lines = odd_lines;
    if (ok)
        sheet_restore_spaces(sheet, &stream->options);
    return ok;
}

double sheet_stream_share(const SheetStream *stream)
{
    return file_stream_share(&stream->text.file);
}

void sheet_stream_close(SheetStream *stream)
{
    if (!stream)
        return;
    sheet_free(&stream->layout);
    parquet_close(&stream->parquet);
    table_file_close(&stream->file);
    text_stream_close(&stream->text);
    buffer_free(&stream->pending);
    free(stream);
}
