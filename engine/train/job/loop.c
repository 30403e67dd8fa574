/* The one training loop. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/nn/weights.h"
#include "engine/run/directory.h"
#include "engine/train/steer/full_disk.h"
#include "engine/train/steer/steering.h"

static bool out_of_patience(const Trainer *trainer)
{
    int64_t patience = trainer->recipe.eval.patience;
    return patience && trainer->progress.waited >= patience;
}

bool trainer_is_complete(const Trainer *trainer)
{
    return trainer->progress.step >= trainer->plan.steps || out_of_patience(trainer);
}

static bool validation_due(const Trainer *trainer)
{
    int64_t step = trainer->progress.step, every = trainer->recipe.eval.every;
    return (every && step % every == 0) || plan_ends_epoch(&trainer->plan, step) ||
           step == trainer->plan.steps;
}

static void save_or_say(Trainer *trainer)
{
    Error error;
    if (!trainer_save(trainer, &error))
        full_disk_meet(trainer, &error);
}

static bool validate(Trainer *trainer)
{
    Error error;
    /* After a failure, a checkpoint of this step would lack its validation. */
    bool ok = trainer->unsaved = trainer_validate(trainer, false, &error);
    if (!ok)
        trainer_fail(trainer, &error);
    return ok;
}

static void take_step(Trainer *trainer)
{
    if (plan_ends_epoch(&trainer->plan, trainer->progress.step))
        callbacks_notify(trainer, BEFORE_EPOCH);
    callbacks_notify(trainer, BEFORE_BATCH);
    if (!trainer_update(trainer))
        return;
    trainer_publish(trainer);
    callbacks_notify(trainer, AFTER_UPDATE);
    callbacks_notify(trainer, AFTER_BATCH);
    if (validation_due(trainer) && !validate(trainer))
        return;
    if (plan_ends_epoch(&trainer->plan, trainer->progress.step))
        trainer_end_epoch(trainer);
    /* Before the checkpoint: a run resumed from it would not be asked again. */
    steering_obey_callbacks(trainer);
    if (trainer->save_wanted && trainer->unsaved)
        save_or_say(trainer);
    full_disk_check(trainer);
}

static void train(Trainer *trainer)
{
    for (steering_attend(trainer); trainer->ending == RUN_RUNNING; steering_attend(trainer)) {
        if (!trainer_is_complete(trainer))
            take_step(trainer);
        else if (trainer->progress.recent_examples > 0)
            validate(trainer); /* the run has been cut to the step that it is at */
        else if (trainer->unsaved && host_is_watched(&trainer->host))
            save_or_say(trainer);
        else
            break;
    }
    if (trainer->ending != RUN_FAILED && trainer_is_complete(trainer))
        trainer->ending = RUN_FINISHED;
}

static void tell_ending(Trainer *trainer)
{
    const Progress *progress = &trainer->progress;
    if (trainer->ending == RUN_FAILED) {
        TEXT_COPY(trainer->status.trouble, trainer->failure.message);
        trainer_tell(trainer, TAG_NOTE, "failed: %s", trainer->failure.message);
        return;
    }
    char text[256];
    TEXT_COPY(text, state_name(trainer->ending));
    if (progress->step < trainer->plan.steps && trainer->ending == RUN_FINISHED)
        text_append(text, sizeof text, " early, after %" PRId64 " validations without gain",
                    progress->waited);
    if (trainer->best_weights && progress->best_step && progress->best_step != progress->step)
        text_append(text, sizeof text, "; the model has the best weights, of step %" PRId64,
                    progress->best_step);
    trainer_tell(trainer, TAG_NOTE, "%s", text);
}

void trainer_fit(Trainer *trainer)
{
    callbacks_notify(trainer, BEFORE_FIT);
    /* Saved at once: weights from elsewhere, so that the run no longer depends on their file; and
     * settings given to a resume or a fork, so that a rollback to here keeps them. */
    if (recipe_borrows_weights(&trainer->recipe) && !trainer->progress.step)
        trainer->progress.kept_step = 1;
    if (trainer->unsaved && (trainer->progress.kept_step || trainer->journal.position))
        save_or_say(trainer);
    train(trainer);

    Error error;
    Path model = path_join(trainer->run.text, RUN_MODEL);
    if (trainer->unsaved && !trainer_save(trainer, &error))
        trainer_fail(trainer, &error);
    if (trainer->ending != RUN_FAILED &&
        (!trainer_settle(trainer, &error) ||
         !weights_write(&trainer->learner.model.parameters, model.text, &error)))
        trainer_fail(trainer, &error);
    tell_ending(trainer);
    callbacks_notify(trainer, AFTER_FIT);
}
