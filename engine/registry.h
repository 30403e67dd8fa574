/* All that a recipe can name: give it to recipe_init. */
#ifndef STOKER_REGISTRY_H
#define STOKER_REGISTRY_H

#include "engine/recipe/kind.h"

extern const Registry registry;

/* The name of the family that recognises a checkpoint as its own, or "". */
bool registry_recognise(const char *pretrained, const char **family, Error *error);

#endif
