#include "engine/train/steer/changes.h"

#include <inttypes.h>

static const JsonField group_fields[] = {JSON_FIELD(Group, manual), JSON_FIELD(Group, plateau),
                                         JSON_FIELD(Group, idle)};

json_t *changes_save_groups(const Groups *groups)
{
    json_t *saved = json_object();
    for (const Group *group = groups->items; group < groups->items + groups->count; group++)
        json_object_set_new(saved, group->name,
                            json_from_fields(group, group_fields, COUNT_OF(group_fields)));
    return saved;
}

void changes_restore_groups(Groups *groups, const json_t *saved)
{
    for (Group *group = groups->items; group < groups->items + groups->count; group++) {
        json_to_fields(json_object_get(saved, group->name), group, group_fields,
                       COUNT_OF(group_fields));
        if (isnan(group->manual + group->plateau + group->idle)) {
            group->manual = group->plateau = 1;
            group->idle = 0;
        }
    }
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

static bool try_settings(Trainer *trainer, const json_t *set, Error *error)
{
    if (!journal_apply_settings(&trainer->recipe, set, error) || !trainer_configure(trainer, error))
        return false;
    return trainer->plan.steps >= trainer->progress.step ||
           error_input(error,
                       "that would end the run at step %" PRId64 ", and it is at step %" PRId64
                       " already",
                       trainer->plan.steps, trainer->progress.step);
}

static bool apply_settings(Trainer *trainer, const json_t *set, size_t position, Error *error)
{
    int64_t steps = trainer->plan.steps;
    if (!try_settings(trainer, set, error)) {
        Journal before = {trainer->journal.recipe, trainer->journal.entries, position};
        Error again;
        recipe_free(&trainer->recipe);
        if (!journal_recipe(&before, trainer->run.text, &trainer->recipe, &again) ||
            !trainer_configure(trainer, &again))
            trainer_fail(trainer, &again);
        return false;
    }
    /* A rate that is given wins over what has been made of the old one. */
    Groups *groups = &trainer->groups;
    for (Group *group = groups->items; group < groups->items + groups->count; group++)
        if (json_object_get(set, text_label("optimizer.groups.%s.lr", group->name).text) ||
            (json_object_get(set, "optimizer.lr") &&
             group->base_lr == trainer->recipe.optimizer.lr))
            group->manual = group->plateau = 1;
    int64_t patience = trainer->recipe.eval.patience;
    if (trainer->plan.steps > steps && patience && trainer->progress.waited >= patience)
        trainer->progress.waited = 0; /* a run that stopped early was asked to go on */
    return true;
}

/* `position` is the entry's place in the journal. */
static bool apply(Trainer *trainer, const json_t *entry, size_t position, Error *outcome)
{
    const json_t *set = json_object_get(entry, "set"), *rates = json_object_get(entry, "rates");
    int64_t steps = trainer->plan.steps;
    if (set && !apply_settings(trainer, set, position, outcome))
        return false;
    for (Group *group = trainer->groups.items;
         group < trainer->groups.items + trainer->groups.count; group++)
        if (json_number_at(rates, group->name) >= 0)
            group->manual = json_number_at(rates, group->name);
    if (json_object_get(entry, "skip"))
        trainer->progress.skip_step = trainer->progress.step + 1;
    if (json_object_get(entry, "stop") && trainer->ending == RUN_RUNNING)
        trainer->ending = RUN_STOPPED;
    trainer->unsaved = true;
    error_set(outcome, ERROR_NONE, "%s%s", json_text_at(entry, "text"),
              trainer->plan.steps == steps
                  ? ""
                  : text_label("; schedule planned anew for %" PRId64 " steps", trainer->plan.steps)
                        .text);
    trainer_tell(trainer, rates ? TAG_RATE : TAG_COMMAND, "%s", outcome->message);
    return true;
}

/* While a run starts, its files wait until all of its settings have proved sound. */
static void write_settings(Trainer *trainer)
{
    Error error;
    if (trainer->status.state != RUN_STARTING && !trainer_write_settings(trainer, &error))
        trainer_tell(trainer, TAG_WARNING,
                     "%s; the change holds, and the next checkpoint will keep it", error.message);
}

bool changes_make(Trainer *trainer, json_t *entry, bool again, Error *outcome)
{
    if (!apply(trainer, entry, trainer->journal.position, outcome)) {
        json_decref(entry);
        return false;
    }
    json_object_update_new(entry, json_pack("{sI sI sb}", "at", (json_int_t)trainer->progress.step,
                                            "scripted", (json_int_t)trainer->progress.scripted,
                                            "again", again));
    journal_yield_to(&trainer->journal, json_object_get(entry, "set"));
    journal_record(&trainer->journal, entry);
    /* What will be made again need not be on disk, and a callback may make a change every step. */
    if (!again || json_object_get(entry, "set"))
        write_settings(trainer);
    return true;
}

void changes_catch_up(Trainer *trainer)
{
    Journal *journal = &trainer->journal;
    for (const json_t *entry;
         (entry = journal_take_due(journal, trainer->progress.step, trainer->progress.scripted));) {
        Error outcome;
        if (!apply(trainer, entry, journal->position - 1, &outcome)) {
            trainer_tell(trainer, TAG_WARNING, "cannot repeat \"%s\": %s",
                         json_text_at(entry, "text"), outcome.message);
            json_array_remove(journal->entries, --journal->position);
            write_settings(trainer);
        } else if (json_object_get(entry, "set")) {
            write_settings(trainer);
        }
    }
}
