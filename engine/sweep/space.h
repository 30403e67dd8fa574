/* What a sweep tries: from the arguments of --vary to each trial's settings, and to its command. */
#ifndef STOKER_SWEEP_SPACE_H
#define STOKER_SWEEP_SPACE_H

#include "engine/base/json.h"
#include "engine/recipe/recipe.h"

enum { MOST_TRIALS = 1000, MOST_VARIED = 16, MOST_FOLDS = 100 };
#define KEY_FOLD "data.fold"

typedef struct SpaceRequest {
    TextList varied; /* KEY=A,B,C or KEY=LOW..HIGH */
    int64_t trials;  /* per seed; 0 for a whole grid, or for the default number */
    uint64_t seed;
    bool of_script; /* the keys are not settings, and a range has whole numbers if both ends do */
    int64_t folds;  /* each point is tried on every fold; 0 for none */
} SpaceRequest;

/* Returns an array with an object of strings for each trial, or NULL on failure. */
json_t *space_trials(const SpaceRequest *request, Error *error);
/* Returns the command with each {KEY} replaced by its value and {trial} by the trial's number, or
 * NULL on failure. A word stays one word, but an empty value removes a word that is {KEY} or
 * NAME={KEY}. */
json_t *space_fill(const json_t *command, const json_t *chosen, size_t number, Error *error);
/* Fills one word of the command in the same way. Returns "" on failure. */
Path space_fill_word(const char *word, const json_t *chosen, size_t number);

#endif
