/* Counting the cells of a later file that are unlike any in training: outliers and unknown
 * categories. */
#ifndef STOKER_DATA_COLUMNS_UNSEEN_H
#define STOKER_DATA_COLUMNS_UNSEEN_H

#include "engine/data/source.h"

/* The limit for a numeric column whose training range was not stored. */
#define OUTLIER_DEVIATIONS 10

/* The unseen cells of one column. Start from {0}. */
typedef struct UnseenCells {
    size_t count, line;
    Label first;
} UnseenCells;

static inline void unseen_add(UnseenCells *unseen, size_t line, const char *cell)
{
    if (!unseen->count++)
        *unseen = (UnseenCells){1, line, text_excerpt(cell)};
}

/* Warns of the cells, if there are any, and resets the count. `rows` is how many rows were read. */
void unseen_warn(UnseenCells *unseen, Source *source, const char *path, size_t rows,
                 const char *column, const char *what);

#endif
