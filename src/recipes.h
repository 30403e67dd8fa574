/* From a command line to a recipe. */
#ifndef STOKER_RECIPES_H
#define STOKER_RECIPES_H

#include "src/options.h"

/* The first argument is a recipe file, or a table to train on with the usual settings. The recipe
 * is not finished yet. Free it even on failure. */
bool recipes_from_argument(Recipe *recipe, const Options *options, Error *error);
/* Applies the flags that stand for settings, and then --set. */
bool recipes_apply_flags(Recipe *recipe, const Options *options, Error *error);
/* Does what recipes_from_argument does, then checks that there is a target, and finishes the
 * recipe. */
bool recipes_for_training(Recipe *recipe, const Options *options, Error *error);
/* Whether the file is a recipe, and not data. */
bool recipes_is_recipe(const char *path);

#endif
