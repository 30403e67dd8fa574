/* Tells whether a table's numbers have decimal points or decimal commas. */
#ifndef STOKER_DATA_SHEET_DECIMAL_MARK_H
#define STOKER_DATA_SHEET_DECIMAL_MARK_H

#include "engine/data/sheet/sheet.h"

/* Sets `decimal`, `leanings` and `has_doubtful_marks` in a sheet that has its rows. */
bool decimal_mark_choose(Sheet *sheet, const SheetOptions *options, Error *error);
/* Refuses a cell such as 1,234 in a column of numbers, if nothing has shown what its mark means. */
bool decimal_mark_check(const Sheet *sheet, size_t column, Error *error);

#endif
