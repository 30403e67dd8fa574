/* A set of examples: for training, for validation, or for prediction. */
#ifndef STOKER_DATA_SPLIT_H
#define STOKER_DATA_SPLIT_H

#include "engine/base/text.h"

/* Start from {0}. */
typedef struct Split {
    size_t rows;
    bool endless; /* generated without end: no rows and no epochs */
    uint64_t key; /* the random key of generated examples */

    /* Stored examples, each a record in its source's own form. */
    size_t record_bytes;
    uint8_t *records;
    float *targets;         /* [rows] */
    uint32_t *token_counts; /* [rows]: how many tokens each example predicts; or NULL */
    uint64_t *lines;        /* [rows]: each example's line in its file */
    Label fingerprint;      /* of the files that it came from */
} Split;

bool split_init(Split *split, size_t rows, size_t record_bytes, Error *error);
void split_free(Split *split);
/* Adds a file's contents to the fingerprint. */
void split_sign(Split *split, uint32_t crc, size_t length);

/* Groups of equal rows: see copies.h. */
typedef struct Copies {
    size_t groups;
    size_t *sizes; /* [rows]: a group's size at its first row, and 0 at its others */
    size_t *next;  /* [rows]: another row of the group, or 0 when all have been listed */
} Copies;

/* Which rows to hold out: a share of them or, if there are folds, fold number `fold`, from 1. */
typedef struct HoldOutPlan {
    double share;
    uint64_t seed;
    size_t folds, fold;
    const Copies *copies; /* rows that must stay on one side, or NULL */
    const bool *taken;    /* [rows] to skip, and to leave out of the share; or NULL */
} HoldOutPlan;

/* Chooses rows at random, stratified if the targets are classes. Every class keeps a row for
 * training. Returns [rows] flags to free(), or NULL. */
bool *split_choose_held_out(const float *targets, size_t rows, size_t classes, HoldOutPlan plan,
                            Error *error);
/* The same for whole groups. `groups` has a number for each row, and the lowest are held out. */
bool *split_choose_groups(const uint64_t *groups, size_t rows, HoldOutPlan plan, Error *error);
/* Moves the marked rows of `train` to the empty `valid`. */
bool split_hold_out(Split *train, const bool *held, Split *valid, Error *error);

#endif
