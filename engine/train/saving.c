/* Saving a trainer's state as a checkpoint, and restoring it from one. */
#include "engine/base/machine.h"
#include "engine/formats/run_files.h"
#include "engine/learner/initial_weights.h"
#include "engine/nn/weights.h"
#include "engine/train/state/training_state.h"
#include "engine/train/trainer.h"

static TrainingState state_of(Trainer *trainer)
{
    return (TrainingState){
        &trainer->updater.optimizer,     &trainer->validator.epoch, &trainer->validator.row_scores,
        trainer->validator.best_weights, &trainer->progress,        &trainer->journal};
}

double trainer_checkpoint_bytes(Trainer *trainer)
{
    TrainingState state = state_of(trainer);
    return training_state_bytes(&state);
}

bool trainer_is_unsaved(const Trainer *trainer)
{
    return saver_is_behind(&trainer->saver, &trainer->progress, &trainer->journal);
}

void trainer_check_folder(Trainer *trainer)
{
    if (!host_has_lost_files(&trainer->run->host))
        return;
    trainer->saver.has_checkpoint = false;
    trainer->saver.lacks_files = true;
    callbacks_notify(trainer, AFTER_FILES_LOST);
}

/* The events are flushed first, so that the curves reach as far as the checkpoint. A failure to
 * flush them does not stop the save. */
static bool write_checkpoint(Trainer *trainer, Error *error)
{
    TrainingState state = state_of(trainer);
    const char *run = trainer->run->path.text;
    trainer_flush(trainer, FILE_DURABLE, &(Error){0});
    trainer_check_folder(trainer);
    trainer->saver.lacks_files |= !path_is_folder(path_join(run, RUN_CHECKPOINTS).text) ||
                                  !path_exists(path_join(run, RUN_ASSETS).text);
    if (trainer->saver.lacks_files && !trainer_write_directory(trainer, error))
        return false;
    trainer->saver.lacks_files = false;
    return training_state_write(&state, run, error);
}

/* The folder may have been deleted during the writing. */
static bool is_worth_retrying(Trainer *trainer)
{
    trainer_flush(trainer, FILE_ATOMIC, &(Error){0});
    trainer_check_folder(trainer);
    return !trainer->saver.has_checkpoint && trainer->saver.lacks_files;
}

bool trainer_save_model(Trainer *trainer, Error *error)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    Path model = path_join(trainer->run->path.text, RUN_MODEL);
    bool ok = weights_write(parameters, model.text, error);
    return is_worth_retrying(trainer) ? trainer_write_directory(trainer, error) &&
                                            weights_write(parameters, model.text, error)
                                      : ok;
}

bool trainer_save(Trainer *trainer, Error *error)
{
    const Progress *progress = &trainer->progress;
    LiveRun *run = trainer->run;
    TrainingState state = state_of(trainer);
    callbacks_notify(trainer, BEFORE_CHECKPOINT);
    TEXT_COPY(run->status.phase, "saving");
    double began = machine_clock();
    bool ok = leader_gather(&trainer->leader, MESSAGE_GATHER_STATE, error) &&
              (write_checkpoint(trainer, error) ||
               (is_worth_retrying(trainer) && write_checkpoint(trainer, error)));
    if (trainer->leader.sent_weights)
        optimizer_vacate(&trainer->updater.optimizer);
    run->status.phase[0] = '\0';
    run->status.facts.saving_seconds += run->paused ? 0 : machine_clock() - began;
    trainer->saver.wanted = false;
    trainer->saver.tried_at = machine_clock();
    if (!ok)
        return error_within(error, "no checkpoint was saved");
    saver_mark_saved(&trainer->saver, progress, &trainer->journal);
    run->status.saved_step = progress->step;
    run->status.saved_time = machine_time();
    bool best = state.best_weights && progress->best_step == progress->step;
    bool kept = progress->kept_step == progress->step + 1;
    trainer_mark(trainer, TAG_CHECKPOINT, kept ? marks_of(MARK_KEPT) : json_object(),
                 "checkpoint%s",
                 kept   ? " (kept)"
                 : best ? " (best)"
                        : "");
    /* After a divergence nothing is pruned, because the user needs the older checkpoints. */
    if (!progress->diverged)
        checkpoints_prune(run->path.text, trainer->recipe.checkpoint.keep,
                          state.best_weights && progress->best_step ? progress->best_step : -1,
                          progress->rise_began
                              ? checkpoint_before_rise(run->path.text, progress->rise_began)
                              : -1);
    callbacks_notify(trainer, AFTER_CHECKPOINT);
    return true;
}

static bool start_afresh(Trainer *trainer, Error *error)
{
    optimizer_clear(&trainer->updater.optimizer);
    metric_sums_clear(&trainer->validator.epoch);
    row_scores_clear(&trainer->validator.row_scores);
    if (!initial_weights_set(&trainer->learner, &trainer->recipe, error))
        return false;
    trainer->progress = progress_start();
    groups_from_json(&trainer->updater.groups, NULL);
    return true;
}

bool trainer_restore(Trainer *trainer, const Checkpoint *checkpoint, Error *error)
{
    const Progress *progress = &trainer->progress;
    RunStatus *status = &trainer->run->status;
    TrainingState state = state_of(trainer);
    trainer->updater.plan.origin = journal_plan_origin(&trainer->journal);
    if (!trainer_configure(trainer, error) ||
        !(checkpoint->state ? training_state_read(&state, checkpoint, error)
                            : start_afresh(trainer, error)))
        return false;
    trainer->saver = (Saver){.wanted = trainer->saver.wanted,
                             .lacks_files = trainer->saver.lacks_files,
                             .tried_at = machine_clock(),
                             .restored_step = progress->step};
    if (checkpoint->state)
        saver_mark_saved(&trainer->saver, progress, &trainer->journal);
    trainer_note_new_weights(trainer);
    trainer->validator.epoch_metrics.count = 0;
    trainer->callbacks.command_count = 0;
    trainer->updater.gradient.loss = progress->loss;
    trainer->updater.gradient.norm = NAN;
    trainer->run->ticked_at = machine_clock();
    status->metrics = progress->latest;
    status->saved_step = progress->step;
    status->saved_time = checkpoint->state ? file_time(checkpoint->file.path.text) : NAN;
    callbacks_notify(trainer, AFTER_RESTORE);
    return true;
}
