#include "engine/train/job/launch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/version.h"
#include "engine/recipe/value.h"
#include "engine/run/directory.h"
#include "engine/run/read/event_reader.h"
#include "engine/run/trust.h"
#include "engine/train/callbacks/built_in.h"
#include "engine/train/job/other_data.h"
#include "engine/train/steer/changes.h"
#include "engine/train/steer/overrides.h"
#include "engine/train/steer/rescue.h"
#include "engine/train/steer/steering.h"

typedef struct Launch {
    Trainer *trainer;
    Steering *steering;
    const TrainRequest *request;
    const RunStatus *before; /* the origin's status */
    int origin;              /* the origin's folder, held open in case another run takes its name */
    Checkpoint checkpoint;
    json_t *set;    /* settings that change from here on */
    json_t *assets; /* the origin's assets, or NULL */
    Recipe unmoved; /* the recipe with the origin's own paths */
    bool has_other_data;
    Buffer damage; /* a line for each of the origin's files that could not be used */
    Warnings warnings;
} Launch;

/* Prepares the journal for a replay. It removes any stop that the origin had as a replay itself,
 * and makes this run end at the origin's step. */
static void plan_replay(Launch *launch)
{
    json_t *entries = launch->trainer->journal.entries;
    int64_t end = launch->before->step;
    bool finished = launch->before->state == RUN_FINISHED;
    for (size_t i = json_array_size(entries); i-- > launch->trainer->journal.position;) {
        const json_t *entry = json_array_get(entries, i);
        if (json_object_get(entry, "stop") ||
            (!finished && json_number_at(entry, "at") > (double)end))
            json_array_remove(entries, i);
    }
    if (!finished)
        json_array_append_new(entries,
                              json_pack("{sb ss sI}", "stop", true, "text",
                                        "the replayed run got this far", "at", (json_int_t)end));
}

static bool has_a_way_on(const Launch *launch, Error *error)
{
    const char *origin = launch->request->origin;
    CheckpointList list = run_checkpoints(origin);
    bool gone = launch->before->state == RUN_FINISHED &&
                (!list.count || list.steps[list.count - 1] < launch->before->step);
    free(list.steps);
    return !gone || error_input(error,
                                "%s has finished, and its last checkpoint is gone; start a new run "
                                "with --set model.init=%s",
                                origin, origin);
}

/* Returns the step at which a replay starts. A run that was forked onto other data no longer has
 * the data of its earlier steps. */
static int64_t replay_start(const char *origin)
{
    Journal journal = {0};
    int64_t step = journal_read(&journal, origin, &(Error){0}) ? journal_data_step(&journal) : 0;
    journal_free(&journal);
    return step;
}

/* The first --set that names the training or the validation data, or NULL. */
static const char *data_override(const TrainRequest *request)
{
    for (size_t i = 0; i < request->overrides.count; i++)
        if (text_starts_with(request->overrides.items[i], "data.train") ||
            text_starts_with(request->overrides.items[i], "data.valid"))
            return request->overrides.items[i];
    return NULL;
}

/* Finds the checkpoint to start from, and the settings that held there. */
static bool read_origin(Launch *launch, Error *error)
{
    const TrainRequest *request = launch->request;
    Trainer *trainer = launch->trainer;
    Checkpoint *checkpoint = &launch->checkpoint;
    trainer_set_phase(trainer, "reading the checkpoint");
    int64_t from = request->kind == JOB_FORK     ? request->from
                   : request->kind == JOB_REPLAY ? replay_start(request->origin)
                                                 : FROM_NEWEST;
    if (!checkpoint_open(checkpoint, request->origin, from, &launch->damage, error))
        return false;
    if (!journal_read(&trainer->journal, request->origin, error)) {
        if (!checkpoint->state)
            return false;
        buffer_printf(&launch->damage, "%s; using the checkpoint's copy\n", error->message);
    }
    journal_rewind(&trainer->journal, json_object_get(checkpoint->state, "journal"),
                   request->kind != JOB_FORK);
    if (request->kind == JOB_REPLAY)
        plan_replay(launch);
    return (from != FROM_NEWEST || has_a_way_on(launch, error)) &&
           journal_recipe(&trainer->journal, request->origin, &launch->unmoved, error) &&
           (launch->set = overrides_sort(&trainer->journal, request->origin, request->overrides,
                                         request->from_program, error)) &&
           journal_recipe(&trainer->journal, request->origin, &trainer->recipe, error);
}

static bool read_assets(Launch *launch, Error *error)
{
    Path path = path_join(launch->request->origin, RUN_ASSETS);
    if (!launch->checkpoint.state && !path_exists(path.text))
        return true; /* the origin was killed while it was loading */
    if (!(launch->assets = json_read_file(path.text, error)))
        return false;
    return launch->request->kind != JOB_FORK || !data_override(launch->request) ||
           other_data_find(&launch->has_other_data, launch->assets, &launch->unmoved,
                           &launch->trainer->recipe, error);
}

static Path machine_text(const RunStatus *status)
{
    return path_format("%s (%s, build %s)", status_devices(status).text, status->instruction_set,
                       status->build);
}

static void describe(Launch *launch)
{
    Trainer *trainer = launch->trainer;
    RunStatus *status = &trainer->run->status;
    const Learner *learner = &trainer->learner;
    TEXT_COPY(status->model, learner->model.summary.text);
    TEXT_COPY(status->device, learner->backend->device.text);
    TEXT_COPY(status->instruction_set, learner->backend->instruction_set.text);
    TEXT_COPY(status->build, version_build().text);
    TEXT_COPY(status->monitor, trainer->recipe.eval.monitor);
    TEXT_COPY(status->headline, trainer->validator.evaluator.monitor.terms[0].name);
    const MetricKind *headline = metric_kind_of(status->headline);
    status->higher_is_better = headline && headline->higher_is_better;
    status->ranks = ranks_count(learner->ranks);
    status->own_ranks = launch->request->own_ranks;
    status->waiting_share = NAN;
    status->threads = learner->backend->threads;
    status->parameters = (int64_t)learner->model.parameters.trained;
    if (*learner->backend->remark)
        warnings_add(&launch->warnings, "device", learner->backend->remark);
    if (launch->before->threads &&
        !text_equal(machine_text(status).text, machine_text(launch->before).text))
        warnings_add(
            &launch->warnings, "other-machine",
            path_format("the run was on %s and is now on %s, so its last digits may differ",
                        machine_text(launch->before).text, machine_text(status).text)
                .text);
}

static bool copy_checkpoint(const char *from, const char *to, int64_t step, Error *error)
{
    return file_copy(run_checkpoint_path(from, step).text, run_checkpoint_path(to, step).text,
                     error);
}

/* A fork starts with a copy of its origin's curves and checkpoint. It also gets the checkpoints of
 * the best weights and of borrowed first weights. */
static bool inherit(const Launch *launch, Error *error)
{
    Path origin = path_of_descriptor(launch->origin);
    const char *from = origin.text, *to = launch->trainer->run->path.text;
    const Checkpoint *checkpoint = &launch->checkpoint;
    int64_t step = checkpoint->progress.step, best = checkpoint->progress.best_step;
    if (!checkpoint->state)
        return true;
    /* The best checkpoint may have been pruned. That is harmless, since `step` has its weights too.
     */
    if (checkpoint_keeps_best(checkpoint) && best && best != step && !launch->has_other_data)
        copy_checkpoint(from, to, best, error);
    if (recipe_borrows_weights(&launch->trainer->recipe) && step)
        copy_checkpoint(from, to, 0, error);
    return event_reader_copy(from, to, step, error) &&
           file_replace(run_checkpoint_path(to, step).text, checkpoint->file.mapping.bytes,
                        checkpoint->file.mapping.size, FILE_DURABLE, error);
}

static bool write_directory(const Launch *launch, Error *error)
{
    Trainer *trainer = launch->trainer;
    const char *run = trainer->run->path.text;
    return trainer_write_directory(trainer, error) &&
           (launch->request->kind == JOB_RESUME || inherit(launch, error)) &&
           checkpoints_set_aside(run, launch->checkpoint.state ? trainer->progress.step : -1,
                                 "damaged", error) &&
           live_run_open_events(trainer->run, trainer->progress.step + 1, error);
}

static void tell_start(const Launch *launch)
{
    Trainer *trainer = launch->trainer;
    const RunStatus *status = &trainer->run->status;
    const Source *source = &trainer->learner.source;
    JobKind kind = launch->request->kind;
    int64_t step = trainer->progress.step;
    if (!step || launch->has_other_data) {
        trainer_tell_lines(trainer, TAG_NOTE, &source->notes);
        live_run_warn_of_all(trainer->run, step, &source->warnings);
    }
    live_run_warn_of_lines(trainer->run, step, "unused-setting", &trainer->recipe.warnings);
    live_run_warn_of_lines(trainer->run, step, "checkpoint-damaged", &launch->damage);
    live_run_warn_of_all(trainer->run, step, &launch->warnings);
    if (kind == JOB_RESUME)
        trainer_mark(trainer, TAG_NOTE, marks_of(MARK_RESTARTED), "resumed%s",
                     launch->checkpoint.state ? "" : " from the start: there is no checkpoint");
    else if (kind != JOB_NEW)
        trainer_mark(trainer, TAG_NOTE, marks_of(MARK_RESTARTED), "%s %s",
                     kind == JOB_FORK ? "forked from" : "replaying",
                     path_name(launch->request->origin).text);
    run_log(
        trainer->run->path.text, "%s, %s parameters, on %s (%s): %" PRId64 " steps of %s",
        status->model, number_count((double)status->parameters).text, status_devices(status).text,
        status->instruction_set, trainer->updater.plan.steps,
        trainer->updater.plan.cuts
            ? text_label("about %" PRIu64 " target tokens",
                         trainer->updater.plan.tokens / (uint64_t)trainer->updater.plan.epoch_steps)
                  .text
            : text_label("%zu examples", trainer->updater.plan.batch_rows).text);
    if (launch->before->state == RUN_FINISHED && trainer_is_complete(trainer) &&
        !json_array_get(trainer->journal.entries, trainer->journal.position))
        trainer_warn(trainer, "nothing-left", "nothing is left to do; %s with --set train.%s=N",
                     trainer->progress.step < trainer->updater.plan.steps
                         ? "the run has used up eval.patience; renew that"
                         : "lengthen the run",
                     trainer->recipe.train.max_steps == trainer->updater.plan.steps ? "max_steps"
                                                                                    : "epochs");
}

static bool trust_check(const Recipe *recipe, bool granted, Error *error)
{
    if (!recipe->callbacks.count)
        return true;
    Buffer text = {0};
    value_write(recipe, setting_find("callbacks"), &text);
    bool ok =
        (!text.failed || error_memory(error)) &&
        (trust_allows(text.data, granted) ||
         error_input(
             error,
             "the run has callbacks that you have not run before; add --trust to run them, or "
             "--set callbacks= to drop them: %s",
             text.data));
    buffer_free(&text);
    return ok;
}

static bool add_callbacks(const Launch *launch, Error *error)
{
    const TrainRequest *request = launch->request;
    Trainer *trainer = launch->trainer;
    bool granted =
        request->kind == JOB_NEW || request->trusted || json_object_get(launch->set, "callbacks");
    return trust_check(&trainer->recipe, granted, error) && loggers_add(trainer, error) &&
           hooks_add(trainer, error) && request->add_callbacks(request->context, trainer, error);
}

/* Returns 0 to let the back end choose. */
static int choose_threads(const Launch *launch)
{
    const Ranks *ranks = launch->request->ranks;
    if (launch->request->threads)
        return launch->request->threads;
    if (launch->before->threads && MAX(launch->before->ranks, 1) == ranks_count(ranks))
        return (int)MIN(launch->before->threads, MOST_THREADS);
    return ranks && !getenv("OMP_NUM_THREADS")
               ? MAX(1, backend_usual_threads() / ranks->on_same_cpus)
               : 0;
}

static bool check_data(const Launch *launch, Error *error)
{
    const Source *source = &launch->trainer->learner.source;
    const char *given = data_override(launch->request), *origin = launch->request->origin;
    if (!launch->assets)
        return rescue_check_lines(source, source->recipe->data.drop, error) ||
               recipe_blame(source->recipe, "data.drop", error);
    if (launch->has_other_data || source_check_unchanged(source, launch->assets, error))
        return true;
    if (given && source->kind->takes_other_data)
        return error_input(error,
                           "--set %s: that is not a copy of the data that the run began with; "
                           "`stoker fork` takes other data",
                           given);
    return given && error_input(error,
                                "--set %s: that is not a copy of the data that the run began with; "
                                "for other data, start a new run with --set model.init=%s",
                                given, origin);
}

/* Also clears data.drop, whose line numbers refer to the old file. */
static bool enter_other_data(const Launch *launch, Error *error)
{
    Trainer *trainer = launch->trainer;
    PlanPosition origin = trainer->updater.plan.origin;
    int64_t epochs =
        origin.epoch + (trainer->progress.step - origin.step) / MAX(launch->before->epoch_steps, 1);
    json_t *entry =
        json_pack("{sI s{sn} so}", "data", (json_int_t)epochs, "set", "data.drop", "text",
                  json_from_text(text_label("going on with the data of %s",
                                            path_name(trainer->recipe.data.train).text)
                                     .text));
    return changes_make(trainer, entry, false, error);
}

static bool prepare(Launch *launch, Error *error)
{
    Trainer *trainer = launch->trainer;
    const TrainRequest *request = launch->request;
    int threads = choose_threads(launch);
    bool stays_on_cpu =
        text_equal(request->device, "auto") && text_equal(launch->before->device, "cpu");
    if ((request->kind != JOB_NEW && !(read_origin(launch, error) && read_assets(launch, error))) ||
        !trainer_build(trainer, stays_on_cpu ? "cpu" : request->device, threads, launch->assets,
                       error) ||
        !check_data(launch, error) || !built_in_add(&trainer->callbacks, error) ||
        !steering_start(launch->steering, request->kind == JOB_REPLAY, error) ||
        !trainer_restore(trainer, &launch->checkpoint, error) ||
        !leader_start(&trainer->leader, &trainer->updater, error))
        return false;
    /* The first recipe gains what the data decided: the batch size and the length. */
    if (!trainer->journal.position &&
        !journal_set_recipe(&trainer->journal, &trainer->recipe, error))
        return false;
    describe(launch);
    if (launch->has_other_data && !enter_other_data(launch, error))
        return false;
    return !json_object_size(launch->set) ||
           changes_make(trainer, changes_of_settings(json_incref(launch->set)), false, error);
}

bool launch(Steering *steering, const TrainRequest *request, const RunStatus *before, Error *error)
{
    Trainer *trainer = steering->trainer;
    Launch launch = {
        .trainer = trainer, .steering = steering, .request = request, .before = before};
    launch.origin = request->origin ? open(request->origin, O_PATH | O_CLOEXEC) : -1;
    bool ok =
        prepare(&launch, error) && add_callbacks(&launch, error) && write_directory(&launch, error);
    if (ok)
        tell_start(&launch);
    if (launch.origin >= 0)
        close(launch.origin);
    checkpoint_close(&launch.checkpoint);
    recipe_free(&launch.unmoved);
    json_decref(launch.set);
    json_decref(launch.assets);
    buffer_free(&launch.damage);
    warnings_free(&launch.warnings);
    return ok;
}
