/* Reads one sheet of a workbook, as the records that Excel would save as CSV. */
#ifndef STOKER_DATA_SHEET_WORKBOOK_WORKSHEET_H
#define STOKER_DATA_SHEET_WORKBOOK_WORKSHEET_H

#include "engine/data/sheet/sheet.h"
#include "engine/data/sheet/workbook/strings.h"
#include "engine/data/sheet/workbook/styles.h"

/* Fills the sheet's records, crc and length. The records span the columns from the first with a
 * value to the last, and their lines are Excel's row numbers. A sheet with no values gives none. */
bool worksheet_read(Sheet *sheet, Package *package, const char *member, Strings *strings,
                    const Styles *styles, const SheetOptions *options, Error *error);

#endif
