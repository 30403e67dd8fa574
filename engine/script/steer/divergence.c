#include "engine/script/steer/divergence.h"

#include <inttypes.h>

#include "engine/run/host/nonfinite.h"
#include "engine/script/script.h"

void script_hear_origin(Script *script, const json_t *record)
{
    Divergence *divergence = &script->divergence;
    Finding origin;
    if (!finding_from_agent(&origin, record) || origin.step == divergence->origin_step)
        return;
    divergence->origin_step = origin.step;
    divergence->origin =
        text_label("%s%s%s", origin.summary, origin.line ? ", at " : "", watch_place(record).text);
    Path summary = path_format("It was first in %s.", origin.summary);
    TEXT_COPY(origin.summary, summary.text);
    json_t *marks = finding_to_json(&origin);
    notes_add(&script->run->notes, &script->run->records, script->recorder.step, TAG_FINDING,
              path_format("a non-finite value, first in %s", divergence->origin.text).text, marks);
    json_decref(marks);
}

void script_hear_nonfinite(Script *script, const char *what, const char *layer)
{
    Divergence *divergence = &script->divergence;
    divergence->is_late = false;
    divergence->step = script->recorder.step + 1;
    script_watch_loss(script, NAN, divergence->step);
    Label place =
        divergence->origin_step == divergence->step ? divergence->origin : text_excerpt(layer);
    text_format(divergence->text, sizeof divergence->text,
                "non-finite %s in update %" PRId64 "%s%s", text_excerpt(what).text,
                divergence->step, *place.text ? ", first in " : "", place.text);
}

void script_check_finite(Script *script, const json_t *update)
{
    Divergence *divergence = &script->divergence;
    const char *guard = json_text_at(update, "guard");
    int64_t step = recorder_count_at(update, "step");
    double loss, norm;
    bool bad_loss =
        json_to_python_number(json_object_get(update, "loss"), &loss) && !isfinite(loss);
    bool bad_norm =
        json_to_python_number(json_object_get(update, "norm"), &norm) && !isfinite(norm);
    bool is_news = (bad_loss || bad_norm) && !divergence->goes_on;
    divergence->goes_on = bad_loss || bad_norm;
    if (is_news)
        divergence->step = step;
    bool was_held = text_equal(guard, "held");
    bool has_lasted = was_held && divergence->goes_on && step > divergence->step &&
                      (step - divergence->step) % MOST_SKIPS_IN_A_ROW == 0;
    if (!(is_news || has_lasted) || text_equal(guard, "done"))
        return;
    Label text =
        text_label("non-finite %s in update %" PRId64, bad_loss ? "loss" : "gradient", step);
    if ((was_held || text_equal(guard, "late")) && script_can_steer(script)) {
        TEXT_COPY(divergence->text, text.text);
        divergence->is_late = true;
        divergence->was_held = was_held;
        divergence->skipped_in_a_row = step - divergence->step;
    } else {
        script_warn(script, "non-finite", "%s", text.text);
    }
}

static bool has_reached_weights(const Divergence *divergence)
{
    return divergence->is_late && !divergence->was_held;
}

/* Weights that the value has not reached are saved, as a built-in run's are. */
void script_abort(void *worker)
{
    Script *script = worker;
    int64_t sent = script->stopping.sent;
    if (!has_reached_weights(&script->divergence) && !*script_checkpoint_refusal(script))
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
    if (has_reached_weights(divergence))
        text_append(divergence->text, sizeof divergence->text, ", which has reached the weights");
    if (!divergence->is_late && divergence->skipped_step != script->recorder.step)
        divergence->skipped_in_a_row = 0;
    const Nonfinite nonfinite = {divergence->text,
                                 .has_reached_weights = has_reached_weights(divergence),
                                 .is_skipped_already = divergence->is_late && divergence->was_held,
                                 .is_out_of_reach = !script_can_steer(script),
                                 .can_roll_back = json_array_size(script->manifest.ours) > 0,
                                 .skipped_in_a_row = divergence->skipped_in_a_row};
    NonfiniteOutcome outcome =
        nonfinite_handle(script->run, script->invocation.recipe.train.on_nonfinite, &nonfinite);
    script->barrier.skips |= !divergence->is_late && outcome != NONFINITE_IGNORED;
    if (outcome == NONFINITE_SKIPPED) {
        divergence->skipped_step = script->recorder.step + 1;
        divergence->skipped_in_a_row++;
    }
    divergence->text[0] = '\0';
}
