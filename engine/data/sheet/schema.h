/* What a training file says of its columns beyond their text, under the convention "schema":
 *
 * - A column that Hugging Face's metadata calls a ClassLabel holds the numbers of named classes.
 * - In Parquet only a null or an empty text is missing, so "NA" among words is a word.
 * - A column with a list of N numbers in every row is N columns (lists.h).
 *
 * The source keeps this in `source->schema`, and stores it with the run, so that a later file means
 * the same in any format. For each such column's name it has an object with "classes" (their
 * names), "words" (such as "NA") or "length" (of the lists). */
#ifndef STOKER_DATA_SHEET_SCHEMA_H
#define STOKER_DATA_SHEET_SCHEMA_H

#include "engine/data/columns/column_cells.h"
#include "engine/data/source.h"

/* Fills `source->schema` from the training file, unless the source borrows another run's. */
bool schema_learn(Source *source, const Sheet *sheet, Error *error);
/* Rewrites the sheet of any file: classes get their names, and lists become columns. */
bool schema_apply(const Source *source, Sheet *sheet, Error *error);

/* Whether a word that means "missing" in a CSV file, such as "NA", is a value in this column. */
bool schema_keeps_word(const Sheet *sheet, size_t column, const char *cell);

/* Whether the training file has declared the column's classes. */
bool schema_has_classes(const Source *source, const ColumnCells *cells);
/* Adds the declared classes to `labels`, in their order, with data.relabel and data.missing
 * applied. */
bool schema_list_classes(const Source *source, const ColumnCells *cells, Dictionary *labels,
                         Error *error);

#endif
