/* A trainer's state to and from checkpoints, and when to write one. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/learner/first_weights.h"
#include "engine/nn/weights.h"
#include "engine/run/directory.h"
#include "engine/train/steer/changes.h"

enum { SAVE_SECONDS = 180 };

/* All memory that a checkpoint at `progress` holds. */
static TensorSet tensors_at(const Trainer *trainer, const Progress *progress, size_t epoch_rows)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    const MetricSums *epoch = &trainer->epoch;
    TensorSet set = {0};
    tensors_add(&set, (StoredTensor){
                          {"epoch.sums"}, ELEMENT_F64, 1, {epoch->sum_count}, .data = epoch->sums});
    if (epoch->scored && epoch_rows)
        tensors_add(&set, (StoredTensor){{"epoch.scores"},
                                         ELEMENT_F32,
                                         2,
                                         {MIN(epoch_rows, epoch->scored_room), 2},
                                         .data = epoch->scored});
    tensors_add_flat(&set, parameters, "", parameters->weights, FLAT_WEIGHTS);
    for (size_t i = 0; progress->step && i < trainer->optimizer.kind->moments; i++)
        tensors_add_flat(&set, parameters, text_label("moment%zu.", i + 1).text,
                         trainer->optimizer.moments[i], FLAT_MOMENTS);
    if (trainer->best_weights && progress->best_step && progress->best_step != progress->step)
        tensors_add_flat(&set, parameters, BEST_PREFIX, trainer->best_weights, FLAT_HOST_WEIGHTS);
    return set;
}

static bool write_checkpoint(const Trainer *trainer, Error *error)
{
    json_t *state = json_pack(
        "{si so so so sI sb}", "format", RUN_FORMAT, "progress",
        progress_to_json(&trainer->progress), "groups", changes_save_groups(&trainer->groups),
        "journal", journal_past(&trainer->journal), "epoch_rows", (json_int_t)trainer->epoch.rows,
        "keeps_best", trainer->best_weights != NULL);
    char *text = json_dumps(state, JSON_COMPACT);
    json_t *metadata = json_pack("{ss}", "state", text);
    TensorSet set = tensors_at(trainer, &trainer->progress, trainer->epoch.rows);
    Path path = run_checkpoint_path(trainer->run.text, trainer->progress.step);
    bool ok = metadata ? tensors_write(&set, path.text, metadata, error) : error_memory(error);
    tensors_free(&set);
    json_decref(metadata);
    free(text);
    json_decref(state);
    return ok;
}

double trainer_checkpoint_bytes(const Trainer *trainer)
{
    size_t copies = 1 + trainer->optimizer.kind->moments + (trainer->best_weights != NULL);
    return (double)(copies * parameters_size(&trainer->learner.model.parameters) * sizeof(float));
}

bool trainer_save(Trainer *trainer, Error *error)
{
    const Progress *progress = &trainer->progress;
    callbacks_notify(trainer, BEFORE_CHECKPOINT);
    TEXT_COPY(trainer->status.phase, "saving");
    /* The events go first: no checkpoint may be ahead of the curves. */
    bool ok = trainer_flush(trainer, FILE_DURABLE, error) && write_checkpoint(trainer, error);
    trainer->status.phase[0] = '\0';
    trainer->save_wanted = false;
    trainer->saved_at = machine_clock();
    if (!ok)
        return error_within(error, "no checkpoint was saved");
    trainer->unsaved = false;
    trainer->status.saved_step = progress->step;
    trainer->status.saved_time = machine_time();
    bool best = trainer->best_weights && progress->best_step == progress->step;
    trainer_tell(trainer, TAG_CHECKPOINT, "checkpoint%s",
                 progress->kept_step == progress->step + 1 ? " (kept)"
                 : best                                    ? " (best)"
                                                           : "");
    /* After a divergence the older ones are what the user needs. */
    if (!trainer->steering.diverged)
        checkpoints_prune(trainer->run.text, trainer->recipe.checkpoint.keep,
                          trainer->best_weights && progress->best_step ? progress->best_step : -1);
    callbacks_notify(trainer, AFTER_CHECKPOINT);
    return true;
}

static void save_when_due(void *state, Trainer *trainer, TrainEvent event)
{
    (void)state;
    int64_t every = trainer->recipe.checkpoint.every;
    if (event == AFTER_UPDATE)
        trainer->save_wanted |= every ? trainer->progress.step % every == 0
                                      : machine_clock() - trainer->saved_at >= SAVE_SECONDS;
}

const CallbackKind saving_callback = {.on_event = save_when_due};

static bool start_afresh(Trainer *trainer, Error *error)
{
    optimizer_clear(&trainer->optimizer);
    metric_sums_clear(&trainer->epoch);
    Model *model = &trainer->learner.model;
    return (*trainer->recipe.model.pretrained
                ? model->family->import(model, &trainer->learner.source, error) ||
                      recipe_blame(&trainer->recipe, "model.pretrained", error)
                : parameters_initialize(&model->parameters, (uint64_t)trainer->recipe.seed,
                                        error)) &&
           (!*trainer->recipe.model.init ||
            starting_point_load(&trainer->learner, &trainer->recipe, error));
}

static bool read_tensors(Trainer *trainer, const Checkpoint *checkpoint, Error *error)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    const Progress *progress = &checkpoint->progress;
    size_t epoch_rows =
        (size_t)json_integer_value(json_object_get(checkpoint->state, "epoch_rows"));
    TensorSet set = tensors_at(trainer, progress, epoch_rows);
    if (trainer->best_weights && progress->best_step == progress->step)
        tensors_add_flat(&set, parameters, "", trainer->best_weights, FLAT_HOST_WEIGHTS);
    bool ok = tensors_read(&set, &checkpoint->file, error);
    tensors_free(&set);
    if (ok)
        trainer->epoch.rows = epoch_rows;
    if (ok && !progress->step)
        optimizer_clear(&trainer->optimizer);
    return ok;
}

bool trainer_restore(Trainer *trainer, const Checkpoint *checkpoint, Error *error)
{
    if (!(checkpoint->state ? read_tensors(trainer, checkpoint, error)
                            : start_afresh(trainer, error)))
        return false;
    trainer->progress = checkpoint->state ? checkpoint->progress : progress_start();
    changes_restore_groups(&trainer->groups, json_object_get(checkpoint->state, "groups"));
    trainer->epoch_metrics.count = trainer->steering.asked_count = 0;
    trainer->steering.undo_count = 0;
    trainer->steering.diverged = false;
    trainer->others_have_weights = false;
    trainer->restored_step = trainer->progress.step;
    trainer->layers.logged_at = 0;
    trainer->layers.loss = trainer->progress.loss;
    trainer->layers.norm = NAN;
    trainer->unsaved = !checkpoint->state;
    trainer->saved_at = trainer->ticked_at = machine_clock();
    trainer->status.metrics = trainer->progress.latest;
    trainer->status.saved_step = trainer->progress.step;
    trainer->status.saved_time = checkpoint->state ? file_time(checkpoint->file.path.text) : NAN;
    callbacks_notify(trainer, AFTER_RESTORE);
    return true;
}

/* Once the first file has moved there is no way back, so a later failure ends the run. */
static bool return_to(Trainer *trainer, const Checkpoint *checkpoint, Error *error)
{
    int64_t from = trainer->progress.step, to = checkpoint->progress.step;
    if (!checkpoints_set_aside(trainer->run.text, to, "abandoned", error))
        return false;
    journal_rewind(&trainer->journal, json_object_get(checkpoint->state, "journal"), false);
    recipe_free(&trainer->recipe);
    if (!journal_recipe(&trainer->journal, trainer->run.text, &trainer->recipe, error) ||
        !trainer_configure(trainer, error) || !trainer_restore(trainer, checkpoint, error) ||
        !trainer_write_settings(trainer, error)) {
        trainer->unsaved = false; /* what is in memory is no state of the run */
        trainer_fail(trainer, error);
        return false;
    }
    events_start(&trainer->records, to + 1);
    trainer_tell(trainer, TAG_ROLLBACK, "rolled back from step %" PRId64, from);
    trainer_flush(trainer, FILE_DURABLE, &(Error){0});
    return true;
}

bool trainer_roll_back(Trainer *trainer, int64_t from, bool keep_settings, Error *error)
{
    Checkpoint checkpoint = {0};
    Buffer warnings = {0};
    bool ok = checkpoint_open(&checkpoint, trainer->run.text, from, &warnings, error);
    if (ok && from == FROM_NEWEST && !checkpoint.state)
        ok = error_input(error, "there is no checkpoint yet; `rollback 0` starts the run again");
    size_t entries =
        json_array_size(json_object_get(json_object_get(checkpoint.state, "journal"), "entries"));
    json_t *since = changes_of_settings(journal_settings_since(&trainer->journal, entries));
    ok = ok && return_to(trainer, &checkpoint, error);
    if (ok && json_object_size(json_object_get(since, "set"))) {
        if (keep_settings)
            ok = changes_make(trainer, json_incref(since), false, error);
        else
            trainer_tell(trainer, TAG_WARNING, "the rollback has undone: %s",
                         json_text_at(since, "text"));
    }
    json_decref(since);
    trainer_tell_lines(trainer, TAG_WARNING, &warnings);
    buffer_free(&warnings);
    checkpoint_close(&checkpoint);
    return ok;
}
