/* Deciding what a column holds, and whether a model should see it. */
#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "engine/data/table/cell.h"
#include "engine/data/table/census.h"
#include "engine/data/table/column.h"
#include "engine/data/table/date.h"

/* With fewer rows than this, distinct values say nothing about a column being an id. */
enum { FEWEST_ROWS_FOR_IDS = 20 };

bool column_number(const Column *column, const Cells *cells, size_t row, double *value,
                   Error *error)
{
    if (!column->is_date)
        return cells_number(cells, row, value, error);
    const char *cell = cells_text(cells, row);
    *value = NAN;
    return !cell || cell_is_missing_number(cell) || date_parse(cell, column->day_first, value) ||
           error_input(error,
                       "%s:%zu: \"%s\" is not a date like the rest of column \"%s\"; mend it, or "
                       "see data.dates, data.missing and data.categorical",
                       cells->sheet->path, sheet_line(cells->sheet, row), text_excerpt(cell).text,
                       text_excerpt(column->name).text);
}

static bool are_dates(const Cells *cells)
{
    size_t dates = 0, others = 0, rows = cells->sheet->rows;
    double days;
    for (size_t row = 0; row < rows && others <= MAX(1, rows / 50); row++) {
        const char *cell = cells_text(cells, row);
        if (cell && !cell_is_missing_number(cell))
            ++*(date_parse(cell, true, &days) || date_parse(cell, false, &days) ? &dates : &others);
    }
    return dates > 0 && others <= MAX(dates >= 4, dates / 50);
}

bool column_order_dates(Column *column, const Cells *cells, Error *error)
{
    const char *given = cells->settings->dates, *doubtful = NULL;
    size_t only[2] = {0}, line = 0; /* dates that are sound only with the month first, or the day */
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        const char *cell = sheet_cell(cells->sheet, row, cells->column);
        double one, other;
        bool by_month = date_parse(cell, false, &one), by_day = date_parse(cell, true, &other);
        only[by_day] += by_month != by_day;
        if (!doubtful && by_month && by_day && one != other) {
            doubtful = cell;
            line = sheet_line(cells->sheet, row);
        }
    }
    if (!text_equal(given, "auto"))
        column->day_first = text_equal(given, "day_first");
    else if (only[0] != only[1])
        column->day_first = only[1] > only[0];
    else if (doubtful && !column->order_known)
        return error_input(error,
                           "%s:%zu: in \"%s\", either the day or the month could be first; set "
                           "data.dates to day_first or month_first",
                           cells->sheet->path, line, text_excerpt(doubtful).text);
    column->order_known |= !text_equal(given, "auto") || only[0] != only[1];
    return true;
}

/* id, user_id, "Row ID", PassengerId, index */
static bool named_like_id(const char *name)
{
    size_t length = strlen(name);
    if (!strcasecmp(name, "id") || !strcasecmp(name, "index") || !strcasecmp(name, "idx"))
        return true;
    if (length < 3 || strcasecmp(name + length - 2, "id") != 0)
        return strncasecmp(name, "id_", 3) == 0;
    unsigned char before = (unsigned char)name[length - 3];
    return !isalpha(before) || (islower(before) && name[length - 2] == 'I');
}

typedef struct Spread {
    size_t present, distinct;
    bool whole;  /* all are whole numbers */
    double span; /* of those */
} Spread;

static bool measure_spread(const Column *column, const Cells *cells, Spread *spread, Error *error)
{
    Dictionary seen = {0};
    double least = INFINITY, most = -INFINITY, value;
    bool numbers = column->type == COLUMN_NUMBER, ok = true;
    *spread = (Spread){.whole = numbers && !column->is_date};
    for (size_t row = 0; ok && row < cells->sheet->rows; row++) {
        const char *cell = cells_text(cells, row);
        if (numbers) {
            ok = column_number(column, cells, row, &value, error);
            cell = isnan(value) ? NULL : cell;
            spread->whole &= !cell || value == floor(value);
            least = fmin(least, value);
            most = fmax(most, value);
        }
        spread->present += cell != NULL;
        if (cell && (spread->whole || !numbers))
            ok = dictionary_add(&seen, cell) != DICTIONARY_ABSENT || error_memory(error);
    }
    spread->span = most - least;
    spread->distinct = numbers && spread->span == 0 ? 1
                       : numbers && !spread->whole  ? 2
                                                    : seen.count;
    dictionary_free(&seen);
    return ok;
}

static const char *id_reason(const Column *column, const Cells *cells, const Spread *spread)
{
    double share = (double)spread->distinct / (double)spread->present;
    bool many = spread->present >= FEWEST_ROWS_FOR_IDS;
    if (*column->unit.name)
        return NULL;
    bool countable = spread->whole || column->type == COLUMN_CATEGORY;
    if (cells->column == 0 && cells->sheet->first_unnamed && countable)
        return "an unnamed index";
    if (countable && share >= 0.9 && named_like_id(column->name))
        return "an id";
    if (many && spread->whole && share == 1 && spread->span < 1.25 * (double)spread->present)
        return "an id: it numbers the rows";
    if (many && column->type == COLUMN_CATEGORY && share >= 0.9)
        return "an id or free text: its values hardly repeat";
    return NULL;
}

static bool find_type(Column *column, Cells *cells, Census *census, Error *error)
{
    column->is_date = !column->forced && are_dates(cells);
    if (column->is_date)
        return column_order_dates(column, cells, error);
    if (column->forced && column->type == COLUMN_CATEGORY)
        return true;
    cells->unit = census_find_unit(cells);
    *census = census_take(cells);
    bool numbers = true;
    if (column->forced && !census->numbers && census->strays.count)
        return cells_blame_stray(cells, census->strays.first, error);
    if (!column->forced && !census_are_numbers(census, cells, &numbers, error)) {
        text_append(error->message, sizeof error->message,
                    "; or name the column in data.numeric, which takes such cells as missing, or "
                    "in data.categorical");
        return false;
    }
    column->type = numbers ? COLUMN_NUMBER : COLUMN_CATEGORY;
    column->unit = numbers ? cells->unit : (Unit){""};
    return true;
}

bool column_survey(Column *column, Cells *cells, Source *source, Error *error)
{
    Census census = {0};
    if (!find_type(column, cells, &census, error))
        return false;
    Spread spread;
    if (!measure_spread(column, cells, &spread, error))
        return false;
    column->missing = cells->sheet->rows - spread.present;
    if (!spread.present)
        column->reason = "empty";
    else if (spread.distinct == 1 && !column->missing && cells->sheet->rows > 1)
        column->reason = "constant";
    else if (!column->forced)
        column->reason = id_reason(column, cells, &spread);
    if (column->reason)
        column->role = USE_LEFT_OUT;
    if (column->type == COLUMN_CATEGORY)
        census_warn_if_mostly_numbers(&census, cells,
                                      column->reason ? "left out" : "read as categories", source);
    else if (!column->is_date && !column->reason)
        census_describe_numbers(&census, cells, source);
    return true;
}
