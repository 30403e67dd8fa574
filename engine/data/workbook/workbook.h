/* An Excel workbook (.xlsx or .xlsm), which is a zip archive of XML files. */
#ifndef STOKER_DATA_WORKBOOK_WORKBOOK_H
#define STOKER_DATA_WORKBOOK_WORKBOOK_H

#include "engine/data/table/table_file.h"

/* Fills the records, crc, length and origin of a sheet that has its path. They are those of the
 * worksheet of that name or, for "" or NULL, of the first that is shown and holds anything. */
bool workbook_read(Sheet *sheet, const TableFile *file, const char *name, Error *error);

#endif
