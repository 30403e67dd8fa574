/* Walks through the settings of a recipe as Stoker writes it, with one setting to a line. This is
 * for display, and does not parse the values. */
#ifndef STOKER_RUN_LIST_RECIPE_LINES_H
#define STOKER_RUN_LIST_RECIPE_LINES_H

#include "engine/base/text.h"

/* Start from {.at = text}. */
typedef struct RecipeCursor {
    const char *at;
    Label section, key;
    const char *value; /* points into the text, as written */
    int length;
} RecipeCursor;

bool recipe_lines_next(RecipeCursor *cursor);

#endif
