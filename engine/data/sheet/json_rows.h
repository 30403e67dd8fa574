/* Reads JSON Lines, or one JSON array of objects, as the records of a table. */
#ifndef STOKER_DATA_SHEET_JSON_ROWS_H
#define STOKER_DATA_SHEET_JSON_ROWS_H

#include "engine/data/sheet/sheet.h"

/* Returns SHEET_JSON_LINES or SHEET_JSON_ARRAY if the text starts as one of those, and otherwise
 * SHEET_DELIMITED. */
SheetFormat json_rows_detect(const char *text);

/* Fills the records and names of a sheet that has its path and format. Each key is a column, in the
 * order of first appearance. A nested value is one cell of JSON. But if the options expect a name
 * such as "a.b", the object under "a" gives a column for each member, as in Parquet. */
bool json_rows_parse(Sheet *sheet, const Buffer *text, TextPiece *piece,
                     const SheetOptions *options, Error *error);

/* Returns the offset of the last comma between two rows in a piece of an array, or 0. The piece
 * starts at the array's bracket, or at such a comma. */
size_t json_rows_last_comma(const char *text);

#endif
