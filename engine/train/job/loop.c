#include "engine/train/job/loop.h"

#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/train/steer/divergence.h"
#include "engine/train/steer/full_disk.h"

static bool validation_due(const Trainer *trainer)
{
    int64_t step = trainer->progress.step, every = trainer->recipe.eval.every;
    return (every && step % every == 0) || plan_ends_epoch(&trainer->updater.plan, step) ||
           step == trainer->updater.plan.steps;
}

static void save_or_warn(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    Error error;
    if (!trainer_save(trainer, &error))
        full_disk_handle(steering, &error);
}

static bool validate(Trainer *trainer)
{
    Error error;
    if (trainer_validate(trainer, false, &error))
        return true;
    live_run_fail(trainer->run, &error);
    return false;
}

bool loop_update(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    double started = machine_clock();
    if (!trainer_compute_gradient(trainer) ||
        (!gradient_is_finite(&trainer->updater.gradient) && !divergence_skips(steering)))
        return false;
    trainer_apply_gradient(trainer);
    trainer->progress.train_seconds += machine_clock() - started;
    return true;
}

/* All that follows an update. If the validation fails, the checkpoint records that this is still to
 * do. */
static void end_step(Steering *steering, bool validates)
{
    Trainer *trainer = steering->trainer;
    trainer->progress.owes_validation = false;
    if (validates && !validate(trainer)) {
        trainer->progress.owes_validation = true;
        /* A checkpoint cannot hold the commands that callbacks have given and that still wait. */
        trainer->saver.state_is_invalid |= trainer->callbacks.command_count > 0;
        return;
    }
    if (plan_ends_epoch(&trainer->updater.plan, trainer->progress.step))
        trainer_end_epoch(trainer);
    /* These come before the checkpoint, because a run that is resumed from it would not get them
     * again. */
    steering_obey_callbacks(steering);
    if (trainer->saver.wanted && trainer_is_unsaved(trainer))
        save_or_warn(steering);
    full_disk_check(steering);
}

static void take_step(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    if (plan_ends_epoch(&trainer->updater.plan, trainer->progress.step))
        callbacks_notify(trainer, BEFORE_EPOCH);
    callbacks_notify(trainer, BEFORE_BATCH);
    if (!loop_update(steering))
        return;
    trainer_publish(trainer);
    callbacks_notify(trainer, AFTER_UPDATE);
    callbacks_notify(trainer, AFTER_BATCH);
    end_step(steering, validation_due(trainer));
}

/* A rung is rounded to the nearest epoch's end, because a validation is made there. */
static bool is_at_rung(const Steering *steering)
{
    const Plan *plan = &steering->trainer->updater.plan;
    double step = ceil(steering->rung * (double)plan->steps), epoch = (double)plan->epoch_steps;
    step = epoch > 0 && step >= epoch ? round(step / epoch) * epoch : step;
    return steering->rung > 0 && (double)steering->trainer->progress.step >= step &&
           !trainer_is_complete(steering->trainer);
}

static void train(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    for (steering_attend(steering); trainer->run->ending == RUN_RUNNING;
         steering_attend(steering)) {
        if (is_at_rung(steering)) {
            trainer->run->ending = RUN_STOPPED;
            trainer->run->status.rung = steering->rung;
            break;
        }
        if (!trainer_is_complete(trainer))
            take_step(steering);
        else if (trainer->progress.recent_examples > 0)
            validate(trainer); /* the run has been shortened to its present step */
        else if (trainer_is_unsaved(trainer) && host_is_watched(&trainer->run->host))
            save_or_warn(steering);
        else
            break;
    }
    if (trainer->run->ending != RUN_FAILED && trainer_is_complete(trainer))
        trainer->run->ending = RUN_FINISHED;
}

static void tell_ending(Trainer *trainer)
{
    const Progress *progress = &trainer->progress;
    if (trainer->run->ending == RUN_FAILED) {
        TEXT_COPY(trainer->run->status.trouble, trainer->run->failure.message);
        trainer_tell(trainer, TAG_NOTE, "failed: %s", trainer->run->failure.message);
        return;
    }
    char text[256];
    TEXT_COPY(text, state_name(trainer->run->ending));
    if (progress->step < trainer->updater.plan.steps && trainer->run->ending == RUN_FINISHED)
        text_append(text, sizeof text, " early, after %" PRId64 " validations without gain",
                    progress->waited);
    if (trainer->validator.best_weights && progress->best_step &&
        progress->best_step != progress->step)
        text_append(text, sizeof text, "; the model has the best weights, of step %" PRId64,
                    progress->best_step);
    trainer_tell(trainer, TAG_NOTE, "%s", text);
}

void loop_run(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    callbacks_notify(trainer, BEFORE_FIT);
    /* Two things are saved at once. Weights from elsewhere are saved so that the run no longer
     * depends on their file. Settings given to a resume or a fork are saved so that a rollback to
     * this step keeps them. */
    if (recipe_borrows_weights(&trainer->recipe) && !trainer->progress.step)
        trainer->progress.kept_step = 1;
    if (trainer_is_unsaved(trainer) && (trainer->progress.kept_step || trainer->journal.position))
        save_or_warn(steering);
    Error error;
    if (!trainer_show_start(trainer, &error))
        live_run_fail(trainer->run, &error);
    if (trainer->progress.owes_validation) {
        trainer->saver.wanted = true;
        end_step(steering, true);
    }
    train(steering);

    trainer_flush(trainer, FILE_ATOMIC, &error);
    trainer_check_folder(trainer);
    if (trainer_is_unsaved(trainer) && !trainer_save(trainer, &error))
        live_run_fail(trainer->run, &error);
    if (trainer->run->ending != RUN_FAILED &&
        (!trainer_evaluate_final(trainer, &error) || !trainer_save_model(trainer, &error)))
        live_run_fail(trainer->run, &error);
    tell_ending(trainer);
    callbacks_notify(trainer, AFTER_FIT);
}
