/* Settings that hold several records, each with a small table of settings of its own. */
#ifndef STOKER_RECIPE_RECORD_H
#define STOKER_RECIPE_RECORD_H

#include <libconfig.h>

#include "engine/recipe/settings.h"

bool record_list_store(Recipe *recipe, RecordList *list, const Setting *setting,
                       const config_setting_t *value, const char *folder, Error *error);
void record_list_write(const RecordList *list, const Setting *setting, Buffer *text);

/* Returns the record called `name`, adding it if there is none; NULL on failure. */
void *record_named(Arena *arena, RecordList *list, const Setting *setting, const char *name,
                   Error *error);
/*
 * Returns the record's member called `name`. If there is none, returns NULL and lists the members
 * in `error`.
 */
const Setting *record_member(const Setting *setting, const char *name, Error *error);

#endif
