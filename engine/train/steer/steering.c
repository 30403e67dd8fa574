#include "engine/train/steer/steering.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/learner/generation.h"
#include "engine/run/directory.h"
#include "engine/run/host/nonfinite.h"
#include "engine/train/steer/changes.h"
#include "engine/train/steer/divergence.h"
#include "engine/train/steer/full_disk.h"
#include "engine/train/steer/rescue.h"

enum { ANSWER_TOKENS = 128 };

static bool pause_run(void *worker, const Command *command, Error *outcome)
{
    Steering *steering = worker;
    (void)command;
    steering->awaits_room = false;
    return obey_pause(steering->trainer->run, outcome);
}

static bool continue_run(void *worker, const Command *command, Error *outcome)
{
    Steering *steering = worker;
    Trainer *trainer = steering->trainer;
    bool skips = trainer->progress.diverged;
    (void)command;
    /* The same weights and examples would fail again. */
    if (skips)
        changes_make(trainer,
                     json_pack("{sb ss}", "skip", true, "text", "continued past the update"), false,
                     outcome);
    trainer->progress.diverged = steering->awaits_room = false;
    return obey_continue(trainer->run, skips ? NULL : "continued", outcome);
}

static bool save_by_hand(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    (void)command;
    trainer->progress.kept_step = trainer->progress.step + 1;
    if (!trainer_save(trainer, outcome)) {
        trainer_warn(trainer, "save-failed", "%s", outcome->message);
        return false;
    }
    return obey_done(outcome, "saved %s", run_checkpoint_path(".", trainer->progress.step).text);
}

static bool evaluate(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    (void)command;

    if (!trainer_validate(trainer, true, outcome))
        return false;
    error_set(outcome, ERROR_NONE, "step %" PRId64 ": ", trainer->progress.step);
    metrics_append(outcome->message, sizeof outcome->message, &trainer->progress.latest);
    return true;
}

static bool stop(void *worker, const Command *command, Error *outcome)
{
    return obey_stop(steering_trainer(worker)->run, command, outcome);
}

static bool change_rate(void *worker, const Command *command, Error *outcome)
{
    Steering *steering = worker;
    Trainer *trainer = steering->trainer;
    Groups groups = trainer->updater.groups;
    Rates rates = changes_present_rates(steering->trainer);
    if (!rates_change(&rates, &steering->rates, command, outcome))
        return false;
    for (size_t i = 0; i < groups.count; i++)
        groups.items[i].manual = rates.groups[i].manual;
    return changes_make(trainer, changes_of_rates(&groups, outcome->message),
                        command->by == BY_PROGRAM, outcome);
}

/* Answers a question with the language model. Training waits meanwhile, so the reply is kept
 * short. */
static bool answer(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    Learner *learner = &trainer->learner;
    Generation generation = {.most_tokens =
                                 MIN(ANSWER_TOKENS, (size_t)trainer->recipe.eval.reply_tokens),
                             .turn = (uint64_t)trainer->progress.step};
    trainer_set_phase(trainer, "answering");
    bool ok = generation_add_question(&generation, &learner->source, command->text, outcome) &&
              generation_run(&generation, learner, outcome);
    if (ok) {
        error_set(outcome, ERROR_NONE, "%s%s", generation.texts[0].data,
                  generation_is_cut(&generation, 0) ? "..." : "");
        trainer_tell(trainer, TAG_NOTE, "asked \"%s\": %s", text_excerpt(command->text).text,
                     outcome->message);
    }
    trainer_set_phase(trainer, "");
    generation_free(&generation);
    return ok;
}

static bool show_batch(void *worker, const Command *command, Error *outcome)
{
    (void)command;
    return trainer_store_batch(steering_trainer(worker), "", outcome) &&
           obey_done(outcome, "stored the batch");
}

/* A rollback also puts the rates back as they were at its checkpoint. */
static void tell_rate_undone(const Steering *steering, const Groups *before, Error *outcome)
{
    const Groups *after = &steering->trainer->updater.groups;
    const Rates rates = changes_present_rates(steering->trainer);
    for (size_t i = 0; i < MIN(before->count, after->count); i++) {
        if (before->items[i].manual == after->items[i].manual &&
            before->items[i].base_lr == after->items[i].base_lr)
            continue;
        text_append(outcome->message, sizeof outcome->message, "; the rate is back at %s%s%s%s",
                    number_rate(rates.groups[i].scheduled * rates.groups[i].manual).text,
                    i ? " for " : "", i ? rates.groups[i].name : "",
                    rates.warming_up ? " after warm-up" : "");
        return;
    }
}

static bool roll_back(void *worker, const Command *command, Error *outcome)
{
    Steering *steering = worker;
    Trainer *trainer = steering->trainer;
    bool to_before = command->count == FROM_NEWEST && trainer->progress.diverged;
    const Groups before = trainer->updater.groups;
    if (!steering_roll_back(steering,
                            to_before ? divergence_rollback_step(trainer) : command->count, false,
                            outcome))
        return false;
    live_run_forget_trouble(trainer->run);
    steering->awaits_room = false;
    trainer->run->paused = true;
    error_set(outcome, ERROR_NONE, "rolled back to step %" PRId64 ", and paused",
              trainer->progress.step);
    tell_rate_undone(steering, &before, outcome);
    return true;
}

/* Also clears the other limit on the length, so that a user who asks for N epochs gets N. */
static bool set_length(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    const char *keys[] = {"train.max_steps", "train.epochs"};
    bool epochs = command->kind == COMMAND_EPOCHS;
    json_t *set = json_pack("{ss sn}", keys[epochs], text_label("%" PRId64, command->count).text,
                            keys[!epochs]);
    return changes_make(trainer, changes_of_settings(set), command->by == BY_PROGRAM, outcome);
}

/* While the model is being built, the data is not known yet, so the command waits and is not
 * refused. */
static const char *eval_refusal(const void *worker)
{
    const Learner *learner = &steering_trainer(worker)->learner;
    return !learner->model.family || learner->source.valid.rows ? ""
                                                                : "the run has no validation data";
}

static const char *input_refusal(const void *worker)
{
    const Learner *learner = &steering_trainer(worker)->learner;
    return !learner->model.family || learner->model.family->generate
               ? ""
               : "only a language model, or a script under `stoker run`, takes input";
}

static int64_t present_step(const void *worker)
{
    return steering_trainer(worker)->progress.step;
}

static void publish(void *worker)
{
    callbacks_notify(steering_trainer(worker), BEFORE_WAIT);
    trainer_publish(steering_trainer(worker));
}

const RunControls steering_controls = {
    .type = BUILT_IN_RUN,
    .abilities =
        {
            [COMMAND_PAUSE] = {pause_run},
            [COMMAND_CONTINUE] = {continue_run},
            [COMMAND_CHECKPOINT] = {save_by_hand},
            [COMMAND_EVAL] = {evaluate, eval_refusal},
            [COMMAND_STOP] = {stop},
            [COMMAND_LR] = {change_rate},
            [COMMAND_ROLLBACK] = {roll_back},
            [COMMAND_EPOCHS] = {set_length},
            [COMMAND_STEPS] = {set_length},
            [COMMAND_INPUT] = {answer, input_refusal},
            [COMMAND_TRY_LR] = {rescue_try_rates},
            [COMMAND_FINISH] = {rescue_finish},
            [COMMAND_DROP] = {rescue_drop},
            [COMMAND_SET] = {rescue_set},
            [COMMAND_BATCH] = {show_batch},
        },
    .step = present_step,
    .publish = publish,
    .unwatched_policy = "stop",
    .retry_at_half_rate = divergence_retry_at_half_rate,
};

bool steering_start(Steering *steering, bool replaying, Error *error)
{
    Trainer *trainer = steering->trainer;
    steering->replaying = replaying;
    if (!timeline_read(&steering->timeline, &trainer->recipe, error))
        return false;
    for (size_t i = 0; i < steering->timeline.count; i++) {
        const char *group = steering->timeline.items[i].command.group.text;
        if (*group && !groups_find(&trainer->updater.groups, group, error))
            return recipe_blame(&trainer->recipe, "script", error);
    }
    return true;
}

void steering_free(Steering *steering)
{
    free(steering->timeline.items);
}

/* A replay must not wait for anyone, and its journal says where it stops. */
static void obey_program(Steering *steering, const Command *command)
{
    if (!steering->replaying || (command->kind != COMMAND_PAUSE && command->kind != COMMAND_STOP))
        obey(steering->trainer->run, command);
}

void steering_obey_callbacks(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    /* The commands are copied, because carrying one out can call the callbacks again. Any commands
     * that they give then wait until the next call. */
    Command asked[MOST_CALLBACK_COMMANDS];
    size_t count = trainer->callbacks.command_count;
    memcpy(asked, trainer->callbacks.commands, count * sizeof *asked);
    trainer->callbacks.command_count = 0;
    for (size_t i = 0; i < count && trainer->run->ending != RUN_FAILED; i++)
        obey_program(steering, &asked[i]);
}

static void follow_timeline(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    Progress *progress = &trainer->progress;
    changes_catch_up(trainer);
    while (trainer->run->ending == RUN_RUNNING &&
           (size_t)progress->scripted < steering->timeline.count &&
           steering->timeline.items[progress->scripted].at <= progress->step) {
        const Command *command = &steering->timeline.items[progress->scripted++].command;
        obey_program(steering, command);
        changes_catch_up(trainer);
    }
}

static void save_if_deleted(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    Error error;
    bool known = trainer->saver.lacks_files;
    trainer_check_folder(trainer);
    if (known || !trainer->saver.lacks_files || !trainer_is_unsaved(trainer))
        return;
    if (!trainer_save(trainer, &error))
        full_disk_handle(steering, &error);
    trainer_publish(trainer);
}

void steering_attend(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    steering_obey_callbacks(steering);
    for (follow_timeline(steering); trainer->run->ending == RUN_RUNNING;
         follow_timeline(steering)) {
        Command command;
        save_if_deleted(steering);
        if (queue_take(trainer->run->queue, &command, trainer->run->paused ? 1 : 0)) {
            obey(trainer->run, &command);
            if (trainer->run->ending == RUN_RUNNING)
                steering_obey_callbacks(steering);
        } else if (!trainer->run->paused) {
            return;
        } else if (!ranks_check(trainer->learner.ranks, &(Error){0})) {
            live_run_fail(trainer->run, &trainer->learner.ranks->failure);
        } else if (steering->awaits_room && full_disk_is_over(trainer)) {
            obey(trainer->run, &(Command){.kind = COMMAND_CONTINUE, .reply = -1});
        } else {
            nonfinite_check_pause(trainer->run);
        }
    }
}
