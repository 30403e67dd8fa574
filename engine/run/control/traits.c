#include "engine/run/control/traits.h"

static const RunTraits traits[RUN_TYPES] = {
    [BUILT_IN_RUN] = {.noun = "a built-in run",
                      .step_noun = "step",
                      .one_group = "this run has one parameter group; optimizer.groups makes more",
                      .has_recipe = true,
                      .has_rows = true},
    [SCRIPT_RUN] = {.noun = "a script",
                    .step_noun = "step",
                    .one_group = "this script has one optimizer",
                    .has_output = true,
                    .has_own_tags = true,
                    .has_open_length = true,
                    .chooses_monitor = true},
    [SWEEP_RUN] = {.noun = "a sweep",
                   .elsewhere = "one of its trials",
                   .no_fork = "a sweep cannot be forked; choose one of its trials",
                   .step_noun = "trial",
                   .one_group = "a sweep has no parameter groups",
                   .has_trials = true},
};

const RunTraits *run_traits(RunType type)
{
    return &traits[type];
}
