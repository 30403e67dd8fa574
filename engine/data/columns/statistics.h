/* Statistics of a column's cells, and the warnings and errors that follow from them. */
#ifndef STOKER_DATA_COLUMNS_STATISTICS_H
#define STOKER_DATA_COLUMNS_STATISTICS_H

#include "engine/data/columns/column_cells.h"
#include "engine/data/source.h"

enum { STATISTICS_MANY_VALUES = 20 };

typedef struct CellCount {
    size_t count, first; /* `first` is the row of the first such cell */
} CellCount;

/* The lowest or the highest number, how often it occurs, and its nearest neighbour. */
typedef struct Extreme {
    double value, next;
    CellCount cells;
} Extreme;

typedef struct CellStatistics {
    size_t numbers;
    CellCount strays, infinite;
    CellCount other_units;      /* stray cells that are numbers in another unit */
    CellCount other_currencies; /* numbers whose currency differs from `currency` */
    Unit currency;              /* the first that occurs */
    size_t percents;            /* numbers with a percent sign */
    Extreme low, high;          /* `high` holds the numbers negated */
    double values[STATISTICS_MANY_VALUES + 1];
    size_t distinct; /* how many of `values` are used; counting stops when it is full */
} CellStatistics;

/* Whether a sample of a long column shows that it is clearly not numeric. */
bool statistics_rule_out_numbers(const ColumnCells *cells);
/* The unit that the column's numbers are in, if any. */
Unit statistics_find_unit(const ColumnCells *cells);
CellStatistics statistics_of_cells(const ColumnCells *cells);

/* Sets an error that names the first stray cell, and counts them all. Returns false. */
bool statistics_reject_strays(const CellStatistics *statistics, const ColumnCells *cells,
                              Error *error);
/* Decides whether the column is numeric or categorical. Fails if it is numeric but has a few stray
 * cells. */
bool statistics_decide_if_numeric(const CellStatistics *statistics, const ColumnCells *cells,
                                  bool *numbers, Error *error);

/* For a numeric column: fails on mixed currencies, and on commas that could be either decimal or
 * thousands marks. */
bool statistics_check_numbers(const CellStatistics *statistics, const ColumnCells *cells,
                              Error *error);
/* Finds the column's currency, its percent signs and any code for "missing", and warns of such a
 * code. A column in data.numeric has no code. A target's rows with the code are left out, so its
 * code must be all nines, such as -999. */
Notation statistics_find_notation(const CellStatistics *statistics, const ColumnCells *cells,
                                  bool is_target, Source *source);

/* For a numeric column: warns of cells that count as missing, and of mixed currencies. */
void statistics_warn_of_cells(const CellStatistics *statistics, const ColumnCells *cells,
                              Source *source);
/* For a numeric column of the training file: gives the same warnings, and notes its unit. */
void statistics_describe_numbers(const CellStatistics *statistics, const ColumnCells *cells,
                                 Source *source);
/* For a column that is not read as numbers: warns if most of its cells are numbers. `fate` says
 * what becomes of it, such as "read as categories". */
void statistics_warn_if_mostly_numbers(const CellStatistics *statistics, const ColumnCells *cells,
                                       const char *fate, Source *source);

#endif
