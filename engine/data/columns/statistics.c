#include "engine/data/columns/statistics.h"

#include <math.h>

#include "engine/data/sheet/decimal_mark.h"
#include "engine/data/values/duration.h"

enum { SAMPLED_FOR_UNIT = 2000, MOST_UNITS = 16 };

typedef struct UnitVotes {
    Unit units[MOST_UNITS];
    size_t votes[MOST_UNITS], count;
} UnitVotes;

static void vote(UnitVotes *votes, const Quantity *quantity)
{
    size_t i = 0;
    while (i < votes->count && !text_equal(votes->units[i].name, quantity->unit.name))
        i++;
    if (i == MOST_UNITS)
        return;
    votes->units[i] = quantity->unit;
    votes->votes[i]++;
    votes->count = MAX(votes->count, i + 1);
}

/* Samples rows a prime apart, since a file may be sorted by this column. */
static const char *sampled_text(const ColumnCells *cells, size_t index)
{
    return cells_text(cells, index * 1000003 % cells->sheet->rows);
}

/* The unit of cells such as 1:02:03 and 1h 30m. It is minutes if all of them could be times of day,
 * and otherwise seconds. */
static Unit find_duration_unit(const ColumnCells *cells)
{
    size_t present = 0, durations = 0, compound = 0, times_of_day = 0;
    for (size_t i = 0; i < cells->sheet->rows && present < SAMPLED_FOR_UNIT; i++) {
        const char *cell = sampled_text(cells, i), *colon = cell ? strchr(cell, ':') : NULL;
        double minutes;
        present += cell != NULL;
        if (!cell || !duration_parse(cell, 60, &minutes))
            continue;
        durations++;
        compound +=
            !quantity_parse(cell, sheet_decimal(cells->sheet, cells->column), &(Quantity){0});
        times_of_day += colon && colon - cell <= 2 && !strchr(colon + 1, ':') && minutes <= 24 * 60;
    }
    return !compound || 2 * durations < present ? (Unit){""}
           : times_of_day == durations          ? (Unit){"minutes"}
                                                : (Unit){"seconds"};
}

bool statistics_rule_out_numbers(const ColumnCells *cells)
{
    size_t present = 0, numbers = 0;
    for (size_t i = 0; i < cells->sheet->rows && present < SAMPLED_FOR_UNIT; i++) {
        const char *cell = sampled_text(cells, i);
        double minutes;
        present += cell != NULL;
        numbers += cell && (cells_parse(cells, cell, &(Quantity){0}) != CELL_STRAY ||
                            quantity_parse(cell, sheet_decimal(cells->sheet, cells->column),
                                           &(Quantity){0}) ||
                            duration_parse(cell, 60, &minutes));
    }
    return present == SAMPLED_FOR_UNIT && 10 * numbers < present;
}

Unit statistics_find_unit(const ColumnCells *cells)
{
    const Sheet *sheet = cells->sheet;
    Unit of_durations = cells->settings->infer ? find_duration_unit(cells) : (Unit){""};
    if (*of_durations.name)
        return of_durations;
    UnitVotes votes = {0};
    size_t numbers = 0, bare = 0, multiplied = 0, best = 0;
    for (size_t row = 0; row < sheet->rows && numbers < SAMPLED_FOR_UNIT; row++) {
        const char *cell = sampled_text(cells, row);
        Quantity quantity;
        if (!cell || !quantity_parse(cell, sheet_decimal(sheet, cells->column), &quantity))
            continue;
        numbers++;
        bare += !*quantity.unit.name;
        multiplied += unit_multiplier(quantity.unit.name) > 0;
        if (*quantity.unit.name)
            vote(&votes, &quantity);
    }
    for (size_t i = 1; i < votes.count; i++)
        best = votes.votes[i] > votes.votes[best] ? i : best;
    /* K or M alone may be kelvins or moles, so it is a multiplier only beside other magnitudes. */
    if (multiplied >= MAX(2, numbers / 10) && unit_multiplier(votes.units[best].name) > 0 &&
        (multiplied > votes.votes[best] || bare > numbers / 50))
        return (Unit){UNIT_MULTIPLIED};
    /* Among hours, "5 m" is minutes. */
    if (cells->settings->infer && text_equal(votes.units[best].name, "m"))
        for (size_t i = 0; i < votes.count; i++)
            if (duration_unit(votes.units[i].name) > 0)
                return (Unit){"minutes"};
    return votes.votes[best] > bare ? votes.units[best] : (Unit){""};
}

static void count_cell(CellCount *cells, size_t row)
{
    if (!cells->count++)
        cells->first = row;
}

static void track_lowest(Extreme *low, double value, size_t row)
{
    if (value < low->value)
        *low = (Extreme){.value = value, .next = low->value};
    if (value == low->value)
        count_cell(&low->cells, row);
    else
        low->next = MIN(low->next, value);
}

static void track_distinct(CellStatistics *statistics, double value)
{
    if (statistics->distinct == COUNT_OF(statistics->values))
        return;
    bool known = false;
    for (size_t i = 0; i < statistics->distinct; i++)
        known |= statistics->values[i] == value;
    if (!known)
        statistics->values[statistics->distinct++] = value;
}

static inline void count_number(CellStatistics *statistics, double value, size_t row)
{
    statistics->numbers++;
    if (value < statistics->low.next)
        track_lowest(&statistics->low, value, row);
    if (-value < statistics->high.next)
        track_lowest(&statistics->high, -value, row);
    track_distinct(statistics, value);
}

CellStatistics statistics_of_cells(const ColumnCells *cells)
{
    const Extreme none = {.value = INFINITY, .next = INFINITY};
    CellStatistics statistics = {.low = none, .high = none};
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        if (cells->parsed && !parsed_is_text(cells->parsed, row)) {
            if (!cells_is_missing_marker(cells, cells->parsed->slots[row]))
                count_number(&statistics, cells->parsed->slots[row], row);
            continue;
        }
        Quantity quantity;
        CellKind kind = cells_parse(cells, cells_text(cells, row), &quantity);
        if (kind == CELL_INFINITE)
            count_cell(&statistics.infinite, row);
        if (kind == CELL_STRAY)
            count_cell(&statistics.strays, row);
        if (kind == CELL_STRAY && *quantity.unit.name)
            count_cell(&statistics.other_units, row);
        if (kind != CELL_NUMBER)
            continue;
        count_number(&statistics, quantity.value, row);
        if (!*statistics.currency.name)
            statistics.currency = quantity.currency;
        statistics.percents += strchr(sheet_cell(cells->sheet, row, cells->column), '%') != NULL;
        if (!currencies_agree(quantity.currency.name, statistics.currency.name))
            count_cell(&statistics.other_currencies, row);
    }
    return statistics;
}

bool statistics_reject_strays(const CellStatistics *statistics, const ColumnCells *cells,
                              Error *error)
{
    cells_reject_stray(cells, statistics->strays.first, error);
    if (statistics->strays.count > 1)
        text_append(error->message, sizeof error->message, " (there are %zu such cells)",
                    statistics->strays.count);
    return false;
}

bool statistics_decide_if_numeric(const CellStatistics *statistics, const ColumnCells *cells,
                                  bool *numbers, Error *error)
{
    size_t strays = statistics->strays.count;
    /* A few values with a unit, beside a word, are categories: 3G, 4G, 5G, LTE. */
    bool named = *cells->unit.name && statistics->distinct <= STATISTICS_MANY_VALUES;
    *numbers = statistics->numbers > 0 &&
               strays <= (named ? 0 : MAX(statistics->numbers >= 4, statistics->numbers / 50));
    return !*numbers || !strays || statistics_reject_strays(statistics, cells, error);
}

static void warn_at(Source *source, const ColumnCells *cells, size_t row, const char *what)
{
    source_warn(source, "odd-cells", "%s:%zu: column \"%s\" %s", path_name(cells->sheet->path).text,
                sheet_line(cells->sheet, row), text_excerpt(cells_name(cells)).text, what);
}

static Label quoted(const ColumnCells *cells, size_t row)
{
    return text_label("\"%s\"", text_excerpt(sheet_cell(cells->sheet, row, cells->column)).text);
}

static void warn_of_missing(Source *source, const ColumnCells *cells, CellCount count,
                            const char *kind)
{
    if (count.count)
        warn_at(source, cells, count.first,
                path_format("has %zu cell%s with %s, such as %s, taken as missing", count.count,
                            text_plural(count.count), kind, quoted(cells, count.first).text)
                    .text);
}

void statistics_warn_of_cells(const CellStatistics *statistics, const ColumnCells *cells,
                              Source *source)
{
    if (cells->lenient)
        warn_of_missing(source, cells, statistics->strays, "no number");
    warn_of_missing(source, cells, statistics->infinite, "an infinite number");
    size_t row = statistics->other_currencies.first;
    if (statistics->other_currencies.count)
        warn_at(source, cells, row,
                path_format("mixes currencies, as in %s, and they are not converted",
                            quoted(cells, row).text)
                    .text);
}

bool statistics_check_numbers(const CellStatistics *statistics, const ColumnCells *cells,
                              Error *error)
{
    size_t row = statistics->other_currencies.first;
    if (!statistics->other_currencies.count)
        return decimal_mark_check(cells->sheet, cells->column, error);
    return error_input(
        error,
        "%s:%zu: column \"%s\" mixes currencies, with %s among amounts in %s; convert "
        "them to one, or name the column in data.ignore",
        cells->sheet->path, sheet_line(cells->sheet, row), text_excerpt(cells_name(cells)).text,
        quoted(cells, row).text, statistics->currency.name);
}

/* 99, -999, -999.9 */
static bool is_all_nines(double value)
{
    Label digits = text_label("%.10g", fabs(value));
    return text_starts_with(digits.text, "99") && !digits.text[strspn(digits.text, "9.")];
}

/* Whether one value lies far below all the others, as a code for "missing" does. The value must
 * recur, unless it is negative nines in a column that is otherwise never negative. */
static bool is_marker(const CellStatistics *statistics, const Extreme *low, const Extreme *opposite)
{
    size_t count = low->cells.count;
    double gap = low->next - low->value, rest = -opposite->value - low->next;
    bool nines = is_all_nines(low->value);
    bool is_plain = nines && low == &statistics->low && low->value < 0 && low->next >= 0;
    bool recurs = count >= 3 && 100 * count >= statistics->numbers;
    return statistics->numbers - count >= 10 && statistics->distinct > 4 &&
           (is_plain || (recurs && gap > (nines ? 0.5 : 5) * rest));
}

Notation statistics_find_notation(const CellStatistics *statistics, const ColumnCells *cells,
                                  bool is_target, Source *source)
{
    Notation notation = {statistics->currency,
                         .percent = statistics->percents ? PERCENT_POINTS : PERCENT_NONE};
    const Extreme *marker =
        is_marker(statistics, &statistics->low, &statistics->high)   ? &statistics->low
        : is_marker(statistics, &statistics->high, &statistics->low) ? &statistics->high
                                                                     : NULL;
    if (!marker || cells->lenient || (is_target && !is_all_nines(marker->value)))
        return notation;
    notation.has_marker = true;
    notation.marker = marker == &statistics->low ? marker->value : -marker->value;
    warn_at(source, cells, marker->cells.first,
            path_format("has %s in %zu row%s, far from all its other values, so that is taken as "
                        "missing; to keep it as a number, name the column in data.numeric",
                        quoted(cells, marker->cells.first).text, marker->cells.count,
                        text_plural(marker->cells.count))
                .text);
    return notation;
}

void statistics_describe_numbers(const CellStatistics *statistics, const ColumnCells *cells,
                                 Source *source)
{
    statistics_warn_of_cells(statistics, cells, source);
    if (text_equal(cells->unit.name, UNIT_MULTIPLIED))
        source_note(source, "in column \"%s\", K is a thousand, M a million and B a billion",
                    text_excerpt(cells_name(cells)).text);
    else if (*cells->unit.name)
        source_note(source, "column \"%s\" is in %s", text_excerpt(cells_name(cells)).text,
                    cells->unit.name);
}

void statistics_warn_if_mostly_numbers(const CellStatistics *statistics, const ColumnCells *cells,
                                       const char *fate, Source *source)
{
    size_t in_units =
        statistics->distinct > STATISTICS_MANY_VALUES ? statistics->other_units.count : 0;
    size_t row = statistics->strays.first;
    if (statistics->strays.count &&
        statistics->numbers + in_units > statistics->strays.count - in_units)
        warn_at(source, cells, row,
                path_format("is mostly numbers, but is %s for %zu cell%s such as %s; see "
                            "data.numeric and data.missing",
                            fate, statistics->strays.count, text_plural(statistics->strays.count),
                            quoted(cells, row).text)
                    .text);
}
