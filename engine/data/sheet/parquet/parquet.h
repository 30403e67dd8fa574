/* Reads a Parquet file, or a folder of parts, as sheets. A row's line number is its place in the
 * whole table, from 1. selection.h says how values become cells. */
#ifndef STOKER_DATA_SHEET_PARQUET_PARQUET_H
#define STOKER_DATA_SHEET_PARQUET_PARQUET_H

#include <stdio.h>
#include <sys/types.h>

#include "engine/data/sheet/table_file.h"

/* Start from {0}. */
typedef struct Parquet {
    pid_t reader; /* see messages.h */
    FILE *messages;
    Buffer cells; /* the body of the latest message */
    size_t rows;
    double promised_rows; /* the number in the first part's footer */
    bool is_whole;        /* set by a caller that wants all rows in the first sheet */
    bool ended;
} Parquet;

/* Makes the first sheet, adding rows until they take `bytes` or the table ends. Free the sheet and
 * close the table even on failure. */
bool parquet_start(Parquet *parquet, const TableFile *file, Sheet *sheet,
                   const SheetOptions *options, size_t bytes, Error *error);
/* Adds the next rows to a sheet with the first one's layout. */
bool parquet_read(Parquet *parquet, Sheet *sheet, size_t bytes, Error *error);
void parquet_close(Parquet *parquet);

#endif
