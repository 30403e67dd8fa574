/* The journal: a run's first recipe, and every later change to its results, with exact values.
 * Together they give the settings at any step, which is what resume, rollback and replay need.
 *
 * An entry is an object. "at" and "scripted" place it: after so many updates and timeline commands.
 * "again" marks one that the timeline or a callback will repeat. "text" describes it. It has one of
 *     "set":   {KEY: VALUE, or null for the default}
 *     "rates": {GROUP: manual factor}
 *     "skip":  true, to pass over the next update if it is not finite
 *     "data":  the epochs that had ended where a fork took other data
 *     "stop":  true, where the run that is being replayed stopped
 * One that changes the batch size or the data also has "origin": the plan's epoch and place there.
 * Entries from `position` on are still to come: they were made before a kill, or by another run. */
#ifndef STOKER_TRAIN_STATE_JOURNAL_H
#define STOKER_TRAIN_STATE_JOURNAL_H

#include "engine/base/json.h"
#include "engine/learner/plan.h"
#include "engine/recipe/recipe.h"

/* Start from {0}. */
typedef struct Journal {
    json_t *recipe, *entries;
    size_t position;
} Journal;

void journal_free(Journal *journal);
bool journal_set_recipe(Journal *journal, const Recipe *recipe, Error *error);

/* Reads a run's journal, with its position at the start. */
bool journal_read(Journal *journal, const char *run, Error *error);
bool journal_write(const Journal *journal, const char *run, Error *error);
/* Returns the recipe and the entries before the position, for a checkpoint to store. */
json_t *journal_past(const Journal *journal);

/* Goes back to `past`, or to the start if that is NULL. With `repeat`, the later entries that users
 * made are kept, to be applied again. */
void journal_rewind(Journal *journal, const json_t *past, bool repeat);
/* Builds the recipe that holds at the journal's position. Free the recipe even on failure. */
bool journal_recipe(const Journal *journal, const char *run, Recipe *recipe, Error *error);

/* Inserts an entry at the position, and takes it over. */
void journal_record(Journal *journal, json_t *entry);
/* If the next entry is due, this steps past it and returns it. Otherwise it returns NULL. */
json_t *journal_take_due(Journal *journal, int64_t step, int64_t scripted);
/* Removes from the entries still to come anything that would undo the settings in `set`. */
void journal_yield_to(Journal *journal, const json_t *set);

/* Returns, as one "set", the settings that users changed in the past entries from number `first`
 * on. */
json_t *journal_settings_since(const Journal *journal, size_t first);

/* journal_plan_origin returns the plan's origin at the journal's position. journal_note_origin
 * stores an origin in an entry. */
PlanPosition journal_plan_origin(const Journal *journal);
void journal_note_origin(json_t *entry, PlanPosition origin);
/* The step at which the run last took other data, or 0. */
int64_t journal_data_step(const Journal *journal);

/* Applies an entry's "set". */
bool journal_apply_settings(Recipe *recipe, const json_t *set, Error *error);

#endif
