/* A sweep's plan: made from the command line, checked, and turned into each trial's recipe or
 * command. */
#ifndef STOKER_SRC_SWEEP_PLAN_H
#define STOKER_SRC_SWEEP_PLAN_H

#include "engine/sweep/sweep.h"
#include "src/options.h"

/* NULL unless every trial's settings are sound. */
json_t *plan_from_options(const Options *options, Error *error);
/* As `stoker train` would make it, from the plan's folder. Free the recipe even on failure. */
bool plan_trial_recipe(const json_t *plan, const json_t *settings, Recipe *recipe, Error *error);
/* Goes to the folder in which the sweep was started, and checks that the user trusts any code that
 * it would run: see run/trust.h. */
bool plan_enter(const json_t *plan, bool trusted, Error *error);
/* The strings of an array, which `arena` holds the list of. */
TextList plan_words(const json_t *array, Arena *arena);

#endif
