/* Puts back the empty rows. Training leaves them out, but each must get a prediction. */
#include <stdlib.h>

#include "engine/data/sheet/sheet.h"

static int by_line(const void *a, const void *b)
{
    size_t first = ((const Record *)a)->line, second = ((const Record *)b)->line;
    return (first > second) - (first < second);
}

static bool add_empty_row(Sheet *sheet, size_t line)
{
    Records *records = &sheet->records;
    if (!RESERVE(records->items, records->capacity, sheet->rows + 1))
        return false;
    records->items[sheet->rows++] = (Record){.line = line};
    records->count = sheet->rows;
    return true;
}

bool sheet_keep_empty_rows(Sheet *sheet, Error *error)
{
    Records *records = &sheet->records;
    size_t rows = sheet->rows, last = rows ? sheet_line(sheet, rows - 1) : 0, others = 0;
    bool ok = true;
    OddLine *odd = (OddLine *)records->odd_lines.data;
    for (size_t i = 0; ok && i < records->odd_lines.length / sizeof *odd; i++) {
        if (odd[i].kind == ODD_EMPTY && odd[i].line > sheet->top_line)
            ok = add_empty_row(sheet, odd[i].line);
        else
            odd[others++] = odd[i];
    }
    buffer_truncate(&records->odd_lines, others * sizeof *odd);

    const size_t *blank = (const size_t *)records->blank_lines.data;
    size_t blanks = sheet->width == 1 ? records->blank_lines.length / sizeof *blank : 0;
    for (size_t i = 0; ok && i < blanks; i++)
        if (blank[i] > sheet->top_line && blank[i] < last)
            ok = add_empty_row(sheet, blank[i]);
    buffer_free(&records->blank_lines);
    if (sheet->rows > rows)
        qsort(records->items, sheet->rows, sizeof *records->items, by_line);
    return ok || error_memory(error);
}
