/* Joins a header of several rows into one name for each column. */
#include <ctype.h>

#include "engine/data/sheet/header.h"
#include "engine/data/values/cell.h"
#include "engine/data/values/quantity.h"

enum { MOST_HEADER_ROWS = 4, COMPARED_ROWS = 200 };
/* A column needs this many cells that start with a digit to count as values, since a few
 * categories, such as "2XL", do so by chance. */
enum { FEWEST_VALUES = 5 };

/* What a cell suggests about its row, when that row may be part of the header. */
typedef enum Sign { SIGN_NONE, SIGN_HEADER, SIGN_FRESH_TEXT, SIGN_DATA } Sign;

static const char *cell_at(const Records *records, size_t at, size_t column)
{
    return records_cell(records, &records->items[at], column);
}

static bool is_number(const char *cell)
{
    double value;
    return quantity_parse_plain(cell, '.', &value) || quantity_parse_plain(cell, ',', &value);
}

/* Whether a cell is a number, a date, a time or a number with a unit. */
static bool is_value(const char *cell)
{
    return isdigit((unsigned char)cell[*cell == '-']) || is_number(cell);
}

/* A word above a column of values is a name or a unit, unless the column has that word again. */
static Sign sign_of(const Records *records, size_t at, size_t column)
{
    const char *cell = cell_at(records, at, column);
    if (cell_is_missing_number(cell) || quantity_is_infinite(cell))
        return SIGN_NONE;
    if (is_number(cell))
        return SIGN_DATA;
    size_t numbers = 0, dates = 0, values = 0, others = 0;
    for (size_t i = at + 1; i < MIN(records->count, at + COMPARED_ROWS); i++) {
        const char *below = cell_at(records, i, column);
        if (text_equal(below, cell) && i > at + 1)
            return SIGN_DATA;
        numbers += is_number(below);
        dates += is_value(below) && !below[strspn(below, "0123456789-/.: T")];
        if (!cell_is_missing_number(below))
            ++*(is_value(below) ? &values : &others);
    }
    if (is_value(cell)) /* such as the unit "1000 t", above plain numbers */
        return numbers && numbers == values ? SIGN_NONE : SIGN_DATA;
    if (text_equal(cell, cell_at(records, at - 1, column))) /* a name merged over both rows */
        return SIGN_HEADER;
    bool holds_values = numbers || dates || values >= FEWEST_VALUES;
    return holds_values && others <= MIN(values, MOST_HEADER_ROWS - 2) ? SIGN_HEADER
                                                                       : SIGN_FRESH_TEXT;
}

/* Whether some name in the upper row stands for several columns. The cell after such a name is
 * empty, or repeats it. */
static bool has_groups(const Records *records, size_t upper, size_t width)
{
    for (size_t column = 1; column < width; column++) {
        const char *cell = cell_at(records, upper, column);
        if (*cell_at(records, upper + 1, column) &&
            (!*cell || text_equal(cell, cell_at(records, upper, column - 1))))
            return true;
    }
    return false;
}

/* Whether a record is one more row of the header. In a row with text, a single word where a number
 * belongs is more likely a bad cell than a unit. */
static bool continues_header(const Records *records, size_t at, size_t width)
{
    size_t counts[SIGN_DATA + 1] = {0};
    if (at + 1 >= records->count || !record_fits(&records->items[at], width))
        return false;
    for (size_t column = 0; column < width && !counts[SIGN_DATA]; column++)
        counts[sign_of(records, at, column)]++;
    bool needs_two = counts[SIGN_FRESH_TEXT] && !has_groups(records, at - 1, width);
    return !counts[SIGN_DATA] && counts[SIGN_HEADER] > needs_two;
}

size_t header_rows_end(const Records *records, size_t first, size_t width)
{
    size_t end = first + 1;
    while (width > 1 && end < first + MOST_HEADER_ROWS && continues_header(records, end, width))
        end++;
    return end;
}

static bool is_expected(const SheetOptions *options, const char *name)
{
    for (size_t i = 0; *name && i < options->expected_count; i++)
        if (cell_names_match(name, options->expected[i]))
            return true;
    return false;
}

static size_t count_in_row(const Records *records, size_t at, size_t width, const char *name)
{
    size_t count = 0;
    for (size_t column = 0; column < width; column++)
        count += text_equal(cell_at(records, at, column), name);
    return count;
}

/* Whether the row above the names holds their groups, and is needed to give every column a name of
 * its own. */
static bool needs_row_above(const Records *records, size_t at, size_t width)
{
    const Record *above = &records->items[at - 1];
    if (above->line + 1 != records->items[at].line || !record_fits(above, width) ||
        above->used < 2 || !has_groups(records, at - 1, width))
        return false;
    for (size_t column = 0; column < width; column++) {
        const char *name = cell_at(records, at, column);
        if (*name ? count_in_row(records, at, width, name) > 1 : *cell_at(records, at - 1, column))
            return true;
    }
    return false;
}

/* The rows of a header: groups from `first`, then the names, then units up to `end`. */
typedef struct HeaderRows {
    size_t first, names, end;
} HeaderRows;

/* Whether the row that is taken for the names holds groups, with the names below it. That is not so
 * if the rows above fill its gaps, or if the row below would hide an expected name. */
static bool names_lie_lower(const Records *records, HeaderRows rows, size_t width,
                            const SheetOptions *options)
{
    bool has_unnamed = false;
    for (size_t column = 0; column < width; column++) {
        const char *own = cell_at(records, rows.names, column);
        const char *lower = cell_at(records, rows.names + 1, column);
        if (*lower && !is_expected(options, lower) && is_expected(options, own))
            return false;
        has_unnamed |= rows.names == rows.first ||
                       (*own ? column && text_equal(own, cell_at(records, rows.names, column - 1))
                             : !*cell_at(records, rows.names - 1, column));
    }
    return has_unnamed && has_groups(records, rows.names, width);
}

/* Writes a column's name. A column with no name takes the nearest one from another header row. A
 * name that several columns share gets its group's name before it, as in "North sales". */
static void add_name(Buffer *name, const Records *records, HeaderRows rows, size_t width,
                     size_t column)
{
    const char *own = cell_at(records, rows.names, column);
    if (*own && rows.names > rows.first && count_in_row(records, rows.names, width, own) > 1) {
        size_t start = column;
        while (start && !*cell_at(records, rows.names - 1, start))
            start--;
        buffer_printf(name, "%s ", cell_at(records, rows.names - 1, start));
    }
    for (size_t at = rows.names; !*own && at > rows.first; at--)
        own = cell_at(records, at - 1, column);
    for (size_t at = rows.names + 1; !*own && at < rows.end; at++)
        own = cell_at(records, at, column);
    buffer_add(name, own);
}

bool header_rows_join(Sheet *sheet, const SheetOptions *options, Record *names, size_t *end,
                      Error *error)
{
    Records *records = &sheet->records;
    size_t width = sheet->width, found = *end - 1;
    if (options->sentences)
        return true;
    HeaderRows rows = {found, found, header_rows_end(records, found, width)};
    if (found && needs_row_above(records, found, width))
        rows.first--;
    while (rows.names + 1 < rows.end && names_lie_lower(records, rows, width, options))
        rows.names++;
    if (rows.end == rows.first + 1)
        return true;

    if (!RESERVE(records->cells, records->cell_capacity, records->cell_count + width))
        return error_memory(error);
    *names = (Record){records->cell_count, width, width, names->line};
    Buffer name = {0};
    for (size_t column = 0; column < width && !name.failed; column++) {
        buffer_truncate(&name, 0);
        add_name(&name, records, rows, width, column);
        if (!name.failed)
            records->cells[records->cell_count++] = records_keep(records, name.data, name.length);
    }
    bool ok = (!name.failed && !records->text.failed) || error_memory(error);
    buffer_free(&name);
    sheet->title_lines = rows.first;
    sheet->header_rows = rows.end - rows.first;
    *end = rows.end;
    return ok;
}
