/* Reads a click log row by row. Delimited text and libsvm are split in place, a block of text at a
 * time. A log in JSON, Parquet or a workbook comes as a stream of sheets instead. */
#ifndef STOKER_DATA_FIELDS_LINES_H
#define STOKER_DATA_FIELDS_LINES_H

#include "engine/base/text_file.h"
#include "engine/data/sheet/sheet_stream.h"
#include "engine/data/sheet/splitter.h"
#include "engine/recipe/recipe.h"

typedef struct Lines {
    /* With sheets, the stream has only the file's size, stamp, decoding, crc and length. */
    TextStream stream;
    SheetStream *sheets; /* NULL for delimited text and libsvm */
    Sheet piece;         /* the latest sheet from `sheets` */
    Sheet sample;        /* the first lines, which give the dialect, the width and the names */
    bool libsvm;
    bool lacks_label; /* a libsvm file's lines have no label */
    size_t at; /* the next line's offset in the block, or the next row's index in the piece */
    size_t line, next_line; /* the numbers of the latest row's line, and of the next line */
    SplitRow row;           /* its first sample.width cells are those of the latest row */
    Buffer odd_lines;
    bool keeps_empty_rows, refuses_strays;
    bool has_swallowed; /* the latest row has a quoted cell whose lines have the shape of rows */
    size_t allowed;     /* how many more rows lines_next may give; SIZE_MAX at first */
    const size_t *kept; /* the columns whose cells lines_next adds to `copies`, each with a NUL */
    size_t kept_count;
    Buffer copies;
} Lines;

/* Close the lines even on failure. What the options point to must outlive them. */
bool lines_open(Lines *lines, const char *path, const SheetOptions *options, const char *format,
                Error *error);
/* Makes lines_next also give the rows whose cells are all empty. Call it before the first row. */
bool lines_keep_empty_rows(Lines *lines, Error *error);
/* Reads the next row. Returns false at the end and on failure; `error->kind` tells which. */
bool lines_next(Lines *lines, Error *error);
/* How much has been read, from 0 to 1; 0 if that is not known. */
double lines_share(const Lines *lines);
void lines_close(Lines *lines);

/* Makes room for a row of the sample's width. */
bool lines_make_room(Lines *lines, Error *error);
/* sheet_lines.c: lines_open and lines_next for JSON, Parquet and workbooks. */
bool sheet_lines_open(Lines *lines, TableFile *file, const SheetOptions *options, Error *error);
bool sheet_lines_next(Lines *lines, Error *error);

#endif
