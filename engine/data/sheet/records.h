/* Delimited text, cut into records of trimmed cells. Nothing here decides which records are titles,
 * which is the header, and which are rows. */
#ifndef STOKER_DATA_SHEET_RECORDS_H
#define STOKER_DATA_SHEET_RECORDS_H

#include <stdint.h>

#include "engine/base/memory.h"

enum { RECORDS_SAMPLED = 200 }; /* how many records the separator and the width are judged by */

typedef struct Record {
    size_t first, count; /* in Records.cells */
    size_t used;         /* the count without empty cells at the end */
    size_t line;         /* the line where it starts */
} Record;

typedef enum Oddity {
    ODD_EMPTY, /* nothing but separators */
    ODD_COMMENT,
    ODD_HEADER,    /* the header again, as where files were joined */
    ODD_TOTALS,    /* the sums or means of the rows above */
    ODD_STRAY,     /* a workbook's cell that lies far from its table */
    ODD_SWALLOWING /* has a quoted cell that may hold rows; this kind is not left out */
} Oddity;

typedef struct OddLine {
    uint32_t line, kind;
} OddLine;

static inline void odd_lines_add(Buffer *lines, size_t line, Oddity kind)
{
    buffer_append(lines, &(OddLine){(uint32_t)line, kind}, sizeof(OddLine));
}

/* Start from {0}. */
typedef struct Records {
    Record *items;
    size_t count, capacity;
    size_t *cells; /* offsets in `text` */
    size_t cell_count, cell_capacity;
    Buffer text;
    Buffer odd_lines;
    Buffer blank_lines;     /* size_t: the lines with nothing on them, not even a separator */
    size_t swallowing_line; /* the first line with a quoted cell that parses as rows, or 0 */
    bool keeps_spaces;      /* cells that trimming changes are also stored as written */
    Buffer written;         /* for each such cell, the offsets of its two versions */
    size_t next_line;       /* after cutting, the first line that is in no record */
    char separator;         /* 0 when cells were not cut at one */
} Records;

/* Where a piece of text lies in its file. Pass TEXT_WHOLE for a text that is the whole file. */
typedef struct TextPiece {
    size_t line;  /* the piece's first line; cutting moves it on to the next piece's */
    bool goes_on; /* more text follows, so an unfinished record is left for the next piece */
    bool quotes_are_text; /* this piece, or an earlier one, has shown that quotes are only text */
    size_t taken;         /* cutting sets this to the number of bytes that it used */
} TextPiece;

#define TEXT_WHOLE (&(TextPiece){.line = 1})

typedef enum Quoting {
    QUOTES_EXACT,   /* as QUOTES_STRICT, but the spaces around a cell are part of it */
    QUOTES_STRICT,  /* a quote that RFC 4180 does not allow is a failure */
    QUOTES_LENIENT, /* such a quote is text */
    QUOTES_NONE     /* all quotes are text */
} Quoting;

/* The lines to cut. */
typedef struct TextRange {
    const char *start, *end;
    size_t first_line;
    bool goes_on; /* as in TextPiece */
} TextRange;

/* Replaces the records with the first `limit` of the text. Returns 0, or the line of the record
 * whose quoting failed. A lack of memory shows in records->text.failed. */
size_t records_cut(Records *records, TextRange text, char separator, Quoting quoting, size_t limit);

/* dialect.c: cuts text whose lines end in "\n", and works out its quoting. A separator of 0 is
 * detected, or taken from a "sep=" line. */
bool records_parse_piece(Records *records, const Buffer *text, TextPiece *piece, char separator,
                         const char *path, Error *error);

static inline bool records_parse(Records *records, const Buffer *text, char separator,
                                 const char *path, Error *error)
{
    return records_parse_piece(records, text, TEXT_WHOLE, separator, path, error);
}

/* dialect.c: makes each line one cell. If the whole text is one correctly quoted column, the cells
 * are unquoted, and may span lines. */
bool records_parse_lines(Records *records, const Buffer *text, TextPiece *piece, char separator,
                         const char *path, Error *error);
/* Leaves keeps_spaces as it is. */
void records_free(Records *records);

/* Stores a cell's text, trimmed, and gives its offset. Failure shows in records->text.failed. */
size_t records_keep(Records *records, const char *bytes, size_t length);

/* Makes a cell what it was before trimming, if the records keep spaces. A blank one stays empty. */
void records_restore_spaces(Records *records, const Record *record, size_t column);

/* Adds a record of `count` cells, which lie end to end, each with its NUL. They are trimmed as a
 * text file's cells are. Returns false if memory is out. */
bool records_add(Records *records, const char *cells, size_t count, size_t line);

static inline size_t records_bytes(const Records *records)
{
    return records->text.length + records->cell_count * sizeof *records->cells +
           records->count * sizeof *records->items;
}

/* The commonest number of cells among the records that are not titles. `share` gets the fraction of
 * records that have it. */
size_t records_usual_count(const Records *records, double *share);

static inline const char *records_cell(const Records *records, const Record *record, size_t column)
{
    return column < record->count ? records->text.data + records->cells[record->first + column]
                                  : "";
}

static inline bool record_is_comment(const Records *records, const Record *record)
{
    return records_cell(records, record, 0)[0] == '#';
}

#endif
