/* The table source's own state: table.c reads files with it, and table_fit.c learns it. */
#ifndef STOKER_DATA_TABLE_TABLE_H
#define STOKER_DATA_TABLE_TABLE_H

#include "engine/data/source.h"
#include "engine/data/table/column.h"

/* A stored example is one code (column_encode) per input column. */
typedef struct Table {
    Column *columns; /* all of the training file's, in its order */
    size_t count, inputs;
    size_t target; /* SHEET_ABSENT when a file is only inspected */
    bool has_header;
    char decimal;
    Arena names;
} Table;

/* Decides what each column of the training file is for, and reports what is left out. */
bool table_survey(Source *source, const Sheet *sheet, Error *error);
/* Learns the inputs' statistics from the rows that `training` marks. */
bool table_fit(Source *source, const Sheet *sheet, const bool *training, Error *error);
/* Counts the inputs and sets the source's shape. */
bool table_shape(Source *source, Error *error);

/* leaks.c: warns of each input that alone tells the training rows' target, or of a few that sum to
 * it. */
void table_warn_of_leaks(Source *source);

#endif
