/* Telling whether a table's numbers have decimal points or decimal commas. */
#ifndef STOKER_DATA_TABLE_DECIMAL_MARK_H
#define STOKER_DATA_TABLE_DECIMAL_MARK_H

#include "engine/data/table/sheet.h"

/* Sets the mark, leanings and doubt of a sheet that has its rows. */
bool decimal_mark_choose(Sheet *sheet, const SheetOptions *options, Error *error);

#endif
