/* One column of a table: what it holds, what the training rows say of it, and its model inputs. */
#ifndef STOKER_DATA_TABLE_COLUMN_H
#define STOKER_DATA_TABLE_COLUMN_H

#include "engine/data/source.h"
#include "engine/data/table/cells.h"

/* A column with more categories than this is embedded; one with fewer is one-hot. */
enum { COLUMN_MOST_ONE_HOT = 32, COLUMN_MOST_CATEGORIES = 1 << 24 };

typedef struct Column {
    const char *name; /* borrowed */
    enum { COLUMN_NUMBER, COLUMN_CATEGORY } type;
    enum { USE_INPUT, USE_TARGET, USE_LEFT_OUT } role;
    const char *reason; /* for being left out */
    bool is_date;       /* a number, of days */
    bool day_first, order_known;
    bool forced;    /* the recipe gave its type */
    size_t missing; /* cells, in the training file */

    Unit unit;
    double mean, deviation;
    bool flagged;          /* a second input says when the number is missing */
    Dictionary categories; /* "" stands for missing */
    bool embedded;
} Column;

/* The column's cells in a sheet, where it is at `place`. */
static inline Cells column_cells(const Column *column, const Sheet *sheet, size_t place,
                                 const DataSettings *settings)
{
    return (Cells){sheet, place, settings, column->unit,
                   column->forced && column->type == COLUMN_NUMBER};
}

/* cells_number for an input, which may be a date. */
bool column_number(const Column *column, const Cells *cells, size_t row, double *value,
                   Error *error);
/* For dates: sets `day_first` as data.dates or the file says. If neither does, and it matters, it
 * is an error unless an earlier file has. */
bool column_order_dates(Column *column, const Cells *cells, Error *error);

/* Sets the type, unless forced, and leaves the column out if it is empty, constant or id-like.
 * Finds the unit, in `cells` too, and tells the source what looks wrong. */
bool column_survey(Column *column, Cells *cells, Source *source, Error *error);
const char *column_type_name(const Column *column);
/* Learns statistics or categories from the rows that `training` marks. */
bool column_fit(Column *column, const Cells *cells, const bool *training, Error *error);
/* The one float that stands for a cell: standardised or NaN; a category's number or -1. */
bool column_encode(const Column *column, const Cells *cells, size_t row, float *code, Error *error);

/* The dense inputs that a code expands to, if the column is not embedded. */
size_t column_features(const Column *column);
void column_expand(const Column *column, float code, float *features);

/* With `whole`, all that column_from_json needs; otherwise a summary. */
json_t *column_to_json(const Column *column, bool whole);
/* Borrows the name from `json`. */
bool column_from_json(Column *column, const json_t *json);
void column_free(Column *column);

#endif
