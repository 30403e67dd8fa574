#include "engine/data/sheet/header.h"

#include "engine/data/values/cell.h"
#include "engine/data/values/quantity.h"

enum { SEARCHED_RECORDS = 100, COMPARED_ROWS = 200, COMPARED_NAMES = 16 };

/* Only plain numbers count, because a number with a unit, such as "2 rooms", may well be a name. */
static bool is_number(const char *cell)
{
    double value;
    return quantity_parse_plain(cell, '.', &value) || quantity_parse_plain(cell, ',', &value);
}

static bool recurs_below(const Records *records, size_t at, size_t column)
{
    const char *cell = records_cell(records, &records->items[at], column);
    for (size_t i = at + 1; i < MIN(records->count, at + COMPARED_ROWS); i++)
        if (text_equal(records_cell(records, &records->items[i], column), cell))
            return true;
    return false;
}

/* Whether a record has one of the expected names. A name that is a number could as well be data, so
 * it counts only if all the other names match too. */
static bool names_expected(const Records *records, size_t at, const SheetOptions *options)
{
    const Record *record = &records->items[at];
    size_t compared = MIN(options->expected_count, COMPARED_NAMES), numbers = 0;
    for (size_t i = 0; i < compared; i++) {
        size_t column = 0;
        while (column < record->used &&
               !cell_names_match(records_cell(records, record, column), options->expected[i]))
            column++;
        if (column == record->used)
            continue;
        if (!is_number(options->expected[i]))
            return true;
        numbers++;
    }
    return compared > 1 && numbers == compared;
}

static bool numbers_below(const Records *records, size_t at, size_t column)
{
    size_t numbers = 0, others = 0;
    for (size_t i = at + 1; i < MIN(records->count, at + COMPARED_ROWS); i++) {
        const char *cell = records_cell(records, &records->items[i], column);
        if (!cell_is_missing_number(cell))
            ++*(is_number(cell) ? &numbers : &others);
    }
    return numbers > others;
}

/* pandas calls unnamed columns 0, 1, 2, ... */
static bool counts_from_zero(const Records *records, const Record *record, size_t width)
{
    size_t unnamed = !*records_cell(records, record, 0);
    for (size_t column = unnamed; column < width; column++)
        if (!text_equal(records_cell(records, record, column),
                        text_label("%zu", column - unnamed).text))
            return false;
    return width >= 4;
}

/* Words above numbers make a header. In a table with no numbers, so do cells that never recur. */
static bool looks_like_header(const Records *records, size_t at, size_t width)
{
    const Record *record = &records->items[at];
    size_t words = 0, numbers = 0, recurring = 0;
    for (size_t column = 0; column < width; column++) {
        const char *cell = records_cell(records, record, column);
        if (is_number(cell))
            numbers++;
        else if (cell_is_missing_number(cell))
            continue;
        else if (numbers_below(records, at, column))
            words++;
        else
            recurring += recurs_below(records, at, column);
    }
    return words > numbers || (!numbers && !recurring) || counts_from_zero(records, record, width);
}

bool header_has_words(const Records *records, const Record *header)
{
    for (size_t column = 0; column < header->used; column++) {
        const char *cell = records_cell(records, header, column);
        if (*cell && !is_number(cell))
            return true;
    }
    return false;
}

/* Whether a record is single words with no full stop, and has sentences below it. */
static bool names_sentences(const Records *records, size_t at)
{
    const Record *record = &records->items[at];
    for (size_t column = 0; column < record->used; column++)
        if (strpbrk(records_cell(records, record, column), " .!?"))
            return false;
    for (size_t i = at + 1; i < MIN(records->count, at + COMPARED_ROWS); i++)
        if (strchr(records_cell(records, &records->items[i], 0), ' '))
            return true;
    return false;
}

static bool has_numbers_below(const Records *records, size_t at, size_t width)
{
    for (size_t column = 0; column < width; column++)
        if (numbers_below(records, at, column))
            return true;
    return false;
}

static bool is_title(const Records *records, size_t at, size_t width)
{
    const Record *record = &records->items[at];
    bool comment = record_is_comment(records, record);
    if ((record->used == 1 && width > 1) || (comment && !record_fits(record, width)))
        return true;
    if (!comment || at + 2 >= records->count || !looks_like_header(records, at + 1, width))
        return false;
    /* "#1 String" and "#tag" are cells, unless numbers show that the next line is the header. */
    const char *cell = records_cell(records, record, 0);
    return cell[1] == ' ' || cell[1] == '#' || has_numbers_below(records, at + 1, width);
}

size_t header_find(const Records *records, size_t width, const SheetOptions *options,
                   bool *has_header)
{
    /* Any sentence looks like a header or a title, so only the options can say that there is a
     * header. */
    if (options->one_column) {
        *has_header = options->header == HEADER_DETECT ? names_expected(records, 0, options)
                                                       : options->header == HEADER_PRESENT;
        return 0;
    }
    size_t first = 0, searched = MIN(records->count, SEARCHED_RECORDS);
    while (first + 1 < records->count && is_title(records, first, width))
        first++;
    *has_header = options->header != HEADER_ABSENT;
    if (!*has_header)
        return first;

    for (size_t at = 0; at < searched; at++)
        if (record_fits(&records->items[at], width) &&
            (width == 1 || records->items[at].used > 1) && names_expected(records, at, options))
            return at;
    if (options->sentences && options->header == HEADER_DETECT) {
        *has_header = names_sentences(records, first);
        return first;
    }
    /* Lines of another width are titles only if a header follows them. */
    for (size_t at = first; at < searched; at++) {
        if (!record_fits(&records->items[at], width) || is_title(records, at, width))
            continue;
        if (looks_like_header(records, at, width))
            return at;
        break;
    }
    *has_header = options->header == HEADER_PRESENT;
    return first;
}

static bool rows_have_name(const Records *records, size_t first, size_t end, const char *name)
{
    for (size_t at = first; at < end; at++)
        for (size_t column = 0; column < records->items[at].used; column++)
            if (cell_names_match(records_cell(records, &records->items[at], column), name))
                return true;
    return false;
}

static size_t count_wanted(const Records *records, size_t first, size_t end,
                           const SheetOptions *options)
{
    size_t count = options->target && !options->is_unlabelled &&
                   rows_have_name(records, first, end, options->target);
    for (size_t i = 0; i < options->expected_count; i++)
        count += rows_have_name(records, first, end, options->expected[i]);
    return count;
}

size_t header_score(const Records *records, const SheetOptions *options)
{
    size_t width = records->items->count;
    bool has_header;
    size_t at =
        header_find(records, width, &(SheetOptions){.header = options->header}, &has_header);
    size_t count =
        has_header ? count_wanted(records, at, header_rows_end(records, at, width), options) : 0;
    if (count)
        return 2 * count;
    at = header_find(records, width, options, &has_header);
    count = has_header ? count_wanted(records, at, at + 1, options) : 0;
    return count ? 2 * count - !has_numbers_below(records, at, width) : 0;
}
