/* One setting's value, to and from libconfig's types and the file's spelling. */
#ifndef STOKER_RECIPE_VALUE_H
#define STOKER_RECIPE_VALUE_H

#include <libconfig.h>

#include "engine/recipe/settings.h"

/* Checks `value` against the setting's type and range and stores it. Paths start from `folder`.
 * `owner` is the recipe or one of its records. */
bool value_store(Recipe *recipe, void *owner, const Setting *setting, const config_setting_t *value,
                 const char *folder, Error *error);

/* Appends the value as a file spells it. */
void value_write(const void *owner, const Setting *setting, Buffer *text);
/* Appends a quoted string. */
void value_write_text(const char *value, Buffer *text);

#endif
