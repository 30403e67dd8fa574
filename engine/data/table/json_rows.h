/* JSON Lines, or one JSON array of objects, as the records of a table. */
#ifndef STOKER_DATA_TABLE_JSON_ROWS_H
#define STOKER_DATA_TABLE_JSON_ROWS_H

#include "engine/data/table/sheet.h"

/* SHEET_JSON_LINES or SHEET_JSON_ARRAY when the text starts as one; else SHEET_DELIMITED. */
SheetForm json_rows_detect(const char *text);

/* Fills the records and names of a sheet that has its path and form. A key is a column, in the
 * order of first appearance. A nested value is one cell of JSON; but where the options expect a
 * name such as "a.b", the object under "a" gives a column for each member, as in Parquet. */
bool json_rows_parse(Sheet *sheet, const Buffer *text, TextPiece *piece,
                     const SheetOptions *options, Error *error);

/* For a piece of an array, which starts at its bracket or at a comma between two rows: the offset
 * of the last such comma, or 0. */
size_t json_rows_last_comma(const char *text);

#endif
