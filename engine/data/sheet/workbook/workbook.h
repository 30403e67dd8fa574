/* An Excel workbook (.xlsx or .xlsm), which is a zip archive of XML files. */
#ifndef STOKER_DATA_SHEET_WORKBOOK_WORKBOOK_H
#define STOKER_DATA_SHEET_WORKBOOK_WORKBOOK_H

#include "engine/data/sheet/table_file.h"

/* Fills the records, crc, length and origin of a sheet that has its path. It reads the worksheet
 * that the options name. If they name none, it reads the one whose header has the expected names,
 * or else the first visible one that is not empty. */
bool workbook_read(Sheet *sheet, const TableFile *file, const SheetOptions *options, Error *error);

#endif
