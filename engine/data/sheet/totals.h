/* Finds rows of totals, such as the last row of many spreadsheets. They are not examples. */
#ifndef STOKER_DATA_SHEET_TOTALS_H
#define STOKER_DATA_SHEET_TOTALS_H

#include "engine/data/sheet/sheet.h"

/* Moves rows of totals to the odd lines. Such a row has the sums or means of the rows above it, and
 * either is the last row or has a word such as "Total" or "Subtotal". A row near the end that is
 * plainly called the total also counts. */
bool totals_leave_out(Sheet *sheet, Error *error);
/* For a sheet that must keep every row: in the rows of totals, empties the words that stand in
 * columns of numbers or dates. */
bool totals_clear_words(Sheet *sheet, Error *error);

#endif
