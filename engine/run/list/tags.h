/* A run's tags are words that the user has given it. They are stored in a file, one to a line. */
#ifndef STOKER_RUN_LIST_TAGS_H
#define STOKER_RUN_LIST_TAGS_H

#include "engine/recipe/recipe.h"

/* Appends the tags, with spaces between them. */
void tags_read(const char *run, Buffer *tags);
bool tags_contain(const char *tags, const char *tag);
bool tags_check(TextList tags, Error *error);
bool tags_change(const char *run, TextList tags, bool removing, Error *error);

#endif
