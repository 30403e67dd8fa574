/* How much a Parquet file may unpack to. A few bytes can stand for millions of rows or gigabytes of
 * text, so each limit is a generous allowance plus a multiple of the file's size. */
#ifndef STOKER_DATA_SHEET_PARQUET_LIMITS_H
#define STOKER_DATA_SHEET_PARQUET_LIMITS_H

#include <stddef.h>

#include "engine/base/error.h"

/* The totals of a table's parts so far. Start from {0}. */
typedef struct Limits {
    double file_bytes, rows, cells, text_bytes;
    double memory; /* the bytes that DuckDB may take for the current part */
} Limits;

/* Counts the part that is open as `descriptor`, and caps this process's memory for reading it. */
void limits_start_part(Limits *limits, int descriptor);
/* Counts the rows that a part's footer promises. */
bool limits_count_rows(Limits *limits, double rows, Error *error);
/* Counts cells that have been read. */
bool limits_count_cells(Limits *limits, size_t cells, size_t bytes, Error *error);
/* Rewrites an error that the cap on memory caused, so that it names the cap. */
void limits_explain(const Limits *limits, Error *error);

#endif
