#include "engine/script/rerun/origin.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "engine/base/tree.h"
#include "engine/run/directory.h"
#include "engine/script/script.h"

/* A checkpoint's files never change, and the rest of these are small. */
static bool copy_tree(const char *from, const char *to, bool only_files, Error *error)
{
    Dictionary leaves = {0};
    bool ok = tree_leaves(from, &leaves, error);
    for (size_t i = 0; ok && i < leaves.count; i++)
        if (!only_files || !strchr(leaves.words[i] + 1, '/'))
            ok = tree_copy(path_format("%s%s", from, leaves.words[i]).text,
                           path_format("%s%s", to, leaves.words[i]).text, error);
    dictionary_free(&leaves);
    return ok;
}

static bool choose_step(Script *script, const char *origin, int64_t *step, Error *error)
{
    int64_t from = script->request->from;
    if (from == FROM_BEST && !(from = script->run->status.best_step))
        return error_input(error, "%s has no best checkpoint", origin);
    Path checkpoint;
    *step = from ? script_find_resumable(script, origin, from, &checkpoint) : 0;
    if (from <= 0 || *step == from)
        return true;
    Label has = *step ? text_label("; step %" PRId64 " has one", *step) : (Label){""};
    if (path_exists(run_checkpoint_path(origin, from).text))
        return error_input(
            error, "%s has only the weights of step %" PRId64 ", and not the script's state%s",
            origin, from, has.text);
    return error_input(error, "%s has no checkpoint of step %" PRId64 "%s", origin, from, has.text);
}

static bool copy_checkpoint(const char *origin, const char *run, int64_t step, Error *error)
{
    return copy_tree(run_checkpoint_folder(origin, step).text,
                     run_checkpoint_folder(run, step).text, false, error) &&
           copy_tree(run_checkpoint_path(origin, step).text, run_checkpoint_path(run, step).text,
                     false, error) &&
           copy_tree(run_checkpoint_shards(origin, step).text,
                     run_checkpoint_shards(run, step).text, false, error) &&
           event_reader_copy(origin, run, step, error);
}

bool origin_inherit(Script *script, const RunStatus *origin, Error *error)
{
    const char *from = script->request->origin, *run = script->run->path.text;
    Purpose purpose = script->request->purpose;
    RunStatus *status = &script->run->status;
    Manifest *manifest = &script->manifest;
    int64_t step = 0;
    manifest_read(script, from, false);
    status->best_step = origin->best_step;
    mkdir(path_join(run, RUN_RESUME).text, 0700);
    if ((purpose == PURPOSE_FORK && !choose_step(script, from, &step, error)) ||
        !run_record_origin(run, from, error) ||
        !copy_tree(path_join(from, RUN_RESUME).text, path_join(run, RUN_RESUME).text, true,
                   error) ||
        !copy_tree(path_join(from, RUN_FILES).text, path_join(run, RUN_FILES).text, false, error) ||
        (step && !copy_checkpoint(from, run, step, error)))
        return false;
    manifest_remove(manifest->ours, 0, step - 1);
    manifest_remove(manifest->ours, step + 1, INT64_MAX);
    json_array_clear(script->invocation.kept);
    status->best_step = 0;
    status->steps = origin->steps;
    status->epochs = origin->epochs;
    manifest->stops_at =
        purpose == PURPOSE_REPLAY && origin->state != RUN_FINISHED ? origin->step : 0;
    if (!rerun_plan(script, purpose, step, error))
        return false;
    script->rerun.last_alive = state_is_live(origin->state) ? INFINITY : origin->updated;
    proof_start(script, from);
    script->rerun.last_event = step;
    /* A fork does not repeat the changes that were made to its origin's rate. */
    size_t i;
    const json_t *change;
    json_array_foreach (manifest->changes, i, change) {
        int64_t at = recorder_count_at(change, "step");
        if (purpose == PURPOSE_FORK && at >= step)
            script->proof.last_step = MIN(script->proof.last_step, at + 1);
    }
    return true;
}
