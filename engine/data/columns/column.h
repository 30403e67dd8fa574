/* One column of a table: its type, its statistics over the training rows, and its model inputs. */
#ifndef STOKER_DATA_COLUMNS_COLUMN_H
#define STOKER_DATA_COLUMNS_COLUMN_H

#include "engine/data/columns/bins.h"
#include "engine/data/columns/calendar.h"
#include "engine/data/columns/column_cells.h"
#include "engine/data/columns/unseen.h"
#include "engine/data/source.h"

/* A column with more categories than this is embedded; one with fewer is one-hot. */
enum { COLUMN_MOST_ONE_HOT = 32, COLUMN_MOST_CATEGORIES = 1 << 24 };
/* The value of `first_year` until the training file's dates have been read. */
enum { CENTURY_OPEN = -1 };
#define COLUMN_LARGEST_CODE 1e6
#define COLUMN_SOFT_LIMIT 3.0F /* deviations */

typedef struct Column {
    const char *name; /* borrowed */
    enum { COLUMN_NUMBER, COLUMN_CATEGORY } type;
    enum { USE_INPUT, USE_TARGET, USE_LEFT_OUT } role;
    const char *reason, *setting; /* why it has its role and type; the setting that changes them */
    bool is_date;                 /* it is read as a number of days */
    bool day_first, order_known;
    int first_year;   /* two-digit years lie in the 100 years from this one; 0 for the default */
    bool is_prose;    /* it is left out as free text, with several words to a cell */
    bool counts_rows; /* it is left out because it only numbers the rows */
    bool forced;      /* the recipe gave its type */
    size_t missing;   /* the missing cells in the training file */

    Unit unit;
    Notation notation;
    double mean, deviation;
    double least, most; /* NaN if the run did not store them */
    bool flagged;       /* a second input says when the number is missing */
    bool softened;      /* the number's input levels off at COLUMN_SOFT_LIMIT */
    Bins bins;
    Calendar calendar;
    Dictionary categories; /* "" stands for missing */
    Dictionary spellings;  /* the non-ASCII categories, as the training file spells them */
    bool embedded;

    UnseenCells unseen;
} Column;

/* The column's cells in a sheet, where its index is `place`. `parsed` has an entry for each of the
 * sheet's columns. */
static inline ColumnCells column_cells(const Column *column, const Sheet *sheet,
                                       ParsedColumn *parsed, size_t place,
                                       const DataSettings *settings)
{
    return (ColumnCells){sheet,
                         place,
                         settings,
                         column->unit,
                         column->forced && column->type == COLUMN_NUMBER,
                         parsed[place].wanted ? &parsed[place] : NULL,
                         column->notation};
}

/* column_values.c: what the cells of an input stand for. */

/* Whether nearly all cells are dates. */
bool column_holds_dates(const ColumnCells *cells);
/* Fills the `meanings` of the parsed cells. They are numbers or days, with NaN for missing; or
 * category indexes, with -1 for unknown.
 *
 * For dates it sets `day_first` from data.dates, or from the file. It fails if the order matters
 * and nothing has settled it, not even an earlier file. */
bool column_read_values(Column *column, const ColumnCells *cells, Error *error);
/* Whether a later file's "50%" should be read as 0.5. That is possible only if the training cells
 * had no percent sign, or if the run did not store that fact. `of_workbook` is whether the training
 * file was a workbook. */
bool column_takes_fractions(const Column *column, const ColumnCells *cells, bool of_workbook);
/* The canonical spelling of a category. The result may be `spare->text`. */
const char *column_category(const ColumnCells *cells, const char *text, Label *spare);

/* type_inference.c */

/* Infers the column's type, unless the recipe forces it. Leaves the column out if it is empty,
 * constant or like an id. Finds the unit, which it also sets in `cells`, reads the values of
 * numbers, and warns of what looks wrong. */
bool column_infer_type(Column *column, ColumnCells *cells, Source *source, Error *error);

/* column.c */

/* Learns statistics, up to `bins` bins, or categories from the rows that `training` marks. */
bool column_fit(Column *column, const ColumnCells *cells, const bool *training, size_t bins,
                Error *error);
/* A cell is stored as a few floats, its codes. A number has its standardised value or NaN, and then
 * a code for each part of a calendar. A category has its index, or -1. */
size_t column_codes(const Column *column);
void column_encode(const Column *column, double value, float *codes);
/* The dense inputs that the codes expand to, if the column is not embedded. */
size_t column_features(const Column *column);
void column_expand(const Column *column, const float *codes, float *features);
void column_free(Column *column);

/* column_json.c */

const char *column_type_name(const Column *column);
/* With `whole`, all that column_from_json needs; otherwise a summary. */
json_t *column_to_json(const Column *column, bool whole);
/* Borrows the name from `json`. */
bool column_from_json(Column *column, const json_t *json);

/* Reads only the decisions about the column, such as its type, and not its statistics. */
void column_describe_from_json(Column *column, const json_t *json);

/* unseen.c */

/* Whether a number lies far from those that the column was trained on. */
bool column_is_outlier(const Column *column, double value);
/* Counts the outliers and unknown categories in a later file, or in a piece of one. */
void column_count_unseen(Column *column, const ColumnCells *cells);
void column_warn_of_unseen(Column *column, const char *path, size_t rows, Source *source);

#endif
