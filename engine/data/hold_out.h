/* Choosing which rows of the training file to validate on and, in cross-validation, which form the
 * fold.
 *
 * The fold is scored once, at the end. Every choice during training, such as the best weights, uses
 * validation rows that are held out of the other folds. source.h declares the simpler functions
 * that most kinds of source call. */
#ifndef STOKER_DATA_HOLD_OUT_H
#define STOKER_DATA_HOLD_OUT_H

#include "engine/data/copies.h"
#include "engine/data/source.h"

/* A flag for each row. Start from {0}. */
typedef struct HeldRows {
    bool *valid;
    bool *fold;         /* NULL unless the run scores a fold apart from its validation rows */
    const char *manner; /* how the rows were chosen, for a note: " (stratified)" */
} HeldRows;

/* Chooses the rows by the method that data.hold_out names. */
bool hold_out_choose(Source *source, const RowSet *rows, HeldRows *held, Error *error);
/* Chooses whole groups. `groups` has a number for each row, and the lowest numbers are held out. */
bool hold_out_choose_groups(const Source *source, const uint64_t *groups, size_t rows,
                            HeldRows *held, Error *error);
/* Moves the chosen rows out of source->train, and adds a note about it. */
bool hold_out_move(Source *source, HeldRows *held, Error *error);
void hold_out_free(HeldRows *held);

/* Whether the recipe holds rows out in a way that can put a row's copies on the other side. */
bool hold_out_ignores_copies(const Recipe *recipe);
/* Whether the recipe ignores copies, and data.hold_out=distinct would fix that. */
bool hold_out_could_heed_copies(const Recipe *recipe);

#endif
