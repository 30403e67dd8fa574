/* A table of any length, from a file or a pipe, as a sequence of sheets of some megabytes.
 *
 * The first piece settles the dialect, the header, the names and the decimal marks; a later piece
 * of JSON may add names. A file that fits one piece gives just what sheet_read gives. So does a
 * workbook, which is one piece whatever its size. */
#ifndef STOKER_DATA_TABLE_SHEET_STREAM_H
#define STOKER_DATA_TABLE_SHEET_STREAM_H

#include "engine/data/table/table_file.h"

typedef struct SheetStream SheetStream;

/* NULL on failure. The path, and what the options point to, must outlive the stream. */
SheetStream *sheet_stream_open(const char *path, const SheetOptions *options, Error *error);
/* The same for an open file, which it takes over even on failure. */
SheetStream *sheet_stream_of(TableFile *file, const SheetOptions *options, Error *error);
/* Free the sheet even on failure. At the end it has no rows, but it may have odd lines. Its crc
 * and length are those of all that has been read so far. */
bool sheet_stream_next(SheetStream *stream, Sheet *sheet, Error *error);
/* How much of a text file has been read, from 0 to 1; otherwise 0. */
double sheet_stream_share(const SheetStream *stream);
/* Takes NULL too. */
void sheet_stream_close(SheetStream *stream);

#endif
