/* All that a recipe can name: give it to recipe_init. */
#ifndef STOKER_REGISTRY_H
#define STOKER_REGISTRY_H

#include "engine/recipe/kind.h"

extern const Registry registry;

#endif
