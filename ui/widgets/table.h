/* A table with a heading. Only the rows on show are asked for, so it may be of any length. */
#ifndef STOKER_UI_WIDGETS_TABLE_H
#define STOKER_UI_WIDGETS_TABLE_H

#include "ui/base/canvas.h"

enum { TABLE_COLUMNS = 64 };
#define TABLE_HEADING SIZE_MAX

typedef struct TableCell {
    Label text;
    Style style; /* a plain heading is drawn faint */
    bool left;   /* align left, and not right as numbers are */
} TableCell;

typedef struct Table {
    size_t rows, columns;
    TableCell (*cell)(const void *context, size_t row, size_t column);
    const void *context;
    size_t first_row;
    size_t skipped_columns; /* columns scrolled out of view; the first column always stays */
    int widest;             /* a column's limit; 0 for none */
} Table;

/* Where each column was drawn, from the heading down. An area is empty if there was no room for its
 * column. */
typedef struct TableLayout {
    Area columns[TABLE_COLUMNS];
    bool whole; /* no column was left out */
} TableLayout;

TableLayout table_measure(Area area, const Table *table);
TableLayout table_draw(Area area, const Table *table);

/* Returns the first row to show so that `selected` is visible, scrolling as little as possible. */
size_t table_scroll(size_t first, size_t selected, size_t rows, int shown);

#endif
