#include "engine/train/steer/divergence.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/run/directory.h"
#include "engine/run/host/nonfinite.h"
#include "engine/train/steer/changes.h"
#include "engine/train/steer/steering.h"

/* Names the layer where the forward pass first broke, or else where the backward pass did. */
static const char *first_nonfinite_layer(const Trainer *trainer)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    const Parameter *first = tape_first_nonfinite(&trainer->learner.tape);
    if (first)
        return parameters->layers[first->layer].name.text;
    for (size_t i = parameters->layer_count; i-- > 0;)
        if (!isfinite(trainer->updater.gradient.layer_squares[i]))
            return parameters->layers[i].name.text;
    return parameters->layers[parameters->layer_count - 1].name.text;
}

int64_t divergence_rollback_step(const Trainer *trainer)
{
    const Progress *progress = &trainer->progress;
    if (progress->rise_began && progress->step - progress->rise_ended < RISE_BLAME_STEPS)
        return checkpoint_before_rise(trainer->run->path.text, progress->rise_began);
    CheckpointList list = run_checkpoints(trainer->run->path.text);
    int64_t step = 0;
    for (size_t i = 0; i < list.count && list.steps[i] < progress->step; i++)
        step = list.steps[i];
    free(list.steps);
    return step;
}

bool divergence_retry_at_half_rate(void *worker, Error *error)
{
    Trainer *trainer = steering_trainer(worker);
    Groups failed = trainer->updater.groups;
    if (!steering_roll_back(worker, divergence_rollback_step(trainer), true, error))
        return false;
    Groups halved = trainer->updater.groups;
    for (Group *group = halved.items; group < halved.items + halved.count; group++) {
        const Group *before = groups_find(&failed, group->name, error);
        group->manual = fmin(group->manual, before ? before->manual : INFINITY) / 2;
    }
    return changes_make(trainer, changes_of_rates(&halved, "lr halved after a non-finite value"),
                        false, error);
}

bool divergence_skips(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    Progress *progress = &trainer->progress;
    int64_t update = progress->step + 1;
    char cause[256];
    text_format(cause, sizeof cause, "non-finite %s in update %" PRId64 ", first in %s",
                isfinite(trainer->updater.gradient.loss) ? "gradient" : "loss", update,
                first_nonfinite_layer(trainer));
    if (!progress->skipped_in_a_row) {
        report_log_spike(&trainer->learner, update, &trainer->run->records);
        trainer_store_batch(trainer, "non-finite", &(Error){0});
    }

    /* The mark is set first, because a rollback replaces the progress and so clears it. */
    bool had_diverged = progress->diverged;
    progress->diverged = true;
    const Nonfinite nonfinite = {cause, .is_skip_ordered = progress->skip_step == update,
                                 .can_roll_back = true,
                                 .skipped_in_a_row = progress->skipped_in_a_row};
    if (nonfinite_handle(trainer->run, trainer->recipe.train.on_nonfinite, &nonfinite) !=
        NONFINITE_SKIPPED)
        return false;
    progress->diverged = had_diverged;
    progress->skipped_in_a_row++;
    return true;
}
