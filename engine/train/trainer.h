/* A model in training: its parts, and the operations that need several of them. It belongs to the
 * worker thread. The loop (job/), the commands (steer/) and the callbacks (callbacks/) are built on
 * this, and it knows none of them. */
#ifndef STOKER_TRAIN_TRAINER_H
#define STOKER_TRAIN_TRAINER_H

#include "engine/learner/updater.h"
#include "engine/run/host/telling.h"
#include "engine/train/callback.h"
#include "engine/train/ranks/leader.h"
#include "engine/train/state/checkpoint.h"
#include "engine/train/state/saver.h"
#include "engine/train/validator.h"

struct Trainer {
    LiveRun *run; /* borrowed: the folder, status and events */
    Recipe recipe;
    Journal journal;
    Progress progress;
    Learner learner;
    Updater updater;
    Validator validator;
    Saver saver;
    Leader leader;
    Callbacks callbacks;
    json_t *earlier_batch; /* the latest update's, described before a validation replaced it */
};

/* trainer.c: setting up */

/* Loads the data and builds all that the recipe describes. `earlier` is as for source_open. */
bool trainer_build(Trainer *trainer, const char *device, int threads, const json_t *earlier,
                   Error *error);
/* Applies the recipe's adjustable settings. */
bool trainer_configure(Trainer *trainer, Error *error);
void trainer_free(Trainer *trainer);
/* Writes the journal, and the recipe as it now stands. */
bool trainer_write_settings(Trainer *trainer, Error *error);
/* Writes those two, and every other file that a checkpoint needs beside it. */
bool trainer_write_directory(Trainer *trainer, Error *error);
/* A group's rate for the next update, without its manual factor. */
double trainer_scheduled_rate(const Trainer *trainer, const Group *group);
/* Whether the run has reached its length, or the end of its patience. */
bool trainer_is_complete(const Trainer *trainer);

/* publish.c: writing to the run directory */

/* Adds a line, at the current step, to the events and the log. Takes a tag and a format. */
#define trainer_tell(trainer, ...) \
    live_run_tell((trainer)->run, (trainer)->progress.step, __VA_ARGS__)
/* The same with marks, as live_run_mark has them. Takes a tag, the marks and a format. */
#define trainer_mark(trainer, ...) \
    live_run_mark((trainer)->run, (trainer)->progress.step, __VA_ARGS__)
/* The same for a warning. Takes an id, as live_run_warn does, and a format. */
#define trainer_warn(trainer, ...) \
    live_run_warn((trainer)->run, (trainer)->progress.step, __VA_ARGS__)
void trainer_tell_lines(Trainer *trainer, const char *tag, const Buffer *lines);
void trainer_log_scalars(Trainer *trainer, const Scalar *scalars, size_t count);
void trainer_log_metrics(Trainer *trainer, const char *prefix, const Metrics *metrics);
void trainer_set_phase(Trainer *trainer, const char *phase);
/* Resets the status's facts after a change of settings. The timings start again from 0, because the
 * change may have fixed a slow part. */
void trainer_restate_facts(Trainer *trainer);
/* Brings the status up to date, and hands it and the events to the service thread. */
void trainer_publish(Trainer *trainer);
/* The same, and waits until they are written. */
bool trainer_flush(Trainer *trainer, Durability durability, Error *error);

/* update.c: one update, in two halves, so that the caller can decide about a non-finite gradient */

/* Computes the next batch's loss and gradient, on all ranks. A failure fails the run. */
bool trainer_compute_gradient(Trainer *trainer);
/* Clips that gradient and steps the optimizer, unless the gradient is not finite or is a spike to
 * skip. Then it counts and logs the update. */
void trainer_apply_gradient(Trainer *trainer);
/* Does only the clipping and the step, on all ranks. `count` is Adam's step count. */
void trainer_step_optimizer(Trainer *trainer, int64_t count, const double *rates, bool measure);

/* Stores the latest update's batch: see engine/run/batches.h. `reason` is why it is kept, or "". */
bool trainer_store_batch(Trainer *trainer, const char *reason, Error *error);
/* Call this before anything but an update uses the learner's batch. */
void trainer_set_batch_aside(Trainer *trainer);

/* validation.c */

/* A validation on demand is logged, but the callbacks are not told of it. */
bool trainer_validate(Trainer *trainer, bool on_demand, Error *error);
/* Logs a language model's loss and replies before its first update, for later ones to be compared
 * with. */
bool trainer_show_start(Trainer *trainer, Error *error);
void trainer_end_epoch(Trainer *trainer);
/* Puts the final weights into the model, and their metrics into the status. If the run has
 * finished, it also scores the test data and the fold. */
bool trainer_evaluate_final(Trainer *trainer, Error *error);

/* saving.c */

/* Estimates the size of a checkpoint. */
double trainer_checkpoint_bytes(Trainer *trainer);
/* Whether the run has changed since its newest checkpoint. */
bool trainer_is_unsaved(const Trainer *trainer);
/* If the folder has been deleted, the run counts as unsaved from here on. */
void trainer_check_folder(Trainer *trainer);
bool trainer_save(Trainer *trainer, Error *error);
/* Writes the weights as they stand to the run's model file. */
bool trainer_save_model(Trainer *trainer, Error *error);
/* Sets the plan, weights, moments, progress and rate factors. The caller has already put the
 * journal and the recipe back to the checkpoint's. */
bool trainer_restore(Trainer *trainer, const Checkpoint *checkpoint, Error *error);

/* Call this when anything other than an update has changed the weights. */
static inline void trainer_note_new_weights(Trainer *trainer)
{
    trainer->leader.sent_weights = false;
    parameters_note_change(&trainer->learner.model.parameters);
}

#endif
