/* Reads a table of any length, from a file or a pipe, as a sequence of sheets of some megabytes.
 *
 * The first piece settles the dialect, the header, the names and the decimal marks. A later piece
 * of JSON may add names. A file that fits in one piece gives exactly what sheet_read gives. A
 * workbook is always one piece, whatever its size. */
#ifndef STOKER_DATA_SHEET_SHEET_STREAM_H
#define STOKER_DATA_SHEET_SHEET_STREAM_H

#include "engine/data/sheet/table_file.h"

typedef struct SheetStream SheetStream;

/* Returns NULL on failure. The path, and what the options point to, must outlive the stream. */
SheetStream *sheet_stream_open(const char *path, const SheetOptions *options, Error *error);
/* Like sheet_stream_open, for an open file. It takes ownership of the file, even on failure. */
SheetStream *sheet_stream_of(TableFile *file, const SheetOptions *options, Error *error);
/* Reads the next piece. Free the sheet even on failure. At the end, the sheet has no rows, but it
 * may have odd lines. Its crc and length cover all that has been read so far. */
bool sheet_stream_next(SheetStream *stream, Sheet *sheet, Error *error);
/* How much of a text file has been read, from 0 to 1. It is 0 for other formats. */
double sheet_stream_share(const SheetStream *stream);
/* Takes NULL too. */
void sheet_stream_close(SheetStream *stream);

#endif
