/* The list of runs, as `stoker runs` and the menu show it: filtered, sorted, and with the settings
 * in which its runs differ.
 *
 * A key is run, state, step, age or score; a metric; or a setting, whole or by its last part. A
 * script's settings are its resolved arguments and the flags of its command. */
#ifndef STOKER_RUN_LIST_RUN_LIST_H
#define STOKER_RUN_LIST_RUN_LIST_H

#include "engine/recipe/recipe.h"
#include "engine/run/list/catalog.h"

typedef struct RunQuery {
    TextList conditions; /* KEY=VALUE, KEY<VALUE or KEY>VALUE */
    TextList tags;
    TextList words;   /* each must be found in the name, state, note or a tag */
    const char *sort; /* a key, perhaps after a minus to reverse it; NULL for the newest first */
} RunQuery;

typedef struct KnownRun KnownRun;

/* Start from {0}. */
typedef struct RunList {
    Catalog catalog;
    size_t *order; /* `shown` indices into the catalog's entries */
    size_t shown, order_capacity;
    size_t shown_here;      /* the first rows; the rest are other projects' runs */
    Dictionary differing;   /* keys of settings, the most varied first */
    Dictionary known_paths; /* of runs whose settings have been read */
    KnownRun *known;
    size_t known_capacity;
} RunList;

/* Call this after catalog_read. It gives the entries their settings, tags and notes. */
void run_list_describe(RunList *list);
void run_list_arrange(RunList *list, const RunQuery *query);
/* Fails for a malformed condition, or a key that no run has. */
bool run_list_check(const RunList *list, const RunQuery *query, Error *error);
void run_list_free(RunList *list);

/* Returns NULL past the last row. */
static inline const CatalogEntry *run_list_entry(const RunList *list, size_t row)
{
    return row < list->shown ? &list->catalog.entries[list->order[row]] : NULL;
}

/* Returns the run's name if it is under the root, and otherwise its path. */
const char *run_list_name(const CatalogEntry *entry);

/* run_settings.c */

/* Appends "\nKEY=VALUE" for each setting of the run, and a last "\n". */
void run_settings_read(const char *run, Buffer *settings);
/* Returns the key's value as printable text, or "" if there is no such key. A path is cut to its
 * last part unless `whole` is set. */
Label run_settings_value(const char *settings, const char *key, bool whole);
/* Fills list->differing from the shown runs that are here. */
void run_settings_compare(RunList *list);
/* Returns the key's last part, or the whole key if another of `keys` ends the same way. */
const char *run_settings_heading(const Dictionary *keys, size_t index);

#endif
