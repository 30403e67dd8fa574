#include "engine/script/state/rollback.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/script/script.h"

/* Returns the newest checkpoint to roll back to. After a non-finite value, the weights that gave it
 * may be at fault, so an earlier checkpoint is preferred. `list` is not empty. */
static int64_t newest_sound(const Script *script, const CheckpointList *list)
{
    const Divergence *divergence = &script->divergence;
    bool has_diverged =
        divergence->goes_on || *divergence->text || status_has_diverged(&script->run->status);
    for (size_t i = list->count; has_diverged && i-- > 0;)
        if (list->steps[i] < divergence->step - 1 && list->steps[i] >= script->training.first_step)
            return list->steps[i];
    return list->steps[list->count - 1];
}

static bool find_best(const Script *script, int64_t *from, Error *error)
{
    const json_t *best = manifest_best(script);
    *from = recorder_count_at(best, "step");
    if (!*script->recorder.score.tag)
        return error_input(error, "there is no best checkpoint: the script has printed or logged "
                                  "no validation metric yet");
    if (best && script->training.count > 1 && *from <= script->training.first_step)
        return error_input(error,
                           "the best checkpoint, of step %" PRId64
                           ", is of a model that the script trained earlier",
                           *from);
    return best || error_input(error, "no checkpoint has been saved at a validation yet");
}

static bool find_checkpoint(const Script *script, int64_t *from, Error *error)
{
    if (*from == FROM_BEST && !find_best(script, from, error))
        return false;
    CheckpointList list = run_checkpoints(script->run->path.text);
    char steps[256] = "";
    bool found = false, is_newest = *from == FROM_NEWEST;
    *from = is_newest && list.count ? newest_sound(script, &list) : *from;
    for (size_t i = 0; i < list.count; i++) {
        found |= list.steps[i] == *from;
        text_append(steps, sizeof steps, "%s%" PRId64, i ? ", " : "", list.steps[i]);
    }
    free(list.steps);
    /* A checkpoint from one of the script's earlier trainings is of another model, such as another
     * fold's. */
    if (!list.count ||
        (is_newest && *from <= script->training.first_step && script->training.count > 1))
        return error_input(error, "there is no checkpoint yet");
    return found || error_input(error, "the script has no such checkpoint; it has %s", steps);
}

/* Puts the scores back as the entry has them. With no entry, they start afresh. */
static void restore_scores(Script *script, const json_t *entry)
{
    Score *score = &script->recorder.score, then = *score;
    score_from_json(&then, json_object_get(entry, "best"));
    if (!*score->tag || text_equal(then.tag, score->tag))
        *score = then;
    else
        score->best_step = score->step = 0;
    metrics_from_json(&script->run->status.metrics, entry);
}

static void forget_kept_after(Script *script, int64_t step)
{
    json_t *kept = script->invocation.kept;
    for (size_t i = json_array_size(kept); i-- > 0;)
        if (json_integer_value(json_array_get(kept, i)) > step)
            json_array_remove(kept, i);
    invocation_write(&script->invocation, script->run->path.text, &(Error){0});
}

bool script_abandon_after(Script *script, int64_t step, Error *error)
{
    Manifest *manifest = &script->manifest;
    RunStatus *status = &script->run->status;
    const json_t *entry = manifest_find(manifest->ours, step);
    restore_scores(script, entry ? entry : manifest_find(manifest->scripts, step));
    manifest_remove(manifest->ours, step + 1, INT64_MAX);
    manifest_remove(manifest->scripts, step + 1, INT64_MAX);
    manifest_write(script);
    forget_kept_after(script, step);
    bool ok = run_set_checkpoints_aside(script->run->path.text, step, "abandoned", error);
    CheckpointList left = run_checkpoints(script->run->path.text);
    status->saved_step = left.count ? left.steps[left.count - 1] : 0;
    status->saved_time =
        file_time(run_checkpoint_path(script->run->path.text, status->saved_step).text);
    free(left.steps);
    return ok;
}

/* A rate that was set by hand after the checkpoint may be what made the rollback necessary. Returns
 * the first group whose rate has changed, or NULL. */
static const GroupRate *restore_rates(Script *script, const json_t *entry)
{
    RunStatus *status = &script->run->status;
    const GroupRate *changed = NULL;
    for (size_t i = status->group_count; i-- > 0;) {
        double factor = json_number_at(json_object_get(entry, "factors"), status->groups[i].name);
        if (!(factor > 0) || factor == status->groups[i].manual)
            continue;
        status->groups[i].manual = factor;
        changed = &status->groups[i];
    }
    script->steering.rate_history.count = 0;
    script_send_rates(script);
    return changed;
}

/* `lost_best` gets whether the framework has since deleted its best weights of that step. */
static bool load(Script *script, int64_t step, bool *lost_best, Error *error)
{
    Path path = run_checkpoint_path(path_absolute(script->run->path.text).text, step);
    const AgentRequest request = {"load", json_pack("{so}", "path", json_from_text(path.text)),
                                  script_disk_seconds(script), .must_finish = true};
    int64_t sent = script->stopping.sent;
    json_t *results = NULL;
    TEXT_COPY(script->run->status.phase, "loading");
    bool ok = script_request(script, request, &results, error);
    script->run->status.phase[0] = '\0';
    script->autosave.may_be_half_loaded =
        !ok && (script_is_busy(script) || script->stopping.sent != sent);
    *lost_best = false;
    for (size_t rank = 0; rank < json_array_size(results); rank++)
        *lost_best |= json_is_true(json_object_get(json_array_get(results, rank), "lost_best"));
    json_decref(results);
    return ok || error_within(error, "cannot roll back to %s", path_name(path.text).text);
}

bool script_load_weights(Script *script, int64_t from, Error *outcome)
{
    if (!find_checkpoint(script, &from, outcome))
        return false;
    bool lost_best;
    if (!load(script, from, &lost_best, outcome))
        return false;
    proof_close(script);
    script->barrier.skips |= script->barrier.mid_update;
    live_run_forget_trouble(script->run);
    script->divergence.goes_on = false;
    diagnosis_restart_alarms(&script->diagnosis);
    script->loss_watch = (LossWatch){.calm_step = script->recorder.step};
    if (!script_abandon_after(script, from, outcome))
        script_warn(script, "checkpoints-not-moved", "%s", outcome->message);
    if (script->training.keeps_best && lost_best)
        script->recorder.score.best_step = 0;
    const GroupRate *changed = restore_rates(script, manifest_find(script->manifest.ours, from));
    error_set(outcome, ERROR_NONE,
              "the weights and the optimizer are back at step %" PRId64
              "%s%s; the data and the script's counters go on",
              from, changed ? ", and the rate is back at " : "",
              changed ? number_rate(changed->lr).text : "");
    script_tell(script, TAG_ROLLBACK, "%s", outcome->message);
    changes_record(script, true);
    return true;
}

/* Starts the script again from `step`. If it cannot go on from there, as when the checkpoint is
 * damaged, it is started once more from where it was. */
static bool restart_from(Script *script, int64_t step, Error *error)
{
    int64_t left = script->recorder.step;
    script_save_fallback(script);
    proof_close(script);
    live_run_forget_trouble(script->run);
    if (rerun_restart_and_wait(script, PURPOSE_ROLLBACK, step, error))
        return true;
    if (left != step && script->run->ending == RUN_RUNNING && script_has_loop_state(script, left) &&
        rerun_restart_and_wait(script, PURPOSE_RETURN, left, &(Error){0}))
        text_append(error->message, sizeof error->message, "; the run is still at step %" PRId64,
                    left);
    return error_within(error, "cannot roll back to step %" PRId64, step);
}

bool script_roll_back(Script *script, int64_t from, Error *outcome)
{
    const RunStatus *status = &script->run->status;
    int64_t step = from;
    Path checkpoint;
    if (*script_restart_refusal(script))
        return script_load_weights(script, from, outcome);
    if (from && !find_checkpoint(script, &step, outcome))
        return false;
    int64_t whole =
        step ? script_find_resumable(script, script->run->path.text, step, &checkpoint) : 0;
    if (whole != step && !(from == FROM_NEWEST && whole > script->training.first_step))
        return script_load_weights(script, step, outcome);
    double factor = status->groups->manual;
    if (!restart_from(script, whole, outcome))
        return false;
    bool has_other_rate = status->groups->manual != factor;
    error_set(outcome, ERROR_NONE, "rolled back to step %" PRId64 "%s%s", whole,
              has_other_rate ? ", and the rate is back at " : "",
              has_other_rate ? number_rate(status->groups->lr).text : "");
    script_tell(script, TAG_ROLLBACK, "%s", outcome->message);
    return true;
}

int64_t script_find_resumable(const Script *script, const char *folder, int64_t latest,
                              Path *checkpoint)
{
    Path run = path_absolute(folder);
    latest = latest == FROM_NEWEST ? INT64_MAX : latest;
    CheckpointList list = run_checkpoints(run.text);
    int64_t step = 0;
    *checkpoint = (Path){""};
    for (size_t i = 0; i < list.count; i++) {
        if (list.steps[i] <= latest && run_has_loop_state(run.text, list.steps[i])) {
            step = list.steps[i];
            *checkpoint = run_checkpoint_folder(run.text, step);
        }
    }
    free(list.steps);
    /* A checkpoint that the script saved itself may have been rotated away, or overwritten by
     * another run. */
    size_t i;
    const json_t *own;
    json_array_foreach (script->manifest.scripts, i, own) {
        const char *path = json_text_at(own, "path");
        if (recorder_count_at(own, "step") > step && recorder_count_at(own, "step") <= latest &&
            fabs(file_time(path) - json_number_at(own, "written")) < 1e-3) {
            step = recorder_count_at(own, "step");
            *checkpoint = path_format("%s", path);
        }
    }
    return step;
}
