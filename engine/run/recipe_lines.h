/* The settings in a recipe as Stoker writes it, a setting a line: for showing, with no parsing. */
#ifndef STOKER_RUN_RECIPE_LINES_H
#define STOKER_RUN_RECIPE_LINES_H

#include "engine/base/text.h"

/* Start from {.at = text}. */
typedef struct RecipeCursor {
    const char *at;
    Label section, key;
    const char *value; /* as written, within the text */
    int length;
} RecipeCursor;

bool recipe_lines_next(RecipeCursor *cursor);

#endif
