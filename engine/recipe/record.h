/* Settings that hold several records, each with a small table of settings of its own. */
#ifndef STOKER_RECIPE_RECORD_H
#define STOKER_RECIPE_RECORD_H

#include <libconfig.h>

#include "engine/recipe/settings.h"

bool record_list_store(Recipe *recipe, RecordList *list, const Setting *setting,
                       const config_setting_t *value, const char *folder, Error *error);
void record_list_write(const RecordList *list, const Setting *setting, Buffer *text);

/* The record of that name, which is added if there is none; NULL on failure. */
void *record_named(Arena *arena, RecordList *list, const Setting *setting, const char *name,
                   Error *error);
/* NULL, with the names that there are, for one that is no member. */
const Setting *record_member(const Setting *setting, const char *name, Error *error);

#endif
