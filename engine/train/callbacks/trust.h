/* Which callbacks a user has chosen to run. A run's folder may have come from anyone, so those that
 * it names are run only if this user once started a recipe with the very same ones. */
#ifndef STOKER_TRAIN_CALLBACKS_TRUST_H
#define STOKER_TRAIN_CALLBACKS_TRUST_H

#include "engine/recipe/recipe.h"

/* `granted` says that the user has just given or accepted the recipe's callbacks. */
bool trust_check(const Recipe *recipe, bool granted, Error *error);

#endif
