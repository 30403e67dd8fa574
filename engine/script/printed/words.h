/* The vocabulary of training logs: what a word says about the number beside it. */
#ifndef STOKER_SCRIPT_PRINTED_WORDS_H
#define STOKER_SCRIPT_PRINTED_WORDS_H

#include "engine/base/text.h"

/* What stands between the parts of a name such as "metrics/val_top-1". */
#define NAME_SEPARATORS "_/-. @"

/* The data that a metric was measured on. */
typedef enum Role { ROLE_NONE, ROLE_TRAIN, ROLE_VALID, ROLE_TEST } Role;

/* A word can be of several kinds. words.c lists the words of each. */
typedef enum WordKind {
    WORD_TRAIN = 1 << 0,
    WORD_VALID = 1 << 1,
    WORD_TEST = 1 << 2,
    WORD_ACTIVITY = 1 << 3, /* announces work, which may print nothing */

    WORD_RISING = 1 << 4,
    WORD_FALLING = 1 << 5,
    WORD_METRIC = 1 << 6,    /* rises or falls, and has no other common meaning */
    WORD_OPTIMIZER = 1 << 7, /* belongs to the optimizer, and so has no role */

    WORD_EPOCH = 1 << 8,
    WORD_STEP = 1 << 9,
    WORD_BATCH = 1 << 10, /* a step counter that may also count a validation's batches */
    /* A counter in the plural, which is more often a length than a position. */
    WORD_PLURAL = 1 << 11,

    WORD_IDENTIFIER = 1 << 12, /* its number names something */
    WORD_MEMBER = 1 << 13,     /* its number is part of a metric's name */
    WORD_SETTING = 1 << 14,    /* a name that starts or ends with it is a setting */
    WORD_SETTINGS = 1 << 15,   /* announces a list of settings */
    WORD_DURATION = 1 << 16,
    WORD_UNIT = 1 << 17,

    WORD_FILLER = 1 << 18,      /* is left out of names */
    WORD_OPTIONAL = 1 << 19,    /* is left out of a name unless that would merge two metrics */
    WORD_LINK = 1 << 20,        /* acts as a colon */
    WORD_PREPOSITION = 1 << 21, /* leads to a counter or a role within a phrase */
    WORD_JOINER = 1 << 22,      /* ends a phrase, as a comma does */
    WORD_BEST = 1 << 23,
    WORD_REMARK = 1 << 24,       /* its phrase speaks of a value other than the present one */
    WORD_ABBREVIATION = 1 << 25, /* a full stop after it ends no sentence */
    WORD_STATISTIC = 1 << 26,    /* makes "val" a value and "dev" a deviation, in "std dev: 0.1" */
    WORD_NONFINITE = 1 << 27,

    WORD_HELD_OUT = WORD_VALID | WORD_TEST,
    WORD_ROLE = WORD_TRAIN | WORD_HELD_OUT,
    WORD_DIRECTED = WORD_RISING | WORD_FALLING,
    WORD_COUNTER = WORD_EPOCH | WORD_STEP
} WordKind;

/* The WordKinds of a name taken as one word, and those of its parts. */
typedef struct Meaning {
    unsigned whole, any, first, last;
} Meaning;

/* The kinds of the `length` letters at `word`, in any case. */
unsigned words_kinds(const char *word, size_t length);
Meaning words_meaning(const char *name);
Role words_role(unsigned kinds);

#endif
