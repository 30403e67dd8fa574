/* Works out a delimited text's separator and its style of quoting, and cuts it accordingly. */
#include <strings.h>

#include "engine/base/text.h"
#include "engine/data/sheet/stray_quotes.h"

/* Cuts by RFC 4180. Spaces are kept as written if the records want them, unless some stand outside
 * a cell's quotes, as padding does. */
static size_t cut_strictly(Records *records, TextRange text, char separator)
{
    if (records->keeps_spaces && !records_cut(records, text, separator, QUOTES_EXACT, SIZE_MAX))
        return 0;
    return records_cut(records, text, separator, QUOTES_STRICT, SIZE_MAX);
}

/* Chooses the separator that gives the most lines the same number of cells. The comma loses ties,
 * because in a file with another separator it is often the decimal mark. */
static char detect_separator(TextRange text)
{
    char best = ',';
    double best_share = 0;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        Records sample = {0};
        double share;
        records_cut(&sample, text, *candidate, *candidate == '\t' ? QUOTES_NONE : QUOTES_LENIENT,
                    (size_t)2 * RECORDS_SAMPLED);
        if (records_usual_count(&sample, &share) > 1 && share > best_share) {
            best = *candidate;
            best_share = share;
        }
        records_free(&sample);
    }
    return best;
}

/* The line of the first cell with a line break in it, or 0. */
static size_t first_broken_cell(const Records *records)
{
    for (size_t row = 0; row < records->count; row++)
        for (size_t i = 0; i < records->items[row].used; i++)
            if (strchr(records_cell(records, &records->items[row], i), '\n'))
                return records->items[row].line;
    return 0;
}

/* The number of cells that every record has, or 0. */
static size_t common_count(const Records *records)
{
    for (size_t i = 1; i < records->count; i++)
        if (records->items[i].count != records->items[0].count)
            return 0;
    return records->count ? records->items[0].count : 0;
}

/* In a tab-separated file, a quote that opens one sentence and a quote that closes another can pass
 * for a quoted cell. They are taken as text if that cell holds tabs, the lines make a table with
 * those tabs as separators, and no quote is doubled. */
static void undo_chance_quoting(Records *records, TextRange text, TextPiece *piece)
{
    const Buffer *cells = &records->text;
    if (!memchr(cells->data, '\t', cells->length) || memchr(cells->data, '"', cells->length))
        return;
    Records plain = {.keeps_spaces = records->keeps_spaces};
    records_cut(&plain, text, '\t', QUOTES_NONE, SIZE_MAX);
    if (plain.text.failed || common_count(&plain) > 1) {
        records_free(records);
        *records = plain;
        piece->quotes_are_text = true;
    } else {
        records_free(&plain);
    }
}

/* Moves the piece on to the first line that is in no record. */
static void step_past(const Records *records, const Buffer *buffer, TextPiece *piece)
{
    piece->taken = piece->goes_on ? 0 : buffer->length;
    for (; piece->goes_on && piece->line < records->next_line; piece->line++)
        piece->taken += strcspn(buffer->data + piece->taken, "\n") + 1;
}

bool records_parse_piece(Records *records, const Buffer *buffer, TextPiece *piece, char separator,
                         const char *path, Error *error)
{
    TextRange text = {buffer->data, buffer->data + buffer->length, piece->line, piece->goes_on};
    const char *hint = text.start + (*text.start == '"');
    if (piece->line == 1 && strncasecmp(hint, "sep=", 4) == 0 && hint[4] &&
        strchr(",;|\t", hint[4]) && strchr(hint, '\n')) {
        separator = (char)(separator ? separator : hint[4]);
        text = (TextRange){strchr(hint, '\n') + 1, text.end, 2, text.goes_on};
    }
    if (!separator)
        separator = detect_separator(text);

    /* If the quoting breaks RFC 4180, a tab-separated file's quotes are all text. In other files
     * only the stray quotes are, as in 5" disk, unless that lets a cell swallow the lines after
     * it. */
    size_t bad_line = piece->quotes_are_text
                          ? records_cut(records, text, separator, QUOTES_NONE, SIZE_MAX)
                          : cut_strictly(records, text, separator);
    if (bad_line) {
        piece->quotes_are_text = separator == '\t';
        bad_line = records_cut(records, text, separator,
                               separator == '\t' ? QUOTES_NONE : QUOTES_LENIENT, SIZE_MAX)
                       ? bad_line
                       : first_broken_cell(records);
    } else if (separator == '\t' && records->count) {
        undo_chance_quoting(records, text, piece);
    }
    if (records->text.failed)
        return error_failed(error, "cannot read %s: out of memory", path);
    if (bad_line)
        return error_input(
            error, "%s:%zu: a quoted cell is never closed, or holds a quote that is not doubled",
            path, bad_line);
    if (records->count && memchr(records->text.data, '\n', records->text.length))
        swallowed_note(records);
    step_past(records, buffer, piece);
    return true;
}

bool records_parse_lines(Records *records, const Buffer *buffer, TextPiece *piece, char separator,
                         const char *path, Error *error)
{
    TextRange text = {buffer->data, buffer->data + buffer->length, piece->line, piece->goes_on};
    piece->quotes_are_text =
        piece->quotes_are_text ||
        cut_strictly(records, text, (char)(separator ? separator : ',')) ||
        records->cell_count != records->count + records->odd_lines.length / sizeof(OddLine) ||
        common_count(records) != 1;
    if (piece->quotes_are_text)
        records_cut(records, text, '\r', QUOTES_NONE,
                    SIZE_MAX); /* a separator that the text never has */
    records->separator = 0;
    step_past(records, buffer, piece);
    return !records->text.failed || error_failed(error, "cannot read %s: out of memory", path);
}
