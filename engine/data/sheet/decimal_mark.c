#include "engine/data/sheet/decimal_mark.h"

#include <math.h>

#include "engine/data/values/cell.h"
#include "engine/data/values/quantity.h"

enum { EVIDENCE_CELLS = 200000, PLAIN_DIGITS = 20 };

/* The decimal marks with which a cell reads as a number. */
typedef struct Marks {
    bool point, comma;
} Marks;

static bool is_number(const char *cell, char decimal)
{
    Quantity quantity;
    return quantity_parse(cell, decimal, &quantity);
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

/* Most cells are digits around one mark, and need no parsing. The mark may also group thousands, if
 * it is placed as in 1.234. */
static Marks marks_of(const char *cell)
{
    const char *digits = cell + (*cell == '-');
    size_t before = count_digits(digits);
    char mark = digits[before];
    size_t after = mark == '.' || mark == ',' ? count_digits(digits + before + 1) : 0;
    if (!before || !after || MAX(before, after) > PLAIN_DIGITS || digits[before + 1 + after])
        return (Marks){is_number(cell, '.'), is_number(cell, ',')};
    bool groups = before <= 3 && *digits != '0' && after == 3;
    return (Marks){mark == '.' || groups, mark == ',' || groups};
}

/* Searches all of a row's cells at once, since they lie in order in the records' text. */
static bool may_have_marks(const Sheet *sheet, size_t row)
{
    const char *first = sheet_cell(sheet, row, 0), *last = sheet_cell(sheet, row, sheet->width - 1);
    size_t length = (size_t)(last - first) + strlen(last);
    return memchr(first, '.', length) || memchr(first, ',', length);
}

/* Whether a cell's mark could be for thousands or for decimals. A point is in doubt only between
 * semicolons, which programs write where the decimal mark is a comma. */
static bool is_doubtful(const Sheet *sheet, const char *cell)
{
    bool has_mark = strpbrk(cell, sheet->records.separator == ';' ? ",." : ",");
    Marks marks = has_mark ? marks_of(cell) : (Marks){0};
    return marks.comma && marks.point;
}

/* Programs write either the same number of decimals in every cell, or no trailing 0. So in a column
 * with both 950 and 12,500, the comma groups thousands. It also does so beside a dollar or pound
 * sign. Returns the decimal mark that follows from this, or 0. */
static char settle_by_thousands(const Sheet *sheet, size_t column)
{
    bool has_short = false;
    char decimal = 0;
    for (size_t row = 0; row < MIN(sheet->rows, EVIDENCE_CELLS); row++) {
        const char *cell = sheet_cell(sheet, row, column);
        char other = strchr(cell, '.') ? ',' : '.';
        Quantity quantity;
        if (!quantity_parse(cell, other, &quantity))
            continue;
        bool doubtful = is_doubtful(sheet, cell);
        if (doubtful && text_among(quantity.currency.name, "$|US$|£"))
            return '.';
        has_short |= !strpbrk(cell, ",.") && quantity.value != 0 && fabs(quantity.value) < 1000;
        if (doubtful && fmod(quantity.value, 10) == 0)
            decimal = other;
    }
    return (char)(has_short ? decimal : 0);
}

/* Detects the decimal mark from the cells that are numbers with only one of the two. Cells such as
 * "1,234" and "1.234" are numbers with either. */
static char detect(Sheet *sheet, char likely)
{
    size_t points = 0, commas = 0, doubtful = 0, seen = 0;
    for (size_t row = 0; row < sheet->rows && seen < EVIDENCE_CELLS; row++) {
        if (!may_have_marks(sheet, row))
            continue;
        for (size_t column = 0; column < sheet->width; column++) {
            const char *cell = sheet_cell(sheet, row, column);
            if (!strpbrk(cell, ".,"))
                continue;
            Marks marks = marks_of(cell);
            points += marks.point && !marks.comma;
            commas += marks.comma && !marks.point;
            sheet->leanings[column] += (int)marks.comma - (int)marks.point;
            doubtful += marks.comma && marks.point && is_doubtful(sheet, cell);
            seen++;
        }
    }
    if (points != commas)
        return commas > points ? ',' : '.';
    if (likely)
        return likely;
    char settled = 0;
    for (size_t column = 0; doubtful && !settled && column < sheet->width; column++)
        settled = settle_by_thousands(sheet, column);
    sheet->has_doubtful_marks = doubtful && !settled;
    return (char)(settled ? settled : '.');
}

static bool has_comma(const Sheet *sheet, size_t column)
{
    for (size_t row = 0; row < sheet->rows; row++)
        if (strchr(sheet_cell(sheet, row, column), ','))
            return true;
    return false;
}

/* The numbers of Parquet and workbooks have been spelt with points, whatever the options say. Only
 * a column of text can have decimal commas. */
static void choose_for_typed(Sheet *sheet, const SheetOptions *options)
{
    char likely = (char)(options->decimal ? options->decimal : options->likely_decimal);
    bool commas = options->decimal != '.' && detect(sheet, likely) == ',';
    sheet->decimal = '.';
    for (size_t column = 0; (commas || likely == ',') && column < sheet->width; column++)
        if (!sheet->leanings[column] && has_comma(sheet, column))
            sheet->leanings[column] = 1;
}

bool decimal_mark_choose(Sheet *sheet, const SheetOptions *options, Error *error)
{
    bool typed = sheet->format == SHEET_PARQUET || sheet->format == SHEET_WORKBOOK;
    sheet->decimal = options->decimal;
    if (sheet->decimal && !typed)
        return true;
    if (!(sheet->leanings = memory_array(sheet->width, sizeof(int), error)))
        return false;
    if (typed)
        choose_for_typed(sheet, options);
    else
        sheet->decimal = detect(sheet, options->likely_decimal);
    return true;
}

bool decimal_mark_check(const Sheet *sheet, size_t column, Error *error)
{
    bool is_open = sheet->has_doubtful_marks && !sheet->leanings[column];
    for (size_t row = 0; is_open && row < sheet->rows; row++)
        if (is_doubtful(sheet, sheet_cell(sheet, row, column)))
            return error_input(error,
                               "%s:%zu: in column \"%s\", the mark in \"%s\" could be for "
                               "thousands or for decimals; name the decimal mark with --set "
                               "data.decimal=point or --set data.decimal=comma",
                               sheet->path, sheet_line(sheet, row),
                               text_excerpt(sheet->names.words[column]).text,
                               text_excerpt(sheet_cell(sheet, row, column)).text);
    return true;
}
