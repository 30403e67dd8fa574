/* Finding the rows that are copies of one another, so that a split can keep them on one side.
 *
 * Copies are rows with equal inputs. In a table of a few categories, rows agree by chance, and new
 * rows will agree with them just as often. Such a table has no copies: holding out whole
 * combinations would leave a few large groups, and score a harder task than the real one. */
#ifndef STOKER_DATA_COPIES_H
#define STOKER_DATA_COPIES_H

#include "engine/data/split.h"

/* The rows that are to be split. */
typedef struct RowSet {
    size_t count;
    const float *targets; /* [count] */
    /* A hash of a row's inputs, called from several threads at once; NULL if there is none. With
     * `mixed`, each column comes from another row, which shows how often rows agree by chance. */
    uint64_t (*hash)(const void *context, size_t row, bool mixed);
    const void *context;
    bool has_columns; /* false for texts, which never agree by chance and are never mixed */
} RowSet;

/* Leaves `copies` empty if there are none. Free it even on failure. */
bool copies_find(Copies *copies, const RowSet *rows, Error *error);
void copies_free(Copies *copies);

#endif
