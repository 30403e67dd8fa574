/* The three types of run, and what each one has. Code that shows a run asks for the trait that it
 * needs, and never for the type. */
#ifndef STOKER_RUN_CONTROL_TRAITS_H
#define STOKER_RUN_CONTROL_TRAITS_H

#include <stdbool.h>

typedef enum RunType { BUILT_IN_RUN, SCRIPT_RUN, SWEEP_RUN, RUN_TYPES } RunType;

typedef struct RunTraits {
    const char *noun;      /* for messages: "a script" */
    const char *elsewhere; /* where a command that it has no handler for can go instead, or NULL */
    const char *no_fork;   /* why it cannot be forked, or NULL */
    const char *step_noun; /* what its steps are: "step" or "trial" */
    const char *one_group; /* what to tell a user who looks for a second parameter group */
    bool has_output;       /* it keeps what its program prints */
    bool has_trials;       /* it trains nothing itself, and its metrics are its best trial's */
    bool has_recipe;       /* settings describe all of its training, so a resume can change them */
    bool has_rows;         /* Stoker reads its data, so `stoker rows` can list the rows */
    bool has_own_tags;     /* the user's program names the curves, and may log no rate or loss */
    bool has_open_length;  /* it may train without knowing how many steps there will be */
    bool chooses_monitor;  /* it keeps best weights even without eval.monitor */
} RunTraits;

const RunTraits *run_traits(RunType type);

#endif
