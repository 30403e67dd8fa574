#include "engine/train/steer/changes.h"

#include "engine/recipe/value.h"
#include <inttypes.h>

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
    return trainer->updater.plan.steps >= trainer->progress.step ||
           error_input(error,
                       "that would end the run at step %" PRId64 ", and it is at step %" PRId64
                       " already",
                       trainer->updater.plan.steps, trainer->progress.step);
}

static bool apply_settings(Trainer *trainer, const json_t *set, size_t position, Error *error)
{
    int64_t steps = trainer->updater.plan.steps;
    if (!try_settings(trainer, set, error)) {
        Journal before = {trainer->journal.recipe, trainer->journal.entries, position};
        Error again;
        recipe_free(&trainer->recipe);
        if (!journal_recipe(&before, trainer->run->path.text, &trainer->recipe, &again) ||
            !trainer_configure(trainer, &again))
            live_run_fail(trainer->run, &again);
        return false;
    }
    /* A rate that is given wins over what has been made of the old one. */
    Groups *groups = &trainer->updater.groups;
    for (Group *group = groups->items; group < groups->items + groups->count; group++)
        if (json_object_get(set, text_label("optimizer.groups.%s.lr", group->name).text) ||
            (json_object_get(set, "optimizer.lr") &&
             group->base_lr == trainer->recipe.optimizer.lr))
            group->manual = group->plateau = 1;
    int64_t patience = trainer->recipe.eval.patience;
    if (trainer->updater.plan.steps > steps && patience && trainer->progress.waited >= patience)
        trainer->progress.waited = 0; /* a run that stopped early was asked to go on */
    return true;
}

/* `position` is the entry's place in the journal. */
static bool apply(Trainer *trainer, const json_t *entry, size_t position, Error *outcome)
{
    const json_t *set = json_object_get(entry, "set"), *rates = json_object_get(entry, "rates");
    int64_t steps = trainer->updater.plan.steps;
    if (set && !apply_settings(trainer, set, position, outcome))
        return false;
    for (Group *group = trainer->updater.groups.items;
         group < trainer->updater.groups.items + trainer->updater.groups.count; group++)
        if (json_number_at(rates, group->name) >= 0)
            group->manual = json_number_at(rates, group->name);
    if (json_object_get(entry, "skip"))
        trainer->progress.skip_step = trainer->progress.step + 1;
    if (json_object_get(entry, "stop") && trainer->run->ending == RUN_RUNNING)
        trainer->run->ending = RUN_STOPPED;
    error_set(outcome, ERROR_NONE, "%s%s", json_text_at(entry, "text"),
              trainer->updater.plan.steps == steps
                  ? ""
                  : text_label("; schedule planned anew for %" PRId64 " steps",
                               trainer->updater.plan.steps)
                        .text);
    trainer_tell(trainer, rates ? TAG_RATE : TAG_COMMAND, "%s", outcome->message);
    return true;
}

/* While a run starts, its files wait until all of its settings have proved sound. */
static void write_settings(Trainer *trainer)
{
    Error error;
    if (trainer->run->status.state != RUN_STARTING && !trainer_write_settings(trainer, &error))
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

/* Applies an override to `trial`, and says whether that changed anything. */
static bool try_override(Recipe *trial, const Setting *setting, const char *assignment,
                         bool *changed, Error *error)
{
    Buffer before = {0}, after = {0};
    if (setting)
        value_write(trial, setting, &before);
    bool ok = recipe_override(trial, assignment, error) && setting;
    if (ok)
        value_write(trial, setting, &after);
    *changed = !(before.data && after.data && text_equal(before.data, after.data));
    buffer_free(&before);
    buffer_free(&after);
    return ok;
}

static Label key_of(const char *assignment)
{
    Label given = text_label("%.*s", (int)strcspn(assignment, "="), assignment);
    return text_label("%s", text_trim(given.text));
}

static bool is_superseded(TextList overrides, size_t index)
{
    for (size_t later = index + 1; later < overrides.count; later++)
        if (text_equal(key_of(overrides.items[later]).text, key_of(overrides.items[index]).text))
            return true;
    return false;
}

static bool is_in_first_recipe(const Journal *journal, const char *run, const char *assignment)
{
    Label key = key_of(assignment);
    Recipe first = {0};
    bool changed = true;
    if (journal_recipe(&(Journal){.recipe = journal->recipe}, run, &first, &(Error){0}))
        try_override(&first, setting_holding(key.text), assignment, &changed, &(Error){0});
    recipe_free(&first);
    return !changed;
}

json_t *changes_sort_overrides(Journal *journal, const char *run, TextList overrides,
                               bool from_program, Error *error)
{
    Recipe first = {0}, trial = {0};
    json_t *set = json_object();
    bool ok = journal_recipe(&(Journal){.recipe = journal->recipe}, run, &first, error) &&
              journal_recipe(journal, run, &trial, error);
    for (size_t i = 0; ok && i < overrides.count; i++) {
        const char *assignment = overrides.items[i];
        Label key = key_of(assignment);
        const Setting *setting = setting_holding(key.text);
        bool changed;
        if (is_superseded(overrides, i) ||
            (from_program && is_in_first_recipe(journal, run, assignment)))
            continue;
        if (!try_override(&trial, setting, assignment, &changed, error) || !setting) {
            ok = false;
        } else if (!setting->adjustable && changed) {
            ok = error_input(error, "--set: %s cannot change once a run has begun; start a new run",
                             setting->name);
        } else if (setting->adjustable && setting->type == SETTING_PATH) {
            ok = recipe_override(&first, assignment, error) &&
                 journal_set_recipe(journal, &first, error);
        } else if (setting->adjustable && (changed || !from_program)) {
            const char *value = strchr(assignment, '=') + 1;
            json_object_set_new(set, key.text, json_from_text(value + strspn(value, " ")));
        }
    }
    bool monitored = ok && *trial.eval.monitor;
    ok = ok && recipe_finish(&trial, error);
    if (ok && !monitored && *trial.eval.monitor)
        ok = error_input(error,
                         "--set: eval.patience needs eval.monitor, and the run began without one");
    recipe_free(&first);
    recipe_free(&trial);
    if (ok)
        return set;
    json_decref(set);
    return NULL;
}
