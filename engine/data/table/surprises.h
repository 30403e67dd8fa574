/* Counting the cells of a later file that the training rows have not prepared a model for. */
#ifndef STOKER_DATA_TABLE_SURPRISES_H
#define STOKER_DATA_TABLE_SURPRISES_H

#include "engine/data/source.h"

/* For a number whose range in training is not known. */
#define SURPRISING_DEVIATIONS 10

/* Those of one column. Start from {0}. */
typedef struct Surprises {
    size_t count, line;
    Label first;
} Surprises;

static inline void surprises_add(Surprises *surprises, size_t line, const char *cell)
{
    if (!surprises->count++)
        *surprises = (Surprises){1, line, text_excerpt(cell)};
}

/* Warns of them, if there are any among that many rows, and forgets them. */
void surprises_warn(Surprises *surprises, Source *source, const char *path, size_t rows,
                    const char *column, const char *what);

#endif
