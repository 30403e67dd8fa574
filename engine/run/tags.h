/* A run's tags: words that its user has given it, a line each in a file of their own. */
#ifndef STOKER_RUN_TAGS_H
#define STOKER_RUN_TAGS_H

#include "engine/recipe/recipe.h"

/* With spaces between them. */
void tags_read(const char *run, Buffer *tags);
bool tags_contain(const char *tags, const char *tag);
bool tags_check(TextList tags, Error *error);
bool tags_change(const char *run, TextList tags, bool removing, Error *error);

#endif
