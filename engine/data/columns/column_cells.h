/* One column of one file: which of its cells are missing, and what number each other cell holds. A
 * stray cell is one that is neither missing nor a number. */
#ifndef STOKER_DATA_COLUMNS_COLUMN_CELLS_H
#define STOKER_DATA_COLUMNS_COLUMN_CELLS_H

#include "engine/data/columns/parsed_column.h"
#include "engine/data/sheet/sheet.h"
#include "engine/data/values/quantity.h"
#include "engine/recipe/recipe.h"

/* What a column's training cells have shown about its numbers, beyond their unit. */
typedef struct Notation {
    Unit currency;   /* "" if none was written */
    bool has_marker; /* a number, such as -999, that means "missing" */
    double marker;
    enum {
        PERCENT_UNKNOWN, /* the run has not stored it */
        PERCENT_NONE,    /* no cell had a percent sign */
        PERCENT_POINTS,  /* 50% is 50 */
        PERCENT_FRACTION /* 50% is 0.5 */
    } percent;
} Notation;

typedef struct ColumnCells {
    const Sheet *sheet;
    size_t column;
    const DataSettings *settings;
    Unit unit;            /* of its numbers */
    bool lenient;         /* it is in data.numeric, so a stray cell counts as missing */
    ParsedColumn *parsed; /* or NULL */
    Notation notation;
} ColumnCells;

typedef enum CellKind { CELL_NUMBER, CELL_MISSING, CELL_INFINITE, CELL_STRAY } CellKind;

/* Whether data.missing lists the text. The cell -999.0 matches -999. */
bool missing_lists_text(const TextList *missing, const char *text, char decimal);
bool missing_lists_number(const TextList *missing, double value);

static inline const char *cells_name(const ColumnCells *cells)
{
    return cells->sheet->names.words[cells->column];
}

static inline bool cells_is_missing_marker(const ColumnCells *cells, double value)
{
    return cells->notation.has_marker && value == cells->notation.marker;
}

/* Returns `cell`, or NULL if that text means "missing" in this column. */
const char *cells_present(const ColumnCells *cells, const char *cell);
/* The cell's text, or NULL when it is missing. */
const char *cells_text(const ColumnCells *cells, size_t row);
/* Parses a text, which may be NULL, as one of this column's numbers. The value is NaN unless the
 * result is CELL_NUMBER. A stray cell keeps its unit if the unit is its only fault. */
CellKind cells_parse(const ColumnCells *cells, const char *text, Quantity *quantity);
/* The cell's number, or NaN when it is missing or infinite; a stray cell is an error. */
bool cells_number(const ColumnCells *cells, size_t row, double *value, Error *error);
/* Sets the error for a stray cell. Returns false. */
bool cells_reject_stray(const ColumnCells *cells, size_t row, Error *error);

#endif
