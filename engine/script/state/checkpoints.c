#include "engine/script/state/checkpoints.h"

#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/script/script.h"

/* Unless checkpoint.every is set, a checkpoint is saved each minute, or so rarely that saving takes
 * well under 1% of the time. A plain loop's first few come sooner, since most crashes come early.
 */
#define USUAL_SECONDS 60.0
#define FIRST_SECONDS 4.0
#define SHARE_OF_TIME 0.005
#define GUESSED_BYTES_PER_SECOND 1e8
/* An automatic checkpoint must leave room for two of the script's own checkpoints, and this much
 * more. */
#define SPARE_BYTES 1e8
/* A checkpoint is saved before a manual rise to this many times the rate of the newest
 * checkpoint. */
#define RISKY_RISE 2.0

/* A disk that is slower than this has hung, and is not merely slow. */
#define SLOWEST_BYTES_PER_SECOND 1e6
#define LEAST_DISK_SECONDS (30 * 60.0)
#define SLOWEST_SAVE 10 /* a save may take this many times as long as the latest one */

#define STAGING ".tmp"
/* This file in the staging folder says that the loop's folder is not complete. */
#define UNFINISHED_MARK "unfinished"

static double full_bytes(const Training *training)
{
    return training->bytes * (*training->framework ? 2 : 1);
}

double script_disk_seconds(const Script *script)
{
    return LEAST_DISK_SECONDS + fmax(full_bytes(&script->training) / SLOWEST_BYTES_PER_SECOND,
                                     SLOWEST_SAVE * script->autosave.seconds);
}

static Path staging_folder(const char *run, int64_t step)
{
    return path_format("%s" STAGING, run_checkpoint_folder(run, step).text);
}

bool run_has_loop_state(const char *run, int64_t step)
{
    return path_is_folder(run_checkpoint_folder(run, step).text) &&
           path_exists(run_checkpoint_path(run, step).text) &&
           !path_exists(path_join(staging_folder(run, step).text, UNFINISHED_MARK).text);
}

bool script_has_loop_state(const Script *script, int64_t step)
{
    return run_has_loop_state(script->run->path.text, step);
}

/* The manifest knows even if a file of the state has been lost. */
bool script_is_plain_checkpoint(const Script *script, int64_t step)
{
    Path folder = run_checkpoint_folder(script->run->path.text, step);
    return json_is_true(json_object_get(manifest_find(script->manifest.ours, step), "plain")) ||
           path_exists(path_join(folder.text, "state-0.safetensors").text);
}

void script_discard_unfinished(const Script *script)
{
    Path checkpoints = path_join(script->run->path.text, RUN_CHECKPOINTS);
    Listing names = script_is_busy(script) ? (Listing){0} : folder_list(checkpoints.text);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = listing_name(&names, i);
        if (!text_starts_with(name, "step-") || !text_ends_with(name, STAGING))
            continue;
        Path staging = path_join(checkpoints.text, name);
        Path folder =
            path_format("%.*s", (int)(strlen(staging.text) - strlen(STAGING)), staging.text);
        if (!path_exists(path_join(staging.text, UNFINISHED_MARK).text) ||
            file_remove(folder.text, &(Error){0}))
            file_remove(staging.text, &(Error){0});
    }
    listing_free(&names);
}

/* A loop's state is whole only between updates, and saving it takes all ranks. A plain loop's agent
 * may still have it from the last update. */
static bool may_have_state(const Script *script)
{
    const Training *training = &script->training;
    bool is_between_updates = script->barrier.open && !script->barrier.mid_update;
    return !*training->no_resume &&
           (is_between_updates || (!*training->framework && training->ranks == 1));
}

static bool are_all_resumable(const json_t *results)
{
    bool are_all = true;
    for (size_t rank = 0; rank < json_array_size(results); rank++)
        are_all &= json_is_true(json_object_get(json_array_get(results, rank), "resumable"));
    return are_all;
}

static bool place_shards(const char *staging, const char *shards, Error *error)
{
    Path staged = path_join(staging, path_name(shards).text);
    return !path_exists(staged.text) ||
           (file_remove(shards, error) && file_rename(staged.text, shards, error));
}

/* A framework writes straight into its folder, because it may record that path in its state. */
static bool write_checkpoint(Script *script, int64_t step, Error *error)
{
    script_publish(script);
    host_flush(&script->run->host, FILE_DURABLE, &(Error){0});
    script_discard_unfinished(script);
    Path run = path_absolute(script->run->path.text); /* for the agent */
    Path path = run_checkpoint_path(run.text, step), folder = run_checkpoint_folder(run.text, step);
    Path staging = staging_folder(run.text, step),
         staged = path_join(staging.text, path_name(path.text).text),
         mark = path_join(staging.text, UNFINISHED_MARK);
    bool had_folder = script_has_loop_state(script, step);
    bool with_folder = !had_folder && may_have_state(script);
    json_t *results = NULL;
    if (had_folder && !*script->training.framework) /* its state refers to its file of weights */
        return true;
    bool ok =
        (had_folder || file_remove(folder.text, error)) && folder_make(staging.text, error) &&
        (!with_folder || file_replace(mark.text, "", 0, FILE_DURABLE, error)) &&
        script_request(
            script,
            (AgentRequest){"save",
                           json_pack("{so so*}", "path", json_from_text(staged.text), "folder",
                                     with_folder ? json_from_text(folder.text) : NULL),
                           script_disk_seconds(script), .must_finish = true},
            &results, error) &&
        (!with_folder || are_all_resumable(results) || file_remove(folder.text, error)) &&
        place_shards(staging.text, run_checkpoint_shards(run.text, step).text, error) &&
        file_rename(staged.text, path.text, error) && file_remove(staging.text, error);
    json_decref(results);
    if (!ok)
        script_discard_unfinished(script);
    return ok && folder_sync(path_folder(path.text).text, error);
}

/* Returns the checkpoint's entry in the manifest, or NULL after a warning. */
static json_t *save(Script *script, Error *error)
{
    RunStatus *status = &script->run->status;
    int64_t step = script->recorder.step;
    TEXT_COPY(status->phase, "saving");
    bool ok = write_checkpoint(script, step, error);
    status->phase[0] = '\0';
    json_t *entry = ok ? manifest_add(script, script->manifest.ours, step) : NULL;
    if (entry)
        return entry;
    if (ok)
        error_set(error, ERROR_FAILED, "out of memory");
    error_add_context(error, "no checkpoint was saved");
    script_warn(script, "save-failed", "%s", error->message);
    return NULL;
}

static void note_saved(Script *script, const char *reason, bool is_kept)
{
    script->run->status.saved_step = script->recorder.step;
    script->run->status.saved_time = machine_time();
    script_mark(script, TAG_CHECKPOINT, is_kept ? marks_of(MARK_KEPT) : json_object(),
                "checkpoint%s", reason);
    script_prune(script);
    manifest_write(script);
}

static void keep_by_hand(Script *script)
{
    json_t *kept = script->invocation.kept;
    const json_t *last = json_array_get(kept, json_array_size(kept) - 1);
    if (last && json_integer_value(last) == script->recorder.step)
        return;
    json_array_append_new(kept, json_integer(script->recorder.step));
    invocation_write(&script->invocation, script->run->path.text, &(Error){0});
}

bool script_save(Script *script, bool by_hand, Error *outcome)
{
    int64_t step = script->recorder.step;
    double began = machine_clock();
    bool ok = save(script, outcome);
    script->autosave =
        (Autosave){machine_clock(), ok ? machine_clock() - began : script->autosave.seconds,
                   .tried_step = step, .gap = 2 * fmax(script->autosave.gap, FIRST_SECONDS),
                   .may_be_half_loaded = script->autosave.may_be_half_loaded};
    if (!ok)
        return false;
    if (by_hand)
        keep_by_hand(script);
    note_saved(script, by_hand ? " (kept)" : "", by_hand);
    error_set(outcome, ERROR_NONE, "saved %s", run_checkpoint_path(".", step).text);
    return true;
}

void script_save_fallback(Script *script)
{
    int64_t step = script->recorder.step;
    if (step && !script->divergence.goes_on && !*script->divergence.text &&
        !script_has_loop_state(script, step) && save(script, &(Error){0}))
        manifest_write(script);
}

/* Whether a checkpoint that the user did not ask for leaves the script room for its own files. */
static bool has_room(Script *script, double bytes)
{
    Autosave *autosave = &script->autosave;
    double room = folder_room(script->run->path.text);
    if (room > bytes + 2 * script->training.bytes + SPARE_BYTES)
        return true;
    if (!autosave->warned_of_room)
        script_warn(script, "disk-low",
                    "no automatic checkpoint: the disk has %s free, and each takes %s",
                    number_bytes(room).text, number_bytes(bytes).text);
    autosave->warned_of_room = true;
    return false;
}

/* Updates the entry of a step that already has a checkpoint. The entry keeps the first score that
 * it gets. A later score may belong to other weights, such as the best ones, which the script has
 * loaded again after training. */
static void update_entry(Script *script, json_t *entry, bool is_scored, bool is_last)
{
    if (is_scored && !json_object_get(entry, "score"))
        entry = manifest_add(script, script->manifest.ours, script->recorder.step);
    if (is_last)
        json_object_del(entry, "for_best");
    script_prune(script);
    manifest_write(script);
}

bool script_consider_offer(Script *script)
{
    Score *score = &script->recorder.score;
    script_catch_up(script);
    if (script->offer == OFFER_REPLACED) {
        score->step = 0;
        return false;
    }
    int64_t step = script->recorder.step;
    bool is_last = script->offer == OFFER_LAST, is_scored = step && score->step == step;
    json_t *entry = manifest_find(script->manifest.ours, step);
    if (entry)
        update_entry(script, entry, is_scored, is_last);
    bool is_best = is_scored && score_is_better(&script->run->status, score->value,
                                                json_number_at(manifest_best(script), "score"));
    if (entry || !step || !(is_last || is_best) || script->autosave.may_be_half_loaded ||
        *script->training.no_checkpoint || !has_room(script, script->training.bytes))
        return is_scored;
    json_t *saved = save(script, &(Error){0});
    if (!saved)
        return is_scored;
    json_object_set_new(saved, "for_best", json_boolean(!is_last));
    note_saved(script, is_last ? " (last weights)" : " (best)", false);
    return is_scored;
}

int64_t script_next_checkpoint(const Script *script)
{
    int64_t every = script->invocation.recipe.checkpoint.every;
    if (!every || *script->training.no_checkpoint)
        return INT64_MAX;
    return (script->autosave.tried_step / every + 1) * every;
}

bool script_wants_checkpoint(Script *script)
{
    Autosave *autosave = &script->autosave;
    if (*script_checkpoint_refusal(script) || script->recorder.is_muted ||
        script->run->ending != RUN_RUNNING)
        return false;
    if (autosave->are_lost)
        return true;
    if (script->recorder.step == autosave->tried_step)
        return false;
    if (script->invocation.recipe.checkpoint.every)
        return script->recorder.step >= script_next_checkpoint(script);
    double bytes = full_bytes(&script->training);
    double seconds = autosave->seconds > 0 ? autosave->seconds : bytes / GUESSED_BYTES_PER_SECOND;
    double gap = *script->training.framework ? USUAL_SECONDS
                                             : CLAMP(autosave->gap, FIRST_SECONDS, USUAL_SECONDS);
    if (script->divergence.goes_on ||
        machine_clock() - autosave->tried_at < fmax(gap, seconds / SHARE_OF_TIME))
        return false;
    if (has_room(script, bytes))
        return true;
    autosave->tried_at = machine_clock();
    return false;
}

void script_save_before_rise(Script *script, const Rates *raised)
{
    const json_t *entries = script->manifest.ours;
    const json_t *newest = json_array_get(entries, json_array_size(entries) - 1);
    bool is_risky = false;
    for (size_t i = 0; i < raised->count; i++) {
        double saved = json_number_at(json_object_get(newest, "factors"), raised->groups[i].name);
        is_risky |= raised->groups[i].manual > script->run->status.groups[i].manual &&
                    raised->groups[i].manual >= RISKY_RISE * (isnan(saved) ? 1 : saved);
    }
    int64_t step = script->recorder.step;
    if (is_risky && step > script->training.first_step && !manifest_find(entries, step) &&
        !*script_checkpoint_refusal(script) && has_room(script, full_bytes(&script->training)))
        script_save(script, false, &(Error){0});
}
