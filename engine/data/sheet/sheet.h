/* A Sheet is a CSV, TSV, JSON, Parquet or Excel file, read as a rectangle of text cells with named
 * columns. The reader works out the file's dialect. */
#ifndef STOKER_DATA_SHEET_SHEET_H
#define STOKER_DATA_SHEET_SHEET_H

#include "engine/base/dictionary.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/data/sheet/records.h"

/* The warning for Sheet.has_other_tabs. It takes the file's name and Sheet.origin. */
#define OTHER_TABS "%s: only %s is read; data.sheet chooses"
#define SHEET_ABSENT SIZE_MAX
enum { SHEET_MOST_COLUMNS = 100000 };

typedef enum HeaderChoice { HEADER_DETECT, HEADER_PRESENT, HEADER_ABSENT } HeaderChoice;
typedef enum SheetFormat {
    SHEET_DELIMITED,
    SHEET_WHOLE_LINES,
    SHEET_JSON_LINES,
    SHEET_JSON_ARRAY,
    SHEET_PARQUET,
    SHEET_WORKBOOK
} SheetFormat;

/* Which habits of real files the reader allows for: see data.conventions. */
typedef struct Conventions {
    bool headers, merged, totals, strays;
} Conventions;

/* {0} detects everything, and follows no conventions. */
typedef struct SheetOptions {
    TextDecoding decoding;
    char separator, decimal;
    char likely_decimal; /* for a file whose numbers do not tell */
    HeaderChoice header;
    /* column names that the caller expects, which identify the header */
    const char *const *expected;
    size_t expected_count;
    const char *target; /* the column to predict, needed unless `is_unlabelled`; or NULL */
    bool is_unlabelled; /* each row is to get a prediction, so none may be left out */
    Conventions follows;
    bool keeps_spaces;          /* cells are text, to be kept as written; names are still trimmed */
    bool trims_target;          /* the target is trimmed, even with `keeps_spaces` */
    bool percents_as_fractions; /* a workbook's 50% is spelt 0.5 */
    /* Each line is one cell, which is unquoted only if the whole file is correctly quoted. The
     * first line is a header only if it is an expected name, or `header` says so. JSON is still
     * read as JSON. */
    bool one_column;
    bool or_lines;   /* like `one_column`, but only if the file is not plainly a table */
    bool sentences;  /* the cells are sentences, so only a row of single words is a header */
    const char *tab; /* a workbook's sheet; "" or NULL chooses it by the expected names */
    struct TableFile *opened; /* for sheet_read: the file, if the caller has opened it */
} SheetOptions;

typedef struct Sheet {
    const char *path; /* borrowed */
    Records records;  /* the first `rows` are the data */
    SheetFormat format;
    Label origin;        /* for Parquet or a workbook: what was read, in words */
    bool has_other_tabs; /* the workbook has several sheets, and nothing chose among them */
    size_t rows, width;
    struct json_t *class_names; /* for Parquet: each ClassLabel column's classes, by its name */
    unsigned *kept_words;       /* NULL, or for each column: see schema_keeps_word */
    Dictionary names;           /* "1", "2", ... without a header; repeats get ".2", ".3", ... */
    bool has_header, first_unnamed;
    Record header; /* the header, if a row that equals it cannot be data; otherwise {0} */
    size_t title_lines;
    size_t header_rows; /* 0 for JSON and Parquet */
    size_t top_line;    /* the last line above the rows, or 0 */
    Buffer percents; /* a bool for each column of a workbook: see sheet_is_formatted_as_percent */
    TextDecoding decoding;
    char decimal;
    /* NULL, or a number for each column: how many of its cells need a decimal comma, less how many
     * need a decimal point. */
    int *leanings;
    bool has_doubtful_marks; /* nothing shows whether a mark, as in 1,234, is the decimal mark */
    uint32_t crc;            /* `crc` and `length` are those of the text */
    size_t length;
} Sheet;

/* Free the sheet even on failure. */
bool sheet_read(Sheet *sheet, const char *path, const SheetOptions *options, Error *error);
/* Like sheet_read, for text that text_file_decode has given. The sheet must have its path and
 * decoding. */
bool sheet_parse(Sheet *sheet, const Buffer *text, TextPiece *piece, SheetOptions options,
                 Error *error);
/* Copies everything but the rows from `from` to `sheet`. */
bool sheet_copy_layout(Sheet *sheet, const Sheet *from, Error *error);
/* Parses a later piece of the text, in the layout of the earlier pieces. It may have no rows. */
bool sheet_parse_more(Sheet *sheet, const Sheet *layout, const Buffer *text, TextPiece *piece,
                      const SheetOptions *options, Error *error);
void sheet_free(Sheet *sheet);

/* Names the columns from the header, which is one of the sheet's records. Without a header, the
 * names are numbers. */
bool sheet_name_columns(Sheet *sheet, const Record *header, Error *error);
/* Finds the width, the header, the names and the rows among the sheet's records. */
bool sheet_find_table(Sheet *sheet, const SheetOptions *options, Error *error);
/* Makes the cells what they were before trimming, if the options keep spaces. */
void sheet_restore_spaces(Sheet *sheet, const SheetOptions *options);
/* The most bytes that a sheet's records may take. */
size_t sheet_room(void);

/* empty_rows.c: puts back the empty rows that were left out. In a table of one column, a blank line
 * above another row is an empty row too. */
bool sheet_keep_empty_rows(Sheet *sheet, Error *error);

/* Whether the column has a workbook's numbers in a percent format. Such cells are spelt as the user
 * sees them, "50%" for the stored value 0.5, unless the options ask for fractions. */
bool sheet_is_formatted_as_percent(const Sheet *sheet, size_t column);

/* Finds a column by its name, ignoring case and spaces if need be. Returns SHEET_ABSENT if none
 * fits. */
size_t sheet_find(const Sheet *sheet, const char *name);
/* Like sheet_find, but it also takes a column's number, from 1. Its error suggests a name. */
bool sheet_need(const Sheet *sheet, const char *name, size_t *column, Error *error);

/* Whether a cell equals the header's cell in its column, as on a line that repeats the header. */
bool sheet_repeats_name(const Sheet *sheet, size_t column, const char *cell, size_t length);

const char *sheet_separator_name(char separator);
/* Describes the dialect, as in "comma-separated, with a header, 1 title line". */
Label sheet_dialect(const Sheet *sheet);

static inline const char *sheet_cell(const Sheet *sheet, size_t row, size_t column)
{
    return records_cell(&sheet->records, &sheet->records.items[row], column);
}

/* A column's decimal mark. Its own cells outweigh the rest of the file. */
static inline char sheet_decimal(const Sheet *sheet, size_t column)
{
    int leaning = sheet->leanings ? sheet->leanings[column] : 0;
    return (char)(leaning > 0 ? ',' : leaning < 0 ? '.' : sheet->decimal);
}

static inline size_t sheet_line(const Sheet *sheet, size_t row)
{
    return sheet->records.items[row].line;
}

#endif
