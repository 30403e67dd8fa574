#include "engine/script/steer/divergence.h"

#include "engine/run/host/nonfinite.h"
#include "engine/script/script.h"

/* Weights that the value has not reached are saved, as a built-in run's are. */
void script_abort(void *worker)
{
    Script *script = worker;
    int64_t sent = script->stopping.sent;
    if (!script->divergence.is_late && !*script_checkpoint_refusal(script))
        script_save(script, false, &(Error){0});
    if (script->stopping.sent == sent)
        script_interrupt(script);
}

/* Each retry halves the rate again, and a rate that was raised by hand goes back first. */
bool script_retry_at_half_rate(void *worker, Error *error)
{
    Script *script = worker;
    RunStatus *status = &script->run->status;
    double failed[MOST_GROUPS];
    for (size_t i = 0; i < MOST_GROUPS; i++)
        failed[i] = i < status->group_count ? status->groups[i].manual : INFINITY;
    if (!script_load_weights(script, FROM_NEWEST, error))
        return false;
    for (size_t i = 0; i < status->group_count; i++)
        status->groups[i].manual = fmin(status->groups[i].manual, failed[i]) / 2;
    script_send_rates(script);
    script_mark(script, TAG_RATE, marks_of(MARK_RATE_CHANGED),
                "lr halved after a non-finite value");
    changes_record(script, true);
    return true;
}

void script_handle_divergence(Script *script)
{
    Divergence *divergence = &script->divergence;
    if (divergence->is_late)
        text_append(divergence->text, sizeof divergence->text, ", which has reached the weights");
    if (divergence->skipped_step != script->recorder.step)
        divergence->skipped_in_a_row = 0;
    const Nonfinite nonfinite = {divergence->text, .has_reached_weights = divergence->is_late,
                                 .is_out_of_reach = !script_can_steer(script),
                                 .can_roll_back = json_array_size(script->manifest.ours) > 0,
                                 .skipped_in_a_row = divergence->skipped_in_a_row};
    NonfiniteOutcome outcome =
        nonfinite_handle(script->run, script->invocation.recipe.train.on_nonfinite, &nonfinite);
    script->barrier.skips |= !nonfinite.has_reached_weights && outcome != NONFINITE_IGNORED;
    if (outcome == NONFINITE_SKIPPED) {
        divergence->skipped_step = script->recorder.step + 1;
        divergence->skipped_in_a_row++;
    }
    divergence->text[0] = '\0';
}
