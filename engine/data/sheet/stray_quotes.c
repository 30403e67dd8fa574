#include "engine/data/sheet/stray_quotes.h"

#include "engine/data/values/cell.h"
#include "engine/data/values/quantity.h"

/* In a table with no numbers, a cell with fewer line breaks than this can look like rows by
 * chance. */
enum { FEWEST_WORDY_BREAKS = 3 };

static size_t occurrences(const char *text, char character)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == character;
    return count;
}

bool swallowed_has_shape(const char *cell, size_t length, size_t column, size_t width,
                         char separator)
{
    size_t at = column, breaks = 0;
    for (size_t i = 0; i < length; i++) {
        at += cell[i] == separator;
        if (cell[i] != '\n' || (i && cell[i - 1] == '\n'))
            continue;
        if (at + 1 != width)
            return false;
        at = 0;
        breaks++;
    }
    return width > 1 && breaks && at == column;
}

static bool is_number(const char *cell)
{
    double value;
    return quantity_parse_plain(cell, '.', &value) || quantity_parse_plain(cell, ',', &value);
}

/* Whether a cell has the shape of rows, and those rows have numbers in the columns where the record
 * itself has numbers. */
static bool parses_as_rows(const Records *records, const Record *record, size_t column)
{
    const char *cell = records_cell(records, record, column);
    const char ends[] = {records->separator, '\n', '\0'};
    if (!swallowed_has_shape(cell, strlen(cell), column, record->count, records->separator))
        return false;
    size_t numbers = 0, others = 0, at = column;
    for (const char *part = cell; *part;) {
        size_t length = strcspn(part, ends);
        Label text = text_label("%.*s", (int)MIN(length, sizeof(Label)), part);
        const char *trimmed = text_trim(text.text);
        if (is_number(records_cell(records, record, at)) && !cell_is_missing_number(trimmed))
            ++*(is_number(trimmed) ? &numbers : &others);
        at = part[length] == '\n' ? 0 : at + 1;
        part += length + (part[length] != '\0');
    }
    return numbers + others ? numbers > others : occurrences(cell, '\n') >= FEWEST_WORDY_BREAKS;
}

/* A cell that swallows rows has a row's worth of separators for each line break. Some real text has
 * too, so such cells are reported only if they are most of the cells with line breaks. */
void swallowed_note(Records *records)
{
    size_t before = records->odd_lines.length, innocent = 0;
    for (const Record *record = records->items; record < records->items + records->count;
         record++) {
        for (size_t i = 0; record->count > 1 && i < record->used; i++) {
            const char *cell = records_cell(records, record, i);
            if (!strchr(cell, '\n'))
                continue;
            if (!records->swallowing_line && parses_as_rows(records, record, i))
                records->swallowing_line = record->line;
            if (records->swallowing_line == record->line ||
                occurrences(cell, records->separator) >=
                    occurrences(cell, '\n') * (record->count - 1))
                odd_lines_add(&records->odd_lines, record->line, ODD_SWALLOWING);
            else
                innocent++;
        }
    }
    if (innocent >= (records->odd_lines.length - before) / sizeof(OddLine)) {
        buffer_truncate(&records->odd_lines, before);
        records->swallowing_line = 0;
    }
}

bool swallowed_refuse(const char *path, size_t line, Error *error)
{
    return error_input(
        error,
        "%s:%zu: a stray quote opens a cell here, which swallows the rows below it up "
        "to the next quote; delete the quote, or close the cell and double it, as "
        "in \"\"\"big\"",
        path, line);
}
