/* Every family, optimizer and schedule that a recipe can name. Pass it to recipe_init. */
#ifndef STOKER_REGISTRY_H
#define STOKER_REGISTRY_H

#include "engine/recipe/kind.h"

extern const Registry registry;

/* Sets *family to the name of the model family that recognises `pretrained`, or to "". */
bool registry_recognise(const char *pretrained, const char **family, Error *error);

#endif
