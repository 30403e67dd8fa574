/*
 * Keeping the meaning of a recipe that an earlier release stored.
 *
 * A run stores every setting that applies to it. A setting that a stored recipe lacks was therefore
 * added later. Its default might change the run's results, so it gets the value that keeps the old
 * behaviour.
 */
#ifndef STOKER_RECIPE_MIGRATION_H
#define STOKER_RECIPE_MIGRATION_H

#include "engine/recipe/recipe.h"

/*
 * Fills in the missing settings of a stored recipe whose kinds are set. Call recipe_finish
 * afterwards.
 */
bool recipe_migrate(Recipe *recipe, Error *error);

#endif
