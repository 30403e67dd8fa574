/* A worksheet's cells, each with its row and column, and the records that are made from them. */
#ifndef STOKER_DATA_SHEET_WORKBOOK_GRID_H
#define STOKER_DATA_SHEET_WORKBOOK_GRID_H

#include "engine/data/sheet/sheet.h"

enum { GRID_MOST_ROWS = 1 << 20, GRID_MOST_COLUMNS = 1 << 14 };

/* A cell that is not empty. Rows and columns count from 1. */
typedef struct GridValue {
    uint32_t row;
    uint16_t column;
    bool is_percent;
    size_t text; /* its offset among the strings */
} GridValue;

/* A merged range: the cell that has its value, and the last row that shares that value. */
typedef struct GridMerge {
    uint32_t row, column, last_row;
} GridMerge;

/* Start from {0}. */
typedef struct Grid {
    GridValue *values; /* row by row */
    size_t count, capacity;
    GridMerge *merges; /* in any order */
    size_t merge_count, merge_capacity;
} Grid;

/* Fills the sheet's records, percents, crc and length. The grid must have values, and this may
 * change it. The records may take up to `room` bytes. */
bool grid_make_records(Grid *grid, const char *strings, const SheetOptions *options, size_t room,
                       Sheet *sheet, Error *error);
void grid_free(Grid *grid);

#endif
