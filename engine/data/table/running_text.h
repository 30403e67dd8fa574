/* Running text, from a text file or from a column of Parquet or a workbook. */
#ifndef STOKER_DATA_TABLE_RUNNING_TEXT_H
#define STOKER_DATA_TABLE_RUNNING_TEXT_H

#include "engine/data/source.h"

/* Fills an empty buffer. A table's column is its only one, or the one called "text". Each row is a
 * line; but where rows have several lines, a blank line stands between them. */
bool running_text_read(Source *source, const char *path, Buffer *text, Error *error);

#endif
