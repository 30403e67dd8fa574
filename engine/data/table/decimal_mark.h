/* Telling whether a table's numbers have decimal points or decimal commas. */
#ifndef STOKER_DATA_TABLE_DECIMAL_MARK_H
#define STOKER_DATA_TABLE_DECIMAL_MARK_H

#include "engine/data/table/sheet.h"

/* Returns the mark, and fills the sheet's zeroed leanings and its doubt. `likely` may be 0. */
char decimal_mark_detect(Sheet *sheet, char likely);

#endif
