/* The code that is shared by the sources that read a sheet with a target column. */
#ifndef STOKER_DATA_TABLE_SHEET_SOURCE_H
#define STOKER_DATA_TABLE_SHEET_SOURCE_H

#include "engine/data/columns/column_cells.h"
#include "engine/data/source.h"

SheetOptions sheet_source_options(const Source *source);
/* Reads a sheet, notes its format, and adds it to the split's fingerprint. Free the sheet even on
 * failure. */
bool sheet_source_load(Source *source, Sheet *sheet, const char *path, const SheetOptions *options,
                       Split *split, Error *error);
/* Reports the lines that were skipped or look wrong. `lines` is an array of OddLine, which need not
 * be aligned. */
void sheet_source_report_odd_lines(Source *source, const char *path, const void *lines,
                                   size_t bytes);
/* The report for `inspect`. Takes ownership of `columns`. */
json_t *sheet_source_report(const Sheet *sheet, json_t *columns);

/* How a kind of source reads the files that come after its training file. */
typedef struct SheetReader {
    /* Adds what was learnt from the training file to the options. */
    bool (*expect)(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                   Error *error);
    /* Fills the split from the file's sheet, or from one piece of it. */
    bool (*take)(Source *source, const Sheet *sheet, bool labelled, Split *split, Error *error);
    /* Called after the last piece. May be NULL. */
    void (*conclude)(Source *source, const char *path, size_t rows);
} SheetReader;

/* The `read` function of a kind that has a SheetReader. */
bool sheet_source_read(Source *source, const char *path, bool labelled, Split *split, Error *error);

/* The `read_pieces` function of such a kind. */
bool sheet_source_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error);
/* Returns the sheet's indexes of the kept columns, to free(); or NULL. */
size_t *sheet_source_find_kept(const Sheet *sheet, const Pieces *pieces, Error *error);

/* Appends a row's line and target to the split. `targets` may be NULL. */
void sheet_source_add_row(const Source *source, const Sheet *sheet, const double *targets,
                          size_t row, Split *split);

/* Fills source->train with every row whose target is not NaN. It learns statistics only from the
 * rows that `training` marks. */
typedef bool (*TrainingEncoder)(Source *source, const Sheet *sheet, const double *targets,
                                const bool *training, Error *error);
typedef bool (*InputTest)(const Source *source, size_t column);
/* Reads the target, whose task has been inferred, and has the rows encoded. Then holds some rows
 * out if the recipe says so. */
bool sheet_source_read_training(Source *source, const ColumnCells *target, InputTest is_input,
                                TrainingEncoder encode, Error *error);

/* Whether the training file is named as an Excel workbook. */
bool sheet_source_trains_on_workbook(const Source *source);

#endif
