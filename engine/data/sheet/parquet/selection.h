/* The query that turns a Parquet file's values into the cells that the same table would have as
 * CSV. It names columns by their numbers, so no text from the file is ever part of the query. */
#ifndef STOKER_DATA_SHEET_PARQUET_SELECTION_H
#define STOKER_DATA_SHEET_PARQUET_SELECTION_H

#include "engine/base/json.h"

/* Start from {0}. */
typedef struct Selection {
    Dictionary names; /* the query's columns; a struct gives one for each member, as "a.b" */
    Buffer sql;
    json_t *classes; /* for each column that Hugging Face calls a ClassLabel, its classes' names */
    double rows;     /* as the footer says */
} Selection;

/* pandas' name for an index that has none. In a CSV file its header is empty. */
#define UNNAMED_INDEX "__index_level_0__"

/* Makes the query for the file that is open as `descriptor`. Free the selection even on failure. */
bool selection_make(Selection *selection, int descriptor, Error *error);
void selection_free(Selection *selection);

#endif
