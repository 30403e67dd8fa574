/* The fast splitter of delimited text, for tables and click logs alike. It finds a row's cells in
 * place, several times as fast as libcsv, which copies every byte and calls back for every cell. */
#ifndef STOKER_DATA_SHEET_SPLITTER_H
#define STOKER_DATA_SHEET_SPLITTER_H

#include <stdint.h>

#include "engine/base/memory.h"

/* How many NULs must follow the text that is split. */
enum { SPLITTER_PADDING = sizeof(uint64_t) };

/* A cell's text, without its quotes or the spaces before it. No NUL need follow it. Eight bytes can
 * be read from any place in it. */
typedef struct Cell {
    char *text;
    size_t length;
    bool is_quoted;
} Cell;

/* Start from {0}, and free() the cells. */
typedef struct SplitRow {
    Cell *cells;
    size_t count, capacity;
    size_t length;      /* the bytes of the row, with its last "\n" */
    size_t line_breaks; /* those within quoted cells */
    /* Some quote was taken as text, or has spaces outside it, or the row has line breaks. Readers
     * of CSV disagree on such rows, so a table gives them to libcsv. */
    bool has_hard_quoting;
} SplitRow;

typedef enum SplitResult { SPLIT_DONE, SPLIT_UNCLOSED, SPLIT_NO_MEMORY } SplitResult;

/* Splits the row at the start of `text`, whose lines all end in "\n". `line_length` is the length
 * of the first line, with its "\n".
 *
 * A cell is quoted if it starts with a quote, and its next quote that is not doubled ends it.
 * Between tabs, a quoted cell cannot hold a tab or a line break. Any other quote is text, as are
 * all quotes without `reads_quotes`. A quoted cell is unquoted in place: NULs replace its quotes,
 * and the byte after them.
 * SPLIT_UNCLOSED means that the text ends within a quoted cell; the text is then unchanged. */
SplitResult splitter_split(SplitRow *row, char *text, size_t line_length, char separator,
                           bool reads_quotes);

#endif
