#include "engine/train/trainer.h"

#include <assert.h>

#include "engine/eval/baseline.h"
#include "engine/run/directory.h"

static_assert((int)GROUP_LIMIT <= (int)MOST_GROUPS, "the status must hold every group");

static const char RECIPE_HEADING[] =
    "# The settings of this run. Editing them changes nothing: use `stoker resume --set`.\n";

static void hear_phase(void *trainer, const char *phase)
{
    trainer_set_phase(trainer, phase);
}

static void show_note(Trainer *trainer)
{
    RunStatus *status = &trainer->run->status;
    text_printable(status->note, sizeof status->note, trainer->recipe.note);
}

bool trainer_build(Trainer *trainer, const char *device, int threads, const json_t *earlier,
                   Error *error)
{
    const LearnerSetup setup = {device, threads, earlier, {hear_phase, trainer}};
    show_note(trainer);
    bool ok = updater_open(&trainer->updater, &trainer->learner, &trainer->recipe, &setup, error) &&
              validator_open(&trainer->validator, &trainer->learner, &trainer->recipe, error);
    if (ok && trainer->validator.best_weights)
        trainer->validator.best_weights->folder = trainer->run->path;
    return ok;
}

bool trainer_configure(Trainer *trainer, Error *error)
{
    RunStatus *status = &trainer->run->status;
    if (!updater_configure(&trainer->updater, error) ||
        !baseline_compute(&status->baselines, &trainer->validator.evaluator, &trainer->learner,
                          &trainer->learner.source.valid, error))
        return false;
    leader_recipe_changed(&trainer->leader);
    trainer_restate_facts(trainer);
    show_note(trainer);
    return true;
}

void trainer_free(Trainer *trainer)
{
    json_decref(trainer->earlier_batch);
    trainer->earlier_batch = NULL;
    callbacks_close(&trainer->callbacks);
    validator_free(&trainer->validator);
    updater_free(&trainer->updater);
    learner_free(&trainer->learner);
    journal_free(&trainer->journal);
    recipe_free(&trainer->recipe);
}

bool trainer_write_settings(Trainer *trainer, Error *error)
{
    Buffer text = {0};
    buffer_add(&text, RECIPE_HEADING);
    recipe_write(&trainer->recipe, &text);
    bool ok = (!text.failed || error_memory(error)) &&
              journal_write(&trainer->journal, trainer->run->path.text, error) &&
              file_replace(path_join(trainer->run->path.text, RUN_RECIPE).text, text.data,
                           text.length, FILE_DURABLE, error);
    buffer_free(&text);
    return ok;
}

bool trainer_write_directory(Trainer *trainer, Error *error)
{
    const char *run = trainer->run->path.text;
    Path assets = path_join(run, RUN_ASSETS);
    json_t *learnt = source_save(&trainer->learner.source);
    bool ok = folder_make(path_join(run, RUN_CHECKPOINTS).text, error) &&
              folder_make(path_folder(assets.text).text, error) &&
              json_write_file(assets.text, learnt, FILE_DURABLE, error) &&
              trainer_write_settings(trainer, error);
    json_decref(learnt);
    return ok;
}

double trainer_scheduled_rate(const Trainer *trainer, const Group *group)
{
    return updater_scheduled_rate(&trainer->updater, group, trainer->progress.step);
}

bool trainer_is_complete(const Trainer *trainer)
{
    int64_t patience = trainer->recipe.eval.patience;
    return trainer->progress.step >= trainer->updater.plan.steps ||
           (patience && !trainer->recipe.schedule.cooldown.count &&
            trainer->progress.waited >= patience);
}
