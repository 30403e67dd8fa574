/* Deciding what a column holds, and whether a model should see it. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/random.h"
#include "engine/data/columns/column.h"
#include "engine/data/columns/statistics.h"
#include "engine/data/values/duration.h"

/* With fewer rows than this, distinct values say nothing about a column being an id. */
enum { FEWEST_ROWS_FOR_IDS = 20, FEWEST_ROWS_FOR_SCATTERED_IDS = 100 };
enum { SHORTEST_CODE = 5 };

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

/* zip, "Postal Code", ship_zipcode; but not income_by_zip. */
static bool named_like_postal_code(const char *name)
{
    static const char *const endings[] = {"zip",     "zip5",       "zipcode",  "zipcd",
                                          "postal",  "postalcode", "postcode", "plz",
                                          "pincode", "codepostal"};
    Label letters = {""};
    for (size_t length = 0; *name && length + 1 < sizeof letters; name++)
        if (isalnum((unsigned char)*name))
            letters.text[length++] = (char)tolower((unsigned char)*name);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (!text_ends_with(letters.text, endings[i]))
            continue;
        letters.text[strlen(letters.text) - strlen(endings[i])] = '\0';
        return !text_ends_with(letters.text, "by") && !text_ends_with(letters.text, "per") &&
               !text_among(letters.text, "g|un");
    }
    return false;
}

/* Whether the cells are codes such as 02134: only digits, all of one length, some with a leading
 * 0. */
static bool holds_codes(const ColumnCells *cells)
{
    size_t width = 0;
    bool padded = false;
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        const char *cell = cells_text(cells, row);
        size_t digits = cell ? strspn(cell, "0123456789") : width;
        if (cell && (cell[digits] || digits < SHORTEST_CODE || (width && digits != width)))
            return false;
        width = digits;
        padded |= cell && *cell == '0';
    }
    return padded;
}

typedef struct Spread {
    size_t present;
    size_t distinct; /* for numbers, exact only if it is 1, or above nine tenths of `present` */
    bool whole;      /* all are whole numbers */
    double span;     /* the largest minus the smallest */
    bool skewed;     /* most lie near the smallest, as amounts do and ids do not */
} Spread;

static bool count_distinct_numbers(const ParsedColumn *parsed, size_t rows, Spread *spread,
                                   Error *error)
{
    size_t room = 16, repeats = 0;
    while (room < 2 * spread->present)
        room *= 2;
    uint64_t *seen = memory_array(room, sizeof *seen, error);
    for (size_t row = 0; seen && row < rows && 10 * repeats <= spread->present; row++) {
        if (isnan(parsed_value(parsed, row)))
            continue;
        uint64_t hash = random_bits(parsed_bits(parsed, row), 0), at = hash;
        while (seen[at & (room - 1)] && seen[at & (room - 1)] != hash)
            at++;
        repeats += seen[at & (room - 1)] == hash;
        seen[at & (room - 1)] = hash;
    }
    spread->distinct = spread->present - repeats;
    free(seen);
    return seen;
}

static bool spread_of_numbers(const Column *column, const ColumnCells *cells, Spread *spread,
                              Error *error)
{
    double least = INFINITY, most = -INFINITY, sum = 0;
    size_t present = 0;
    bool whole = !column->is_date;
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        double value = parsed_value(cells->parsed, row);
        if (isnan(value))
            continue;
        present++;
        sum += value;
        whole = whole && (fabs(value) > 0x1p53 || value == (double)(int64_t)value);
        least = MIN(least, value);
        most = MAX(most, value);
    }
    *spread = (Spread){present, most == least ? 1 : 2, whole, most - least,
                       .skewed = sum / (double)present - least < (most - least) / 8};
    return !whole || most == least ||
           count_distinct_numbers(cells->parsed, cells->sheet->rows, spread, error);
}

static bool spread_of_texts(const ColumnCells *cells, Spread *spread, Error *error)
{
    ParsedColumn *parsed = cells->parsed;
    if (!parsed_make_texts(parsed, cells->sheet, cells->column, error))
        return false;
    *spread = (Spread){0};
    for (size_t i = 0; i < parsed->texts.count; i++) {
        parsed->meanings[i] = cells_present(cells, parsed->texts.words[i]) != NULL;
        spread->distinct += parsed->meanings[i] > 0;
    }
    for (size_t row = 0; row < cells->sheet->rows; row++)
        spread->present += parsed_value(parsed, row) > 0;
    return true;
}

static const char row_counter[] = "an id: it numbers the rows";

static const char *id_reason(const Column *column, const ColumnCells *cells, const Spread *spread,
                             const CellStatistics *statistics)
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
        return row_counter;
    if (cells->settings->infer && spread->present >= FEWEST_ROWS_FOR_SCATTERED_IDS &&
        spread->whole && share == 1 && !spread->skewed && !*statistics->currency.name)
        return "an id: a whole number that no two rows share";
    if (many && column->type == COLUMN_CATEGORY && share >= 0.9)
        return "an id or free text: its values hardly repeat";
    return NULL;
}

/* Whether most cells have three words or more, or are long and in a writing system with no
 * spaces. */
static bool holds_prose(const ParsedColumn *parsed)
{
    enum { SAMPLED = 100, LONG_BYTES = 24 };
    size_t count = MIN(parsed->texts.count, SAMPLED), wordy = 0;
    for (size_t i = 0; i < count; i++) {
        const char *text = parsed->texts.words[i];
        wordy += strchr(text, ' ') != strrchr(text, ' ') ||
                 ((unsigned char)*text >= 0x80 && strlen(text) > LONG_BYTES);
    }
    return 2 * wordy > count;
}

static void decide(Column *column, bool numbers, const char *reason)
{
    column->type = numbers ? COLUMN_NUMBER : COLUMN_CATEGORY;
    if (column->forced)
        return;
    column->reason = reason;
    column->setting = numbers ? "data.categorical" : "data.numeric";
}

static bool tell_numbers(Column *column, ColumnCells *cells, CellStatistics *statistics,
                         Error *error)
{
    cells->unit = statistics_find_unit(cells);
    *statistics = statistics_of_cells(cells);
    bool numbers = true;
    if (column->forced && !statistics->numbers && statistics->strays.count)
        return cells_reject_stray(cells, statistics->strays.first, error);
    if (!column->forced && !statistics_decide_if_numeric(statistics, cells, &numbers, error)) {
        text_append(error->message, sizeof error->message,
                    "; or name the column in data.numeric, which takes such cells as missing, or "
                    "in data.categorical");
        return false;
    }
    if (numbers && !statistics_check_numbers(statistics, cells, error))
        return false;
    column->unit = numbers ? cells->unit : (Unit){""};
    decide(column, numbers,
           !numbers                               ? "its cells are not numbers"
           : duration_unit(column->unit.name) > 0 ? "its cells are durations"
                                                  : "its cells are numbers");
    return true;
}

static bool find_type(Column *column, ColumnCells *cells, CellStatistics *statistics, Error *error)
{
    bool infers = cells->settings->infer;
    if (column->forced)
        return column->type == COLUMN_CATEGORY || tell_numbers(column, cells, statistics, error);
    column->first_year = CENTURY_OPEN;
    if ((column->is_date = column_holds_dates(cells)))
        decide(column, true, "its cells are dates");
    else if (infers && named_like_postal_code(column->name))
        decide(column, false, "a postal code, by its name");
    else if (infers && holds_codes(cells))
        decide(column, false, "a code: its digits keep a leading 0");
    else if (statistics_rule_out_numbers(cells))
        decide(column, false, "its cells are not numbers");
    else
        return tell_numbers(column, cells, statistics, error);
    return true;
}

bool column_infer_type(Column *column, ColumnCells *cells, Source *source, Error *error)
{
    CellStatistics statistics = {0};
    Spread spread;
    if (!find_type(column, cells, &statistics, error))
        return false;
    if (column->type == COLUMN_NUMBER && !column->is_date)
        cells->notation = column->notation =
            statistics_find_notation(&statistics, cells, false, source);
    if (!(column->type == COLUMN_NUMBER ? column_read_values(column, cells, error) &&
                                              spread_of_numbers(column, cells, &spread, error)
                                        : spread_of_texts(cells, &spread, error)))
        return false;
    column->missing = cells->sheet->rows - spread.present;
    bool constant = spread.distinct == 1 && !column->missing && cells->sheet->rows > 1;
    const char *useless = !spread.present ? "empty" : constant ? "constant" : NULL;
    const char *id =
        useless || column->forced ? NULL : id_reason(column, cells, &spread, &statistics);
    if (useless || id) {
        column->role = USE_LEFT_OUT;
        column->reason = useless ? useless : id;
        column->counts_rows = id == row_counter;
        column->is_prose = id && column->type == COLUMN_CATEGORY && holds_prose(cells->parsed);
        column->setting = useless                         ? NULL
                          : column->type == COLUMN_NUMBER ? "data.numeric"
                                                          : "data.categorical";
    }
    if (column->type == COLUMN_CATEGORY)
        statistics_warn_if_mostly_numbers(
            &statistics, cells, useless || id ? "left out" : "read as categories", source);
    else if (!column->is_date && column->role == USE_INPUT)
        statistics_describe_numbers(&statistics, cells, source);
    return true;
}
