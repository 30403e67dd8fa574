/* A sweep's plan: made from the command line, checked, and turned into each trial's recipe or
 * command. */
#ifndef STOKER_SRC_SWEEP_PLAN_H
#define STOKER_SRC_SWEEP_PLAN_H

#include "engine/sweep/sweep.h"
#include "src/options.h"

/* Returns NULL unless every trial's settings are valid. */
json_t *plan_from_options(const Options *options, Error *error);
/* Builds a trial's recipe as `stoker train` would in the plan's folder. Free the recipe even on
 * failure. */
bool plan_trial_recipe(const json_t *plan, const json_t *chosen, Recipe *recipe, Error *error);
/* Goes to the folder in which the sweep was started, and checks that the user trusts any code that
 * it would run: see run/trust.h. */
bool plan_enter(const json_t *plan, bool trusted, Error *error);
/* Returns the strings of a JSON array, as a list that is allocated in `arena`. */
TextList plan_words(const json_t *array, Arena *arena);

#endif
