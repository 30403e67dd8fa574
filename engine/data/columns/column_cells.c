#include "engine/data/columns/column_cells.h"

#include <math.h>

#include "engine/base/number.h"
#include "engine/data/sheet/schema.h"
#include "engine/data/values/cell.h"
#include "engine/data/values/duration.h"

bool missing_lists_text(const TextList *missing, const char *text, char decimal)
{
    Label one, other;
    for (size_t i = 0; i < missing->count; i++)
        if (text_equal(text, missing->items[i]) ||
            text_equal(cell_category(text, decimal, &one),
                       cell_category(missing->items[i], '.', &other)))
            return true;
    return false;
}

bool missing_lists_number(const TextList *missing, double value)
{
    double marker;
    for (size_t i = 0; i < missing->count; i++)
        if (number_parse(missing->items[i], &marker) && marker == value)
            return true;
    return false;
}

const char *cells_present(const ColumnCells *cells, const char *cell)
{
    const Sheet *sheet = cells->sheet;
    return missing_lists_text(&cells->settings->missing, cell,
                              sheet_decimal(sheet, cells->column)) ||
                   (cell_is_missing(cell) && !schema_keeps_word(sheet, cells->column, cell))
               ? NULL
               : cell;
}

const char *cells_text(const ColumnCells *cells, size_t row)
{
    return cells_present(cells, sheet_cell(cells->sheet, row, cells->column));
}

/* Whether a cell is a unit or a sign with no number: "null bhp", "bhp", "$ -" or "N/A%". */
static bool is_empty_quantity(const ColumnCells *cells, const char *text)
{
    const char *signs[] = {cells->unit.name, cells->notation.currency.name, "%", "$", "€", "£"};
    Label rest = text_label("%s", text);
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        size_t length = strlen(signs[i]);
        if (length && text_ends_with(rest.text, signs[i]))
            rest.text[strlen(rest.text) - length] = '\0';
        else if (length && text_starts_with(rest.text, signs[i]))
            memset(rest.text, ' ', length);
    }
    return cell_is_missing_number(text_trim(rest.text));
}

static CellKind kind_of(const ColumnCells *cells, const char *text, Quantity *quantity)
{
    char decimal = sheet_decimal(cells->sheet, cells->column);
    if (!quantity_parse(text, decimal, quantity)) {
        *quantity->unit.name = '\0';
        return is_empty_quantity(cells, text) ? CELL_MISSING
               : quantity_is_infinite(text)   ? CELL_INFINITE
                                              : CELL_STRAY;
    }
    const Notation *notation = &cells->notation;
    if (missing_lists_number(&cells->settings->missing, quantity->value))
        return CELL_MISSING;
    if (!quantity_in_unit(quantity, cells->unit.name, &quantity->value) ||
        !currencies_agree(quantity->currency.name, notation->currency.name))
        return CELL_STRAY;
    if (notation->percent == PERCENT_FRACTION && strchr(text, '%'))
        quantity->value /= 100;
    return cells_is_missing_marker(cells, quantity->value) ? CELL_MISSING : CELL_NUMBER;
}

CellKind cells_parse(const ColumnCells *cells, const char *text, Quantity *quantity)
{
    *quantity = (Quantity){0};
    CellKind kind = text ? kind_of(cells, text, quantity) : CELL_MISSING;
    double unit =
        kind == CELL_STRAY && cells->settings->infer ? duration_unit(cells->unit.name) : 0;
    if (unit > 0 && duration_parse(text, unit, &quantity->value)) {
        *quantity = (Quantity){.value = quantity->value};
        kind = CELL_NUMBER;
    }
    if (kind != CELL_NUMBER)
        quantity->value = NAN;
    return kind;
}

bool cells_number(const ColumnCells *cells, size_t row, double *value, Error *error)
{
    Quantity quantity;
    CellKind kind = cells_parse(cells, cells_text(cells, row), &quantity);
    *value = quantity.value;
    return kind != CELL_STRAY || cells->lenient || cells_reject_stray(cells, row, error);
}

bool cells_reject_stray(const ColumnCells *cells, size_t row, Error *error)
{
    const char *measure = *cells->unit.name ? cells->unit.name : cells->notation.currency.name;
    return error_input(error,
                       "%s:%zu: \"%s\" is not a number%s%s like the rest of column \"%s\"; fix "
                       "it, or list it in data.missing",
                       cells->sheet->path, sheet_line(cells->sheet, row),
                       text_excerpt(sheet_cell(cells->sheet, row, cells->column)).text,
                       *measure ? " in " : "", measure, text_excerpt(cells_name(cells)).text);
}
