#include "engine/run/control/abilities.h"

#include "engine/run/directory.h"

static const char *ability_name(int ability)
{
    return ability == ABILITY_RESUME ? "resume"
           : ability == ABILITY_FORK ? "fork"
                                     : command_name((CommandKind)ability);
}

json_t *abilities_to_json(const RunStatus *status)
{
    json_t *can = json_array(), *cannot = json_object();
    for (int i = state_is_live(status->state) ? 0 : COMMAND_KINDS; i < ABILITIES; i++) {
        if (*status->refusals[i])
            json_object_set_new(cannot, ability_name(i), json_from_text(status->refusals[i]));
        else
            json_array_append_new(can, json_string(ability_name(i)));
    }
    return json_pack("{so so}", "can", can, "cannot", cannot);
}

/* Stoker 0.1.0 stored refusals only for a script, and none for a fork. A status that a power cut
 * has emptied has none either. */
static void migrate(RunStatus *status)
{
    const RunTraits *traits = status_traits(status);
    if (traits->no_fork)
        TEXT_COPY(status->refusals[ABILITY_FORK], traits->no_fork);
    if (traits->has_output)
        TEXT_COPY(status->refusals[ABILITY_FORK],
                  "an earlier Stoker made the run, and did not save the script's state");
    if (traits->has_trials && status->state == RUN_FINISHED)
        TEXT_COPY(status->refusals[ABILITY_RESUME], REFUSAL_OF_FINISHED_SWEEP);
}

void abilities_from_json(RunStatus *status, const json_t *object)
{
    const json_t *stored = json_object_get(object, "cannot");
    const json_t *cannot =
        stored ? stored : json_object_get(json_object_get(object, "script"), "cannot");
    for (int i = 0; i < ABILITIES; i++)
        text_printable(status->refusals[i], sizeof status->refusals[i],
                       json_text_at(cannot, ability_name(i)));
    if (!stored)
        migrate(status);
}

void abilities_check_folder(RunStatus *status, const char *run)
{
    if (!status_traits(status)->has_recipe || state_is_live(status->state))
        return;
    bool has_begun = status->step || path_exists(path_join(run, RUN_JOURNAL).text);
    bool lacks_end =
        status->state == RUN_FINISHED && !path_exists(run_checkpoint_path(run, status->step).text);
    TEXT_COPY(status->refusals[ABILITY_FORK], has_begun ? "" : "the run never began");
    TEXT_COPY(status->refusals[ABILITY_RESUME],
              lacks_end ? "the run has finished, and its last checkpoint is gone; it can be forked"
                        : status->refusals[ABILITY_FORK]);
}
