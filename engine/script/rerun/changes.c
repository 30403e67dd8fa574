#include "engine/script/rerun/changes.h"

#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/script/script.h"

static size_t made_count(const Manifest *manifest)
{
    return (size_t)CLAMP(manifest->changes_made, 0, (int64_t)json_array_size(manifest->changes));
}

void changes_record(Script *script, bool is_by_user)
{
    Manifest *manifest = &script->manifest;
    json_t *change =
        json_pack("{sI sb}", "step", (json_int_t)script->recorder.step, "again", !is_by_user);
    manifest_put_rates(script, change);
    while (is_by_user && json_array_size(manifest->changes) > made_count(manifest))
        json_array_remove(manifest->changes, made_count(manifest));
    json_array_insert_new(manifest->changes, made_count(manifest), change);
    manifest->changes_made++;
    manifest_write(script);
    if (is_by_user)
        proof_end_after_next(script);
}

void changes_record_python(Script *script, const char *code, bool has_changed)
{
    Manifest *manifest = &script->manifest;
    Path masked = path_format("%s", code);
    secrets_mask_line(masked.text, sizeof masked.text);
    json_t *change = json_pack("{sI so sb}", "step", (json_int_t)script->recorder.step, "python",
                               json_from_text(masked.text), "has_changed", has_changed);
    manifest_put_rates(script, change);
    json_array_insert_new(manifest->changes, made_count(manifest), change);
    manifest->changes_made++;
    manifest_write(script);
}

/* Returns whether any factor has changed. With no `stored`, the rates are the script's own. */
static bool take_rates(Script *script, const json_t *stored)
{
    RunStatus *status = &script->run->status;
    const json_t *factors = json_object_get(stored, "factors");
    double first = json_to_number(json_object_iter_value(json_object_iter((json_t *)factors)));
    bool has_changed = false;
    for (GroupRate *group = status->groups; group < status->groups + status->group_count; group++) {
        double factor = json_number_at(factors, group->name);
        factor = factor > 0 ? factor : first > 0 ? first : 1;
        has_changed |= factor != group->manual;
        group->manual = factor;
    }
    Recorder *recorder = &script->recorder;
    recorder->cooldown_start = recorder_count_at(stored, "cooldown_start");
    recorder->finish_at = recorder_count_at(stored, "finish_at");
    if (recorder->finish_at <= MAX(recorder->cooldown_start, recorder->step))
        recorder->cooldown_start = recorder->finish_at = 0;
    return has_changed;
}

void changes_go_back(Script *script, int64_t step, bool repeats)
{
    Manifest *manifest = &script->manifest;
    const json_t *entry = manifest_find(manifest->ours, step);
    take_rates(script, entry ? entry : manifest_find(manifest->scripts, step));
    script->steering.rate_history.count = 0;
    size_t made = 0;
    /* A change at the checkpoint's own step may have come after it. */
    for (size_t i = json_array_size(manifest->changes); i-- > 0;) {
        const json_t *change = json_array_get(manifest->changes, i);
        int64_t at = recorder_count_at(change, "step");
        bool is_again = json_is_true(json_object_get(change, "again"));
        bool is_before = at < step || (entry && i < (size_t)recorder_count_at(entry, "changes"));
        if (is_before)
            made++;
        else if (is_again ? at > step || !step : !repeats)
            json_array_remove(manifest->changes, i);
    }
    manifest->changes_made = (int64_t)made;
    manifest_write(script);
}

int64_t changes_next_step(const Script *script)
{
    const Manifest *manifest = &script->manifest;
    const json_t *next = json_array_get(manifest->changes, made_count(manifest));
    return next ? recorder_count_at(next, "step") : INT64_MAX;
}

void changes_repeat(Script *script)
{
    Manifest *manifest = &script->manifest;
    while (changes_next_step(script) <= script->recorder.step) {
        const json_t *change = json_array_get(manifest->changes, made_count(manifest));
        bool has_changed = take_rates(script, change);
        if (json_is_true(json_object_get(change, "has_changed")))
            script_warn(script, "python-not-repeated",
                        "`py %s` changed the script here before, and is not run again",
                        text_excerpt(json_text_at(change, "python")).text);
        manifest->changes_made = (int64_t)made_count(manifest) + 1;
        script_send_rates(script);
        if (has_changed)
            script_mark(script, TAG_RATE, marks_of(MARK_RATE_CHANGED),
                        "lr %s, as it was set before",
                        number_rate(script->run->status.groups->lr).text);
        manifest_write(script);
    }
}
