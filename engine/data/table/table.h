/* The table source's own state: table.c reads files with it, and table_fit.c learns it. */
#ifndef STOKER_DATA_TABLE_TABLE_H
#define STOKER_DATA_TABLE_TABLE_H

#include "engine/data/columns/column.h"
#include "engine/data/source.h"

/* An example is stored as the codes that column_encode gives for each of its input columns. */
typedef struct Table {
    Column *columns; /* all of the training file's, in its order */
    size_t count, codes;
    size_t target; /* SHEET_ABSENT when a file is only inspected */
    bool has_header;
    char decimal;
    Arena names;
    ParsedColumn *parsed; /* while a sheet is read: one for each of the sheet's columns */
} Table;

/* The cells of one of the table's columns, whose index in this sheet is `place`. */
static inline ColumnCells table_cells(const Source *source, const Sheet *sheet, size_t column,
                                      size_t place)
{
    const Table *table = source->state;
    return column_cells(&table->columns[column], sheet, table->parsed, place,
                        &source->recipe->data);
}

/* Decides what each column of the training file is for, and reports what is left out. */
bool table_infer_types(Source *source, const Sheet *sheet, Error *error);
/* Learns the inputs' statistics from the rows that `training` marks. */
bool table_fit(Source *source, const Sheet *sheet, const bool *training, Error *error);
/* Counts the inputs and sets the source's shape. */
bool table_shape(Source *source, Error *error);

/* table_onnx.c */
OnnxBatch table_to_onnx(const Source *source, Onnx *onnx);

/* leaks.c: warns of each input that alone determines the target, or of a few whose weighted sum
 * does. */
void table_warn_of_leaks(Source *source);

#endif
