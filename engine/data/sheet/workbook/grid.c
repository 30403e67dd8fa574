#include "engine/data/sheet/workbook/grid.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/data/sheet/workbook/styles.h"

/* A gap of more empty columns or rows than these is not part of a table. */
enum { WIDEST_GAP = 16, TALLEST_GAP = 1000 };
/* Values make no table if they are scattered over more cells than both of these allow. */
enum { MOST_SPARSE_CELLS = 1 << 24, SPARSE_CELLS_PER_VALUE = 200 };

typedef struct GridColumn {
    size_t values;
    const GridValue *merged; /* the value of the latest merged range */
    size_t last_merged_row;  /* the last row of that range */
} GridColumn;

typedef struct Maker {
    Grid *grid;
    const char *strings;
    const SheetOptions *options;
    Sheet *sheet;
    GridColumn *columns; /* indexed by column number */
    uint16_t *kept;      /* [width]: the numbers of the columns that the records have */
    size_t width;
    char *empty_row; /* a NUL for each column */
    Buffer cells;
} Maker;

static bool is_alone_in_row(const Grid *grid, size_t i)
{
    const GridValue *value = &grid->values[i];
    return (!i || value[-1].row != value->row) &&
           (i + 1 == grid->count || value[1].row != value->row);
}

static bool is_alone_in_column(const Maker *maker, size_t column)
{
    size_t near = 0;
    for (size_t i = column - MIN(column, WIDEST_GAP + 1);
         near < 2 && i <= MIN(column + WIDEST_GAP + 1, GRID_MOST_COLUMNS); i++)
        near += maker->columns[i].values;
    return near == 1;
}

/* A stray is the only value in its own column and those near it, or the only one in a row that is
 * far below the others. The first value always stays. */
static void drop_strays(Maker *maker)
{
    Grid *grid = maker->grid;
    size_t kept = 0;
    bool has_columns = false; /* some row so far has several values */
    for (size_t i = 0; i < grid->count; i++) {
        GridValue value = grid->values[i];
        bool far_below = has_columns && value.row - grid->values[kept - 1].row > TALLEST_GAP &&
                         is_alone_in_row(grid, i);
        if (kept && (far_below || is_alone_in_column(maker, value.column))) {
            odd_lines_add(&maker->sheet->records.odd_lines, value.row, ODD_STRAY);
            maker->columns[value.column].values--;
            continue;
        }
        has_columns |= !is_alone_in_row(grid, i);
        grid->values[kept++] = value;
    }
    grid->count = kept;
}

/* Chooses the records' columns, which run from the first column with a value to the last. */
static void choose_columns(Maker *maker)
{
    size_t previous = 0;
    for (size_t column = 1; column <= GRID_MOST_COLUMNS; column++) {
        if (!maker->columns[column].values)
            continue;
        bool skips =
            !previous || (maker->options->follows.strays && column - previous - 1 > WIDEST_GAP);
        for (size_t i = skips ? column : previous + 1; i <= column; i++)
            maker->kept[maker->width++] = (uint16_t)i;
        previous = column;
    }
}

static int by_place(const void *a, const void *b)
{
    const GridMerge *first = a, *second = b;
    if (first->row != second->row)
        return first->row < second->row ? -1 : 1;
    return (first->column > second->column) - (first->column < second->column);
}

/* The value that a cell shows: its own, or that of a merged range which comes down to it. */
static const GridValue *shown_value(Maker *maker, const GridValue *own, size_t row, size_t number)
{
    const Grid *grid = maker->grid;
    GridColumn *column = &maker->columns[number];
    if (!grid->merge_count)
        return own;
    if (!own)
        return row <= column->last_merged_row ? column->merged : NULL;
    const GridMerge *merge = bsearch(&(GridMerge){own->row, own->column, 0}, grid->merges,
                                     grid->merge_count, sizeof *merge, by_place);
    if (merge) {
        column->merged = own;
        column->last_merged_row = merge->last_row;
    }
    return own;
}

static void sign(Sheet *sheet, const char *bytes, size_t length)
{
    sheet->crc = crc32c(sheet->crc, bytes, length);
    sheet->length += length;
}

/* Adds one row, whose values start at *next. A percentage goes into the checksum as the fraction
 * that the workbook stores. */
static bool add_row(Maker *maker, const GridValue **next, Error *error)
{
    Sheet *sheet = maker->sheet;
    const GridValue *end = maker->grid->values + maker->grid->count;
    size_t row = (*next)->row;
    buffer_truncate(&maker->cells, 0);
    for (size_t i = 0; i < maker->width; i++) {
        bool filled = *next < end && (*next)->row == row && (*next)->column == maker->kept[i];
        const GridValue *value = shown_value(maker, filled ? (*next)++ : NULL, row, maker->kept[i]);
        const char *text = value ? maker->strings + value->text : "";
        sign(sheet, text, strlen(text) + 1);
        Label percent;
        if (value && value->is_percent)
            sheet->percents.data[i] = true;
        if (value && value->is_percent && !maker->options->percents_as_fractions) {
            percent = styles_spell_percent(text);
            text = percent.text;
        }
        buffer_append(&maker->cells, text, strlen(text) + 1);
    }
    return (!maker->cells.failed &&
            records_add(&sheet->records, maker->cells.data, maker->width, row)) ||
           error_memory(error);
}

static void add_empty_rows(Maker *maker, size_t first, size_t end)
{
    if (maker->options->follows.strays && end - first > TALLEST_GAP)
        return;
    for (size_t row = first; row < end; row++) {
        sign(maker->sheet, maker->empty_row, maker->width);
        odd_lines_add(&maker->sheet->records.odd_lines, row, ODD_EMPTY);
    }
}

static bool add_rows(Maker *maker, size_t room, Error *error)
{
    const Grid *grid = maker->grid;
    const Sheet *sheet = maker->sheet;
    size_t most_cells = MAX((size_t)MOST_SPARSE_CELLS, SPARSE_CELLS_PER_VALUE * grid->count);
    const GridValue *next = grid->values;
    for (size_t row = next->row - 1; next < grid->values + grid->count;) {
        add_empty_rows(maker, row + 1, next->row);
        row = next->row;
        if (!add_row(maker, &next, error))
            return false;
        if (sheet->records.cell_count > most_cells)
            return error_input(error,
                               "%s:%zu: the values are scattered over more than %zu cells, nearly "
                               "all empty, and do not form a table",
                               sheet->path, row, most_cells);
        if (records_bytes(&sheet->records) > room)
            return error_input(
                error,
                "%s:%zu: the rows so far, of %zu columns each, do not fit in the free memory",
                sheet->path, row, maker->width);
    }
    return true;
}

bool grid_make_records(Grid *grid, const char *strings, const SheetOptions *options, size_t room,
                       Sheet *sheet, Error *error)
{
    Maker maker = {grid, strings, options, .sheet = sheet};
    bool ok = (maker.columns = memory_array(GRID_MOST_COLUMNS + 1, sizeof(GridColumn), error)) &&
              (maker.kept = memory_array(GRID_MOST_COLUMNS, sizeof *maker.kept, error)) &&
              (maker.empty_row = memory_array(GRID_MOST_COLUMNS, 1, error));
    if (ok) {
        for (size_t i = 0; i < grid->count; i++)
            maker.columns[grid->values[i].column].values++;
        if (options->follows.strays)
            drop_strays(&maker);
        if (!options->follows.merged)
            grid->merge_count = 0;
        if (grid->merge_count)
            qsort(grid->merges, grid->merge_count, sizeof *grid->merges, by_place);
        choose_columns(&maker);
        buffer_append(&sheet->percents, maker.empty_row, maker.width);
        ok = (!sheet->percents.failed || error_memory(error)) && add_rows(&maker, room, error);
    }
    free(maker.columns);
    free(maker.kept);
    free(maker.empty_row);
    buffer_free(&maker.cells);
    return ok;
}

void grid_free(Grid *grid)
{
    free(grid->values);
    free(grid->merges);
}
