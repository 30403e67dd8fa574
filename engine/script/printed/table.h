/* A printed table: a header that names a counter and a metric, and rows of as many cells. */
#ifndef STOKER_SCRIPT_PRINTED_TABLE_H
#define STOKER_SCRIPT_PRINTED_TABLE_H

#include "engine/script/printed/line.h"

typedef struct Column {
    Name name;      /* empty for a column that is left out */
    unsigned kinds; /* WORD_EPOCH or WORD_STEP for a counter */
} Column;

/* Start from {0}. A table stays in force until the next header, whatever is printed between its
 * rows. */
typedef struct Table {
    Column columns[MOST_PRINTED];
    size_t count;
} Table;

/* These return false, and change nothing, if the tokens are not a header or a row. */
bool table_read_header(Table *table, const Tokens *tokens);
bool table_read_row(const Table *table, PrintedLine *line, const Tokens *tokens);

#endif
