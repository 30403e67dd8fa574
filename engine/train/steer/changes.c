#include "engine/train/steer/changes.h"

#include <inttypes.h>

#include "engine/run/control/rates.h"

Rates changes_present_rates(const Trainer *trainer)
{
    const Groups *groups = &trainer->updater.groups;
    Rates rates = {.count = groups->count,
                   .warming_up =
                       schedule_is_warming_up(&trainer->updater.schedule, trainer->progress.step)};
    for (size_t i = 0; i < groups->count; i++) {
        const Group *group = &groups->items[i];
        TEXT_COPY(rates.groups[i].name, group->name);
        rates.groups[i].manual = group->manual;
        rates.groups[i].scheduled = rates.warming_up ? group->base_lr * group->plateau
                                                     : trainer_scheduled_rate(trainer, group);
    }
    return rates;
}

json_t *changes_of_rates(const Groups *groups, const char *text)
{
    json_t *factors = json_object();
    for (const Group *group = groups->items; group < groups->items + groups->count; group++)
        json_object_set_new(factors, group->name, json_from_number(group->manual));
    return json_pack("{so so}", "rates", factors, "text", json_from_text(text));
}

json_t *changes_of_settings(json_t *set)
{
    char text[512] = "set";
    const char *key;
    json_t *value;
    json_object_foreach (set, key, value)
        if (!json_is_null(value))
            text_append(text, sizeof text, " %s=%s", key, json_to_text(value));
    return json_pack("{so so}", "set", set, "text", json_from_text(text));
}

static bool sets(const json_t *set, const char *start)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)set, key, value)
        if (text_starts_with(key, start))
            return true;
    return false;
}

static PlanPosition position_of(Trainer *trainer)
{
    return plan_position(&trainer->updater.plan, &trainer->learner.source.train,
                         (uint64_t)trainer->recipe.seed, trainer->progress.step);
}

static bool try_settings(Trainer *trainer, json_t *entry, Error *error)
{
    const json_t *set = json_object_get(entry, "set");
    if (sets(set, "train.batch_") || sets(set, "train.accumulate"))
        journal_note_origin(entry, trainer->updater.plan.origin = position_of(trainer));
    if (!journal_apply_settings(&trainer->recipe, set, error) || !trainer_configure(trainer, error))
        return false;
    if (sets(set, "train.batch_size") && trainer->recipe.train.batch_tokens)
        return error_input(error, "this run's batches are of train.batch_tokens, so set that");
    return trainer->updater.plan.steps >= trainer->progress.step ||
           error_input(error,
                       "that would end the run at step %" PRId64 ", and it is at step %" PRId64
                       " already",
                       trainer->updater.plan.steps, trainer->progress.step);
}

/* After this, the next validation counts as the best, whatever its value. */
static void forget_best_value(Progress *progress)
{
    progress->best_value = NAN;
    progress->waited = progress->plateau_waited = 0;
}

static bool monitors_loss(const Monitor *monitor)
{
    for (size_t i = 0; i < monitor->count; i++)
        if (text_among(monitor->terms[i].name, "loss|train_loss"))
            return true;
    return false;
}

static bool apply_settings(Trainer *trainer, json_t *entry, size_t position, Error *error)
{
    const json_t *set = json_object_get(entry, "set");
    int64_t steps = trainer->updater.plan.steps;
    PlanPosition origin = trainer->updater.plan.origin;
    if (!try_settings(trainer, entry, error)) {
        trainer->updater.plan.origin = origin;
        Journal before = {trainer->journal.recipe, trainer->journal.entries, position};
        Error again;
        recipe_free(&trainer->recipe);
        if (!journal_recipe(&before, trainer->run->path.text, &trainer->recipe, &again) ||
            !trainer_configure(trainer, &again))
            live_run_fail(trainer->run, &again);
        return false;
    }
    /* A newly given rate resets the manual and plateau factors that applied to the old rate. */
    Groups *groups = &trainer->updater.groups;
    for (Group *group = groups->items; group < groups->items + groups->count; group++)
        if (json_object_get(set, text_label("optimizer.groups.%s.lr", group->name).text) ||
            (json_object_get(set, "optimizer.lr") &&
             group->base_lr == trainer->recipe.optimizer.lr))
            group->manual = group->plateau = 1;
    int64_t patience = trainer->recipe.eval.patience;
    if (trainer->updater.plan.steps != steps && patience && trainer->progress.waited >= patience)
        trainer->progress.waited = 0; /* a run that stopped early was asked to go on */
    if (sets(set, "loss.") && monitors_loss(&trainer->validator.evaluator.monitor))
        forget_best_value(&trainer->progress); /* new losses cannot be compared with old ones */
    return true;
}

/* A new epoch starts, and all that was learnt of the earlier rows is forgotten. */
static bool take_other_data(Trainer *trainer, json_t *entry, Error *error)
{
    Progress *progress = &trainer->progress;
    trainer->updater.plan.origin =
        (PlanPosition){progress->step, json_integer_value(json_object_get(entry, "data")), 0};
    journal_note_origin(entry, trainer->updater.plan.origin);
    metric_sums_clear(&trainer->validator.epoch);
    row_scores_clear(&trainer->validator.row_scores);
    forget_best_value(progress);
    progress->best_step = 0;
    progress->kept_step = progress->step + 1; /* a replay starts here */
    return trainer_configure(trainer, error);
}

/* Records a manual rise of the rate, so that a checkpoint from before it is kept for a rollback. */
static void note_rise(Trainer *trainer, const Groups *before)
{
    Progress *progress = &trainer->progress;
    const Groups *after = &trainer->updater.groups;
    bool has_risen = false;
    for (size_t i = 0; i < MIN(before->count, after->count); i++)
        has_risen |= after->items[i].base_lr * after->items[i].manual >
                     before->items[i].base_lr * before->items[i].manual;
    /* A rate that is given to a resume or a fork is the run's starting point, and not a rise. */
    if (!has_risen || trainer->run->status.state == RUN_STARTING)
        return;
    if (!progress->rise_began || progress->step + 1 - progress->rise_ended > RISE_GAP_STEPS)
        progress->rise_began = progress->step + 1;
    progress->rise_ended = progress->step + 1;
}

/* `position` is the entry's place in the journal. */
static bool apply(Trainer *trainer, json_t *entry, size_t position, bool by_hand, Error *outcome)
{
    const Groups before = trainer->updater.groups;
    const Rates rates_before = changes_present_rates(trainer);
    const json_t *set = json_object_get(entry, "set"), *rates = json_object_get(entry, "rates");
    int64_t steps = trainer->updater.plan.steps;
    if (json_object_get(entry, "data") && !take_other_data(trainer, entry, outcome))
        return false;
    if (set && !apply_settings(trainer, entry, position, outcome))
        return false;
    for (Group *group = trainer->updater.groups.items;
         group < trainer->updater.groups.items + trainer->updater.groups.count; group++)
        if (json_number_at(rates, group->name) >= 0)
            group->manual = json_number_at(rates, group->name);
    if (by_hand)
        note_rise(trainer, &before);
    if (json_object_get(entry, "skip"))
        trainer->progress.skip_step = trainer->progress.step + 1;
    if (json_object_get(entry, "stop") && trainer->run->ending == RUN_RUNNING)
        trainer->run->ending = RUN_STOPPED;
    error_set(outcome, ERROR_NONE, "%s%s", json_text_at(entry, "text"),
              trainer->updater.plan.steps == steps || trainer->recipe.schedule.cooldown.count
                  ? ""
                  : text_label("; schedule planned anew for %" PRId64 " steps",
                               trainer->updater.plan.steps)
                        .text);
    const Rates rates_after = changes_present_rates(trainer);
    trainer_mark(trainer, rates ? TAG_RATE : TAG_COMMAND,
                 rates && !set ? marks_of_rate_change(&rates_before, &rates_after)
                               : marks_of_settings(set),
                 "%s", outcome->message);
    return true;
}

/* While a run is starting, nothing is written until all of its settings have been checked. */
static void write_settings(Trainer *trainer)
{
    Error error;
    if (trainer->run->status.state != RUN_STARTING && !trainer_write_settings(trainer, &error))
        trainer_warn(trainer, "write-failed",
                     "%s; the change holds, and the next checkpoint will keep it", error.message);
}

bool changes_make(Trainer *trainer, json_t *entry, bool again, Error *outcome)
{
    /* A new length cancels a cooldown. */
    json_t *set = json_object_get(entry, "set");
    if (trainer->recipe.schedule.cooldown.count &&
        (sets(set, "train.epochs") || sets(set, "train.max_steps")) &&
        !sets(set, "schedule.cooldown"))
        json_object_set_new(set, "schedule.cooldown", json_null());
    if (!apply(trainer, entry, trainer->journal.position, !again, outcome)) {
        json_decref(entry);
        return false;
    }
    json_object_update_new(entry, json_pack("{sI sI sb}", "at", (json_int_t)trainer->progress.step,
                                            "scripted", (json_int_t)trainer->progress.scripted,
                                            "again", again));
    journal_yield_to(&trainer->journal, json_object_get(entry, "set"));
    journal_record(&trainer->journal, entry);
    /* A change of rate that will be made again need not be on disk. This matters because a callback
     * may make one at every step. */
    if (!again || json_object_get(entry, "set"))
        write_settings(trainer);
    return true;
}

void changes_catch_up(Trainer *trainer)
{
    Journal *journal = &trainer->journal;
    for (json_t *entry;
         (entry = journal_take_due(journal, trainer->progress.step, trainer->progress.scripted));) {
        Error outcome;
        if (!apply(trainer, entry, journal->position - 1,
                   !json_is_true(json_object_get(entry, "again")), &outcome)) {
            trainer_warn(trainer, "change-not-repeated", "cannot repeat \"%s\": %s",
                         json_text_at(entry, "text"), outcome.message);
            json_array_remove(journal->entries, --journal->position);
            write_settings(trainer);
        } else if (json_object_get(entry, "set")) {
            write_settings(trainer);
        }
    }
}
