#include "engine/script/state/retention.h"

#include <stdlib.h>

#include "engine/run/directory.h"
#include "engine/script/script.h"

/* The running mean covers about this many updates. */
enum { MEAN_UPDATES = 20 };
/* A loss is in trouble when it is this share above the lowest mean. A false alarm, as with a noisy
 * loss or a GAN's, costs only the disk for an extra checkpoint. */
#define TROUBLE_SHARE 0.5

void script_watch_loss(Script *script, double loss, int64_t step)
{
    LossWatch *watch = &script->loss_watch;
    if (isfinite(loss)) {
        watch->count++;
        double mean = watch->count > 1 ? watch->mean : loss;
        watch->mean = mean + (loss - mean) / (double)MIN(watch->count, MEAN_UPDATES);
        watch->lowest = watch->count > 1 ? fmin(watch->lowest, watch->mean) : loss;
    }
    double limit = watch->lowest + TROUBLE_SHARE * fabs(watch->lowest);
    watch->is_troubled = !(loss <= limit && watch->mean <= limit);
    if (!watch->is_troubled)
        watch->calm_step = step;
}

static bool is_kept_by_hand(const Script *script, int64_t step)
{
    size_t i;
    const json_t *kept;
    json_array_foreach (script->invocation.kept, i, kept)
        if (json_integer_value(kept) == step)
            return true;
    return false;
}

/* An update's loss comes from the weights of the step before, so those weights are known to be
 * sound. A checkpoint at the calm step itself is sound too, if the next batch was what went
 * wrong. */
static bool is_last_before_trouble(const LossWatch *watch, int64_t step, int64_t next)
{
    return watch->is_troubled && step <= watch->calm_step && next >= watch->calm_step;
}

void script_prune(Script *script)
{
    const char *run = script->run->path.text;
    CheckpointList list = run_checkpoints(run);
    int64_t keep = script->invocation.recipe.checkpoint.keep, next = INT64_MAX;
    const json_t *best = manifest_best(script);
    bool has_resumable = false;
    for (size_t i = list.count; i-- > 0; next = list.steps[i]) {
        int64_t step = list.steps[i];
        const json_t *entry = manifest_find(script->manifest.ours, step);
        Path folder = run_checkpoint_folder(run, step);
        bool is_newest_resumable = !has_resumable && script_has_loop_state(script, step);
        has_resumable |= is_newest_resumable;
        bool is_among_newest = !is_kept_by_hand(script, step) &&
                               !json_is_true(json_object_get(entry, "for_best")) && keep-- > 0;
        if (is_among_newest || is_newest_resumable || is_kept_by_hand(script, step) ||
            (best && entry == best) || is_last_before_trouble(&script->loss_watch, step, next))
            continue;
        file_remove(run_checkpoint_path(run, step).text, &(Error){0});
        file_remove(folder.text, &(Error){0});
        file_remove(run_checkpoint_shards(run, step).text, &(Error){0});
        manifest_remove(script->manifest.ours, step, step);
    }
    free(list.steps);
}
