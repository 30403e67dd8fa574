/* Reads running text from a text file, or from a column of Parquet or of a workbook. */
#ifndef STOKER_DATA_SHEET_RUNNING_TEXT_H
#define STOKER_DATA_SHEET_RUNNING_TEXT_H

#include "engine/data/source.h"

/* Fills an empty buffer. In a table, the text is the only column, or the one called "text". Each
 * row becomes a line. If rows have several lines, a blank line goes between them. */
bool running_text_read(Source *source, const char *path, Buffer *text, Error *error);

#endif
