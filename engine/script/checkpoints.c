/* A script's checkpoints. The agent writes step-N.safetensors and, under Trainer or Lightning, has
 * the framework write its own into the folder step-N. The host says when, and tidies. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/script/script.h"

/* Unless checkpoint.every says when: after a minute, or so long that saving takes 1% of the time.
 */
#define LEAST_SECONDS 60.0
#define SHARE_OF_TIME 0.01
#define GUESSED_BYTES_PER_SECOND 1e8
/* An automatic checkpoint leaves room for two of the script's own, and this much more. */
#define SPARE_BYTES 1e8

static Path folder_of(const char *run, int64_t step)
{
    return path_join(run, text_label(RUN_CHECKPOINTS "/step-%" PRId64, step).text);
}

static bool is_kept(const Script *script, int64_t step)
{
    size_t i;
    const json_t *kept;
    json_array_foreach (script->invocation.kept, i, kept)
        if (json_integer_value(kept) == step)
            return true;
    return false;
}

static void prune(const Script *script)
{
    const char *run = script->run.path.text;
    CheckpointList list = run_checkpoints(run);
    int64_t keep = script->invocation.recipe.checkpoint.keep;
    for (size_t i = list.count; i-- > 0;) {
        if (is_kept(script, list.steps[i]) || keep-- > 0)
            continue;
        file_remove(run_checkpoint_path(run, list.steps[i]).text, &(Error){0});
        file_remove(folder_of(run, list.steps[i]).text, &(Error){0});
    }
    free(list.steps);
}

static bool write_checkpoint(Script *script, int64_t step, Error *error)
{
    script_publish(script);
    host_flush(&script->run.host, FILE_DURABLE, &(Error){0});
    Path run = path_absolute(script->run.path.text); /* for the agent */
    Path path = run_checkpoint_path(run.text, step), folder = folder_of(run.text, step);
    /* A framework's own state is whole only between updates. */
    bool with_folder = *script->training.framework.text && !script->meeting.mid_update;
    bool had_folder = path_exists(folder.text) && path_exists(path.text);
    json_t *request = json_pack("{ss so}", "do", "save", "path", json_from_text(path.text));
    if (with_folder && !had_folder)
        json_object_set_new(request, "folder", json_from_text(folder.text));
    bool ok = (had_folder || file_remove(folder.text, error)) &&
              folder_make(path_folder(path.text).text, error) &&
              script_request(script, json_incref(request), error);
    if (!ok && !had_folder)
        file_remove(folder.text, &(Error){0});
    json_decref(request);
    return ok && folder_sync(path_folder(path.text).text, error);
}

bool script_save(Script *script, bool by_hand, Error *outcome)
{
    RunStatus *status = &script->run.status;
    int64_t step = script->recorder.step;
    double began = machine_clock();
    TEXT_COPY(status->phase, "saving");
    bool ok = write_checkpoint(script, step, outcome);
    status->phase[0] = '\0';
    script->autosave = (Autosave){machine_clock(), machine_clock() - began, .tried_step = step};
    if (!ok) {
        error_add_context(outcome, "no checkpoint was saved");
        script_tell(script, TAG_WARNING, "%s", outcome->message);
        return false;
    }
    status->saved_step = step;
    status->saved_time = machine_time();
    if (by_hand && !is_kept(script, step)) {
        json_array_append_new(script->invocation.kept, json_integer(step));
        invocation_write(&script->invocation, script->run.path.text, outcome);
    }
    script_tell(script, TAG_CHECKPOINT, "checkpoint%s", by_hand ? " (kept)" : "");
    /* After a divergence the older ones are what the user needs. */
    if (!script->divergence.goes_on)
        prune(script);
    error_set(outcome, ERROR_NONE, "saved %s", run_checkpoint_path(".", step).text);
    return true;
}

static bool find_checkpoint(const Script *script, int64_t *from, Error *error)
{
    CheckpointList list = run_checkpoints(script->run.path.text);
    char steps[256] = "";
    bool found = *from == FROM_NEWEST && list.count;
    *from = found ? list.steps[list.count - 1] : *from;
    for (size_t i = 0; i < list.count; i++) {
        found |= list.steps[i] == *from;
        text_append(steps, sizeof steps, "%s%" PRId64, i ? ", " : "", list.steps[i]);
    }
    free(list.steps);
    if (!list.count)
        return error_input(error, "there is no checkpoint yet");
    return found || error_input(error, "the script has no such checkpoint; it has %s", steps);
}

bool script_roll_back(Script *script, int64_t from, Error *outcome)
{
    if (!find_checkpoint(script, &from, outcome))
        return false;
    Path path = run_checkpoint_path(path_absolute(script->run.path.text).text, from);
    if (!script_request(
            script, json_pack("{ss so}", "do", "load", "path", json_from_text(path.text)), outcome))
        return error_within(outcome, "cannot roll back to %s", path_name(path.text).text);
    script->meeting.skips |= script->meeting.mid_update;
    script->run.status.trouble[0] = '\0';
    error_set(outcome, ERROR_NONE,
              "the weights and the optimizer are back at step %" PRId64
              "; the data and the script's counters go on",
              from);
    script_tell(script, TAG_ROLLBACK, "%s", outcome->message);
    return true;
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
    if (*script_refusal(script, COMMAND_CHECKPOINT))
        return false;
    if (autosave->are_lost)
        return true;
    if (script->recorder.step == autosave->tried_step)
        return false;
    if (script->invocation.recipe.checkpoint.every)
        return script->recorder.step >= script_next_checkpoint(script);
    double bytes = script->training.bytes * (*script->training.framework.text ? 2 : 1);
    double seconds = autosave->seconds > 0 ? autosave->seconds : bytes / GUESSED_BYTES_PER_SECOND;
    if (script->divergence.goes_on ||
        machine_clock() - autosave->tried_at < fmax(LEAST_SECONDS, seconds / SHARE_OF_TIME))
        return false;
    double room = folder_room(script->run.path.text);
    if (room > bytes + 2 * script->training.bytes + SPARE_BYTES)
        return true;
    if (!autosave->warned_of_room)
        script_tell(script, TAG_WARNING,
                    "no automatic checkpoint: the disk has %s free, and each takes %s",
                    number_bytes(room).text, number_bytes(bytes).text);
    autosave->warned_of_room = true;
    autosave->tried_at = machine_clock();
    return false;
}

int64_t script_find_resumable(const char *run, Path *folder)
{
    CheckpointList list = run_checkpoints(run);
    int64_t step = 0;
    *folder = (Path){""};
    for (size_t i = 0; i < list.count; i++) {
        if (path_is_folder(folder_of(run, list.steps[i]).text)) {
            step = list.steps[i];
            *folder = folder_of(run, step);
        }
    }
    free(list.steps);
    return step;
}
