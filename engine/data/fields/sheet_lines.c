/* Reads a click log's rows from a stream of sheets. */
#include "engine/base/random.h"
#include "engine/data/fields/lines.h"

static bool next_piece(Lines *lines, Error *error)
{
    Sheet *piece = &lines->piece;
    Records *records = &piece->records;
    sheet_free(piece);
    lines->at = 0;
    if (!sheet_stream_next(lines->sheets, piece, error) ||
        (lines->keeps_empty_rows && !sheet_keep_empty_rows(piece, error)))
        return false;
    lines->stream.decoding = piece->decoding;
    lines->stream.crc = piece->crc;
    lines->stream.length = piece->length;
    buffer_append(&lines->odd_lines, records->odd_lines.data, records->odd_lines.length);
    buffer_append(&records->text, &(uint64_t){0}, sizeof(uint64_t)); /* see Cell */
    /* Line breaks become spaces, as they do in a quoted cell of a CSV log. */
    char *end = records->text.data + records->text.length;
    for (char *at = records->text.data; at && (at = memchr(at, '\n', (size_t)(end - at)));)
        *at = ' ';
    return !records->text.failed || error_memory(error);
}

bool sheet_lines_open(Lines *lines, TableFile *file, const SheetOptions *options, Error *error)
{
    FileStream *facts = &lines->stream.file;
    *facts =
        (FileStream){file->stream.path, .size = file->stream.size, .stamp = file->stream.stamp};
    if (!(lines->sheets = sheet_stream_of(file, options, error)) || !next_piece(lines, error) ||
        !sheet_copy_layout(&lines->sample, &lines->piece, error))
        return false;
    /* The stamp also covers what was read, since one file gives other rows for another worksheet or
     * another header. */
    facts->stamp = random_bits(random_bits(facts->stamp, lines->piece.crc), lines->piece.width);
    lines->next_line = sheet_line(&lines->piece, 0);
    return lines_make_room(lines, error);
}

bool lines_keep_empty_rows(Lines *lines, Error *error)
{
    const Buffer *odd_lines = &lines->piece.records.odd_lines;
    lines->keeps_empty_rows = true;
    if (!lines->sheets)
        return true;
    bool ok = sheet_keep_empty_rows(&lines->piece, error);
    buffer_truncate(&lines->odd_lines, 0);
    buffer_append(&lines->odd_lines, odd_lines->data, odd_lines->length);
    return ok;
}

bool sheet_lines_next(Lines *lines, Error *error)
{
    const Sheet *piece = &lines->piece;
    size_t width = lines->sample.width;
    if ((lines->at == piece->rows && !next_piece(lines, error)) || !piece->rows)
        return false;
    const Record *record = &piece->records.items[lines->at++];
    lines->line = record->line;
    if (record->used > width)
        return error_input(error,
                           "%s:%zu: the key \"%s\" is in none of the first rows, which name a "
                           "click log's columns; add it to the first row, as null",
                           piece->path, lines->line,
                           text_excerpt(piece->names.words[record->used - 1]).text);
    for (size_t i = 0; i < width; i++) {
        const Records *records = &piece->records;
        char *text =
            records->text.data + (i < record->count ? records->cells[record->first + i]
                                                    : records->text.length - sizeof(uint64_t));
        lines->row.cells[i] = (Cell){text, .length = strlen(text)};
    }
    return true;
}
