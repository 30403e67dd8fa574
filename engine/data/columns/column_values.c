/* What the cells of an input column stand for. */
#include "engine/data/columns/column.h"
#include "engine/data/values/cell.h"
#include "engine/data/values/century.h"
#include "engine/data/values/date.h"

/* The largest values of a column that may hold percentages as fractions. */
#define LARGEST_FRACTION 2.0
#define LARGEST_WORKBOOK_FRACTION 20.0

/* Returns the text, or NULL if it means "missing". */
static const char *date_text(const ColumnCells *cells, const char *text)
{
    return cells_present(cells, text) && !cell_is_missing_number(text) ? text : NULL;
}

static size_t first_row_of(const ParsedColumn *parsed, size_t text)
{
    size_t row = 0;
    while (!parsed_is_text(parsed, row) || parsed_text(parsed, row) != text)
        row++;
    return row;
}

/* Each distinct text is judged where it first occurs, and the verdict is kept in `meanings`. */
bool column_holds_dates(const ColumnCells *cells)
{
    enum { MISSING, DATE, OTHER };
    const ParsedColumn *parsed = cells->parsed;
    size_t counts[3] = {0}, rows = cells->sheet->rows, judged = 0;
    for (size_t row = 0; row < rows && counts[OTHER] <= MAX(1, rows / 50); row++) {
        if (parsed_is_text(parsed, row) && parsed_text(parsed, row) == judged) {
            const char *text = date_text(cells, parsed->texts.words[judged]);
            double days;
            parsed->meanings[judged++] =
                !text                                                             ? MISSING
                : date_parse(text, true, &days) || date_parse(text, false, &days) ? DATE
                                                                                  : OTHER;
        }
        counts[parsed_is_text(parsed, row) ? (size_t)parsed_value(parsed, row) : OTHER]++;
    }
    return counts[DATE] > 0 && counts[OTHER] <= MAX(counts[DATE] >= 4, counts[DATE] / 50);
}

static bool order_dates(Column *column, const ColumnCells *cells, Error *error)
{
    const ParsedColumn *parsed = cells->parsed;
    const char *given = cells->settings->dates;
    size_t doubtful = SIZE_MAX;
    for (size_t i = 0; i < parsed->texts.count; i++) {
        const char *text = parsed->texts.words[i];
        double one, other;
        bool year_first = strspn(text, "0123456789") == 4;
        bool by_month = !year_first && date_parse(text, false, &one),
             by_day = !year_first && date_parse(text, true, &other);
        parsed->meanings[i] = by_day - by_month;
        doubtful = by_month && by_day && one != other ? MIN(doubtful, i) : doubtful;
    }
    double leaning =
        0; /* dates valid only with the day first, minus those valid only with the month first */
    for (size_t row = 0; row < cells->sheet->rows; row++)
        leaning += parsed_is_text(parsed, row) ? parsed_value(parsed, row) : 0;
    if (!text_equal(given, "auto"))
        column->day_first = text_equal(given, "day_first");
    else if (leaning != 0)
        column->day_first = leaning > 0;
    else if (doubtful != SIZE_MAX && !column->order_known)
        return error_input(error,
                           "%s:%zu: in \"%s\", either the day or the month could be first; set "
                           "data.dates to day_first or month_first",
                           cells->sheet->path,
                           sheet_line(cells->sheet, first_row_of(parsed, doubtful)),
                           text_excerpt(parsed->texts.words[doubtful]).text);
    column->order_known |= !text_equal(given, "auto") || leaning != 0;
    return true;
}

static bool read_dates(Column *column, const ColumnCells *cells, Error *error)
{
    const ParsedColumn *parsed = cells->parsed;
    if (!order_dates(column, cells, error))
        return false;
    if (column->first_year == CENTURY_OPEN)
        column->first_year = century_choose(&parsed->texts, column->day_first);
    int first_year = column->first_year ? column->first_year : DATE_USUAL_FIRST_YEAR;
#pragma omp parallel for if (parsed->texts.count > 1 << 14)
    for (size_t i = 0; i < parsed->texts.count; i++) {
        const char *text = date_text(cells, parsed->texts.words[i]);
        if (!text || !date_parse_since(text, column->day_first, first_year, &parsed->meanings[i]))
            parsed->meanings[i] = text ? INFINITY : NAN;
    }
    for (size_t row = 0; row < cells->sheet->rows; row++)
        if (!parsed_is_text(parsed, row) || isinf(parsed_value(parsed, row)))
            return error_input(
                error,
                "%s:%zu: \"%s\" is not a date like the rest of column \"%s\"; fix it, or "
                "see data.dates, data.missing and data.categorical",
                cells->sheet->path, sheet_line(cells->sheet, row),
                text_excerpt(sheet_cell(cells->sheet, row, cells->column)).text,
                text_excerpt(column->name).text);
    return true;
}

static bool read_numbers(const ColumnCells *cells, Error *error)
{
    ParsedColumn *parsed = cells->parsed;
    if (cells->notation.has_marker &&
        !parsed_make_texts_of(parsed, cells->sheet, cells->column, cells->notation.marker, error))
        return false;
    for (size_t i = 0; i < parsed->texts.count; i++) {
        Quantity quantity;
        if (cells_parse(cells, cells_present(cells, parsed->texts.words[i]), &quantity) ==
                CELL_STRAY &&
            !cells->lenient)
            return cells_reject_stray(cells, first_row_of(parsed, i), error);
        parsed->meanings[i] = quantity.value;
    }
    return true;
}

/* Picks the reading under which more of the percentages resemble the training values. A workbook
 * holds 50% as 0.5, and a release that did not store `percent` read it that way. */
bool column_takes_fractions(const Column *column, const ColumnCells *cells, bool of_workbook)
{
    bool is_unknown = column->notation.percent == PERCENT_UNKNOWN;
    double largest = isnan(column->most) ? fabs(column->mean) + 2 * column->deviation
                                         : fmax(fabs(column->least), fabs(column->most));
    if (!(is_unknown || column->notation.percent == PERCENT_NONE) ||
        largest > (is_unknown && of_workbook ? LARGEST_WORKBOOK_FRACTION : LARGEST_FRACTION))
        return false;
    int64_t for_fractions = 0;
    for (size_t i = 0; i < cells->parsed->texts.count; i++) {
        const char *text = cells->parsed->texts.words[i];
        Quantity quantity;
        if (strchr(text, '%') && cells_parse(cells, text, &quantity) == CELL_NUMBER)
            for_fractions += column_is_outlier(column, quantity.value) -
                             column_is_outlier(column, quantity.value / 100);
    }
    return for_fractions ? for_fractions > 0 : !is_unknown || of_workbook;
}

const char *column_category(const ColumnCells *cells, const char *text, Label *spare)
{
    return cells_present(cells, text)
               ? cell_folded(cell_category(text, sheet_decimal(cells->sheet, cells->column), spare),
                             spare)
               : "";
}

bool column_read_values(Column *column, const ColumnCells *cells, Error *error)
{
    if (column->type == COLUMN_NUMBER)
        return column->is_date ? read_dates(column, cells, error) : read_numbers(cells, error);
    const ParsedColumn *parsed = cells->parsed;
    for (size_t i = 0; i < parsed->texts.count; i++) {
        Label spare;
        size_t number = dictionary_find(&column->categories,
                                        column_category(cells, parsed->texts.words[i], &spare));
        parsed->meanings[i] = number == DICTIONARY_ABSENT ? -1 : (double)number;
    }
    return true;
}
