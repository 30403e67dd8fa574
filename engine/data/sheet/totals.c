#include "engine/data/sheet/totals.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/data/values/cell.h"
#include "engine/data/values/quantity.h"

/* Notes may follow the totals, so several of the last rows are looked at. */
enum { LAST_ROWS = 6, COMPARED_ROWS = 50, LONGEST_WORDING = 40 };
/* A row with no word such as "Total" could match a sum of fewer terms than this by chance. */
enum { FEWEST_UNMARKED_TERMS = 5 };

typedef struct Sum {
    double total;
    size_t count, terms; /* `terms` counts only the numbers that are not 0 */
} Sum;

/* A column's sums: of all rows so far, and of those since the latest subtotal. */
typedef struct Sums {
    Sum all, group;
} Sums;

static bool is_wording(const char *cell)
{
    static const char *const words[] = {"total",  "subtotal", "sum",   "average", "avg",
                                        "mean",   "overall",  "all",   "summe",   "gesamt",
                                        "totaal", "totale",   "somme", "suma",    "summa",
                                        "Итого",  "合计",     "合計",  "합계"};
    if (isdigit((unsigned char)*cell) && !strchr(cell, ' '))
        return false;
    for (const char *at = cell; *at && strlen(cell) <= LONGEST_WORDING;
         at += strspn(at, " -:.()_")) {
        size_t length = strcspn(at, " -:.()_");
        size_t stem = length - (length && tolower((unsigned char)at[length - 1]) == 's');
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (strlen(words[i]) == stem && strncasecmp(at, words[i], stem) == 0)
                return true;
        at += length;
    }
    return false;
}

static bool is_marked(const Sheet *sheet, size_t row)
{
    for (size_t column = 0; column < sheet->width; column++)
        if (is_wording(sheet_cell(sheet, row, column)))
            return true;
    return false;
}

static bool number_at(const Sheet *sheet, size_t row, size_t column, double *value)
{
    Quantity quantity = {0};
    bool ok =
        quantity_parse(sheet_cell(sheet, row, column), sheet_decimal(sheet, column), &quantity);
    *value = quantity.value;
    return ok && isfinite(*value);
}

/* The most that rounding can have changed a cell: half a unit of its last digit. */
static double rounding_of(const Sheet *sheet, size_t row, size_t column)
{
    const char *mark = strrchr(sheet_cell(sheet, row, column), sheet_decimal(sheet, column));
    return 0.5 * pow(10, mark ? -(double)strspn(mark + 1, "0123456789") : 0);
}

/* A file may show its terms rounded too, and their errors add up as a random walk does. */
static bool is_sum(Sum sum, double value, double rounding)
{
    double slack = fmin(rounding * (1 + 2 * sqrt((double)sum.count)), 0.002 * fabs(value));
    return sum.terms > 1 && fabs(sum.total - value) <= fmax(slack, 1e-9 * fabs(value));
}

static bool is_mean(Sum sum, double value, double rounding)
{
    double slack = fmin(rounding, 0.002 * fabs(value));
    return sum.terms > 1 &&
           fabs(sum.total / (double)sum.count - value) <= fmax(slack, 1e-9 * fabs(value));
}

/* Whether a row holds the sums of the rows above it. A row is "marked" if it has a word such as
 * "Total", and may then have other numbers, such as a count or a ratio, beside its sums. A row of
 * only means is much like any other row, so it counts only with `takes_means`. */
static bool sums_up(const Sheet *sheet, size_t row, const Sums *sums, bool marked, bool takes_means)
{
    size_t numbers = 0, totals = 0, means = 0, terms = 0;
    for (size_t column = 0; column < sheet->width; column++) {
        const Sums *own = &sums[column];
        double value, rounding = rounding_of(sheet, row, column);
        if (!number_at(sheet, row, column, &value) || value == 0)
            continue;
        numbers++;
        if (is_sum(own->all, value, rounding) || (marked && is_sum(own->group, value, rounding))) {
            totals++;
            terms += own->all.terms;
        } else if (is_mean(own->all, value, rounding)) {
            means++;
        }
    }
    if (marked)
        return totals ? 2 * (totals + means) >= numbers : takes_means && means && means == numbers;
    return terms >= FEWEST_UNMARKED_TERMS && 4 * (totals + means) >= 3 * numbers;
}

/* Whether most of the row's numbers are far beyond those above them, as sums would be. */
static bool stands_out(const Sheet *sheet, size_t row)
{
    size_t numbers = 0, large = 0;
    for (size_t column = 0; column < sheet->width; column++) {
        double value, above;
        if (!number_at(sheet, row, column, &value) || value == 0)
            continue;
        size_t at = row - MIN(row, COMPARED_ROWS);
        while (at < row &&
               !(number_at(sheet, at, column, &above) && 1.5 * fabs(above) > fabs(value)))
            at++;
        numbers++;
        large += at == row;
    }
    return large && 2 * large >= numbers;
}

static bool holds_values(const Sheet *sheet, size_t column)
{
    size_t rows = MIN(sheet->rows, COMPARED_ROWS), values = 0;
    for (size_t row = 0; row < rows; row++)
        values += strpbrk(sheet_cell(sheet, row, column), "0123456789") != NULL;
    return 2 * values > rows;
}

/* Finds totals that do not add up, as when rows were deleted after they were computed. The row must
 * have a cell that says only "Total" or the like. That cell must be in a column of numbers or
 * dates, or else the row must stand out. */
static bool is_called_totals(const Sheet *sheet, size_t row)
{
    for (size_t column = 0; column < sheet->width; column++) {
        const char *cell = sheet_cell(sheet, row, column);
        Label word = text_label("%.*s", (int)MIN(strcspn(cell, ":"), LONGEST_WORDING), cell), spare;
        if (text_among(cell_folded(word.text, &spare), "total|totals|grand total|sum"))
            return holds_values(sheet, column) ||
                   (row >= FEWEST_UNMARKED_TERMS && stands_out(sheet, row));
    }
    return false;
}

/* Takes a quick look at the last rows, so that nearly all tables need no adding up. */
static bool may_have_totals(const Sheet *sheet)
{
    if (sheet->rows < 3 || sheet->width < 2 ||
        (sheet->format != SHEET_DELIMITED && sheet->format != SHEET_WORKBOOK))
        return false;
    for (size_t row = sheet->rows - MIN(sheet->rows, LAST_ROWS); row < sheet->rows; row++)
        if (is_marked(sheet, row))
            return true;
    return stands_out(sheet, sheet->rows - 1);
}

static void add_row(const Sheet *sheet, size_t row, Sums *sums)
{
    for (size_t column = 0; column < sheet->width; column++) {
        double value;
        if (!number_at(sheet, row, column, &value))
            continue;
        Sum *both[] = {&sums[column].all, &sums[column].group};
        for (size_t i = 0; i < COUNT_OF(both); i++)
            *both[i] =
                (Sum){both[i]->total + value, both[i]->count + 1, both[i]->terms + (value != 0)};
    }
}

/* Returns an array, to free(), that says which rows are totals; or NULL. */
static bool *find_totals(const Sheet *sheet, Error *error)
{
    Sums *sums = memory_array(sheet->width, sizeof *sums, error);
    bool *found = sums ? memory_array(sheet->rows, sizeof *found, error) : NULL;
    bool words_are_data = false; /* as where "average" is one of a column's categories */
    for (size_t row = 0; found && row < sheet->rows; row++) {
        bool marked = is_marked(sheet, row), is_late = row + LAST_ROWS >= sheet->rows;
        bool takes_means = is_late && (!words_are_data || found[row - 1]);
        found[row] =
            (marked || row + 1 == sheet->rows) && sums_up(sheet, row, sums, marked, takes_means);
        found[row] |= marked && is_late && is_called_totals(sheet, row);
        words_are_data |= marked && !found[row];
        if (!found[row])
            add_row(sheet, row, sums);
        for (size_t column = 0; found[row] && column < sheet->width; column++)
            sums[column].group = (Sum){0};
    }
    /* Where none of the last rows sums anything up, a match higher up is chance. */
    size_t last = MIN(sheet->rows, LAST_ROWS);
    if (found && !memchr(found + sheet->rows - last, true, last))
        memset(found, false, sheet->rows);
    free(sums);
    return found;
}

bool totals_leave_out(Sheet *sheet, Error *error)
{
    if (!may_have_totals(sheet))
        return true;
    bool *found = find_totals(sheet, error);
    if (!found)
        return false;
    size_t kept = 0;
    for (size_t row = 0; row < sheet->rows; row++) {
        if (found[row])
            odd_lines_add(&sheet->records.odd_lines, sheet_line(sheet, row), ODD_TOTALS);
        else
            sheet->records.items[kept++] = sheet->records.items[row];
    }
    sheet->rows = kept;
    free(found);
    return true;
}

bool totals_clear_words(Sheet *sheet, Error *error)
{
    if (!may_have_totals(sheet))
        return true;
    bool *found = find_totals(sheet, error);
    if (!found)
        return false;
    for (size_t row = 0; row < sheet->rows; row++) {
        for (size_t column = 0; found[row] && column < sheet->width; column++) {
            const char *cell = sheet_cell(sheet, row, column);
            if (*cell && (is_wording(cell) || !strpbrk(cell, "0123456789")) &&
                holds_values(sheet, column))
                sheet->records.cells[sheet->records.items[row].first + column] += strlen(cell);
        }
    }
    free(found);
    return true;
}
