#include "engine/data/columns/parsed_column.h"

#include <omp.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/data/columns/column_cells.h"
#include "engine/data/values/cell.h"

enum { BLOCK_CELLS = 4096, CELLS_WORTH_THREADS = 1 << 16 };
#define QUIET_NAN 0x7FF8000000000000U

static bool keep_text(ParsedColumn *parsed, size_t row, const char *cell)
{
    size_t number = dictionary_add(&parsed->texts, cell);
    memcpy(&parsed->slots[row], &(uint64_t){QUIET_NAN | (uint32_t)number}, sizeof(double));
    return number != DICTIONARY_ABSENT;
}

static bool is_plain(const ColumnCells *cells, const char *cell, char decimal, double *value)
{
    if (*cell != '-' && (unsigned)(*cell - '0') > 9)
        return false;
    bool plain =
        number_parse_short(cell, decimal, value) ||
        (decimal == '.' && number_parse(cell, value) && fabs(*value) < CELL_LARGEST_NUMBER &&
         strpbrk(cell, ".eE")); /* a long whole number may be an id, whose every digit counts */
    return plain && (!cells->settings->missing.count ||
                     cells_parse(cells, cells_present(cells, cell), &(Quantity){0}) == CELL_NUMBER);
}

static bool scan_block(ParsedColumn *parsed, const ColumnCells *cells, size_t first, size_t end)
{
    char decimal = sheet_decimal(cells->sheet, cells->column);
    for (size_t row = first; row < end; row++) {
        const char *cell = sheet_cell(cells->sheet, row, cells->column);
        if ((parsed->as_texts || !is_plain(cells, cell, decimal, &parsed->slots[row])) &&
            !keep_text(parsed, row, cell))
            return false;
    }
    return true;
}

static bool make_meanings(ParsedColumn *parsed, Error *error)
{
    free(parsed->meanings);
    return (parsed->meanings = memory_array(parsed->texts.count, sizeof(double), error));
}

/* Each thread has its own columns, and scans them a block of rows at a time, while the block is in
 * the CPU's cache. */
bool parsed_scan(ParsedColumn *columns, const Sheet *sheet, const DataSettings *settings,
                 Error *error)
{
    for (size_t i = 0; i < sheet->width; i++) {
        if (columns[i].wanted &&
            !(columns[i].slots = memory_array(sheet->rows, sizeof(double), error)))
            return false;
        if (columns[i].wanted)
            memory_prefer_huge_pages(columns[i].slots, sheet->rows * sizeof(double));
    }
    size_t block = MAX(BLOCK_CELLS / MAX(sheet->width, 1), 16);
    bool ok = true;
#pragma omp parallel reduction(&& : ok) if (sheet->rows * sheet->width > CELLS_WORTH_THREADS)
    for (size_t first = 0; ok && first < sheet->rows; first += block)
        for (size_t i = (size_t)omp_get_thread_num(); ok && i < sheet->width;
             i += (size_t)omp_get_num_threads())
            ok = !columns[i].wanted ||
                 scan_block(&columns[i], &(ColumnCells){sheet, i, .settings = settings}, first,
                            MIN(first + block, sheet->rows));
    for (size_t i = 0; ok && i < sheet->width; i++)
        ok = make_meanings(&columns[i], error);
    return ok || error_memory(error);
}

bool parsed_make_texts(ParsedColumn *parsed, const Sheet *sheet, size_t column, Error *error)
{
    for (size_t row = 0; row < sheet->rows; row++)
        if (!parsed_is_text(parsed, row) && !keep_text(parsed, row, sheet_cell(sheet, row, column)))
            return error_memory(error);
    return make_meanings(parsed, error);
}

bool parsed_make_texts_of(ParsedColumn *parsed, const Sheet *sheet, size_t column, double number,
                          Error *error)
{
    for (size_t row = 0; row < sheet->rows; row++)
        if (parsed->slots[row] == number && !keep_text(parsed, row, sheet_cell(sheet, row, column)))
            return error_memory(error);
    return make_meanings(parsed, error);
}

void parsed_free(ParsedColumn *columns, size_t count)
{
    for (size_t i = 0; columns && i < count; i++) {
        free(columns[i].slots);
        free(columns[i].meanings);
        dictionary_free(&columns[i].texts);
    }
    free(columns);
}
