#include "engine/train/state/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/run/control/command.h"
#include "engine/run/directory.h"

void checkpoint_close(Checkpoint *checkpoint)
{
    safetensors_close(&checkpoint->file);
    json_decref(checkpoint->state);
    checkpoint->state = NULL;
    checkpoint->progress = progress_start();
}

static bool open_step(Checkpoint *checkpoint, const char *run, int64_t step, bool verify,
                      Error *error)
{
    Path path = run_checkpoint_path(run, step);
    checkpoint_close(checkpoint);
    if (!safetensors_open(&checkpoint->file, path.text, error) ||
        (verify && !safetensors_verify(&checkpoint->file, error)))
        return false;
    checkpoint->state = json_loads(safetensors_metadata(&checkpoint->file, "state"), 0, NULL);
    checkpoint->progress = progress_from_json(json_object_get(checkpoint->state, "progress"));
    return (json_number_at(checkpoint->state, "format") == RUN_FORMAT &&
            checkpoint->progress.step == step) ||
           error_input(error, "%s is not a checkpoint of step %" PRId64 " in format %d", path.text,
                       step, RUN_FORMAT);
}

static void open_newest(Checkpoint *checkpoint, const char *run, CheckpointList list,
                        Buffer *warnings)
{
    for (size_t i = list.count; i-- > 0;) {
        Error error;
        if (open_step(checkpoint, run, list.steps[i], true, &error))
            return;
        buffer_printf(warnings, "%s; skipping it\n", error.message);
    }
    checkpoint_close(checkpoint);
}

static bool open_listed(Checkpoint *checkpoint, const char *run, CheckpointList list, int64_t step,
                        Error *error)
{
    char steps[256] = "";
    for (size_t i = 0; i < list.count; i++) {
        if (list.steps[i] == step)
            return open_step(checkpoint, run, step, true, error);
        text_append(steps, sizeof steps, "%s%" PRId64, i ? ", " : "", list.steps[i]);
    }
    checkpoint_close(checkpoint);
    return step == 0 || error_input(error, "%s has no checkpoint of step %" PRId64 "; it has %s",
                                    path_name(run).text, step, *steps ? steps : "none");
}

bool checkpoint_open(Checkpoint *checkpoint, const char *run, int64_t from, Buffer *warnings,
                     Error *error)
{
    CheckpointList list = run_checkpoints(run);
    bool ok = true;
    if (from < 0)
        open_newest(checkpoint, run, list, warnings);
    if (from == FROM_BEST) {
        from = checkpoint->progress.best_step;
        ok = (checkpoint_keeps_best(checkpoint) && from > 0) ||
             error_input(error,
                         "%s has no best checkpoint: that takes eval.monitor, and a validation",
                         path_name(run).text);
    }
    ok = ok && (from == FROM_NEWEST || open_listed(checkpoint, run, list, from, error));
    free(list.steps);
    return ok;
}

static bool saved_by_hand(const char *run, int64_t step)
{
    Checkpoint checkpoint = {0};
    bool kept = !open_step(&checkpoint, run, step, false, &(Error){0}) ||
                checkpoint.progress.kept_step == step + 1;
    checkpoint_close(&checkpoint);
    return kept;
}

int64_t checkpoint_before_rise(const char *run, int64_t rise_began)
{
    CheckpointList list = run_checkpoints(run);
    Checkpoint checkpoint = {0};
    int64_t step = 0;
    for (size_t i = list.count; !step && i-- > 0;)
        if (list.steps[i] < rise_began &&
            open_step(&checkpoint, run, list.steps[i], false, &(Error){0}) &&
            checkpoint.progress.rise_began != rise_began)
            step = list.steps[i];
    checkpoint_close(&checkpoint);
    free(list.steps);
    return step;
}

void checkpoints_prune(const char *run, int64_t keep, int64_t best_step, int64_t safe_step)
{
    CheckpointList list = run_checkpoints(run);
    for (size_t i = list.count; i-- > 0;)
        if (!saved_by_hand(run, list.steps[i]) && keep-- <= 0 && list.steps[i] != best_step &&
            list.steps[i] != safe_step)
            file_remove(run_checkpoint_path(run, list.steps[i]).text, &(Error){0});
    free(list.steps);
}

static void clear_unfinished(const char *folder)
{
    Listing listing = folder_list(folder);
    for (size_t i = 0; i < listing.count; i++)
        if (text_ends_with(listing_name(&listing, i), ".safetensors.tmp"))
            file_remove(path_join(folder, listing_name(&listing, i)).text, &(Error){0});
    listing_free(&listing);
}

bool checkpoints_set_aside(const char *run, int64_t step, const char *name, Error *error)
{
    clear_unfinished(path_join(run, RUN_CHECKPOINTS).text);
    return run_set_checkpoints_aside(run, step, name, error);
}
