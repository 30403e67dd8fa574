/* Columns whose cells are lists of numbers, such as embeddings: [0.1, 0.5, 0.2]. A column "x" of
 * lists of one length becomes the columns "x[0]", "x[1]" and so on. */
#ifndef STOKER_DATA_SHEET_LISTS_H
#define STOKER_DATA_SHEET_LISTS_H

#include "engine/data/sheet/sheet.h"
#include "engine/data/source.h"

/* Finds the length of the lists in a column of the training file. It is 0 if the column holds
 * anything else, or if the recipe gives it another use. Lists of many lengths get a warning, and a
 * few lists that differ from all the rest are an error. */
bool lists_measure(Source *source, const Sheet *sheet, size_t column, size_t *length, Error *error);

/* Replaces each column whose length in `lengths` is not 0 by that many columns. A missing list
 * gives missing numbers, and any other cell that is no list of that length is an error. */
bool lists_spread(Sheet *sheet, const size_t *lengths, const DataSettings *data, Error *error);

#endif
