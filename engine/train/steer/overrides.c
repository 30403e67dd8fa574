/* Which settings may change in a run that has begun. */
#include "engine/recipe/value.h"
#include "engine/train/job/launch.h"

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

json_t *launch_sort_overrides(Journal *journal, const JobRequest *request, Error *error)
{
    const char *run = request->origin;
    TextList overrides = request->overrides;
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
            (request->from_program && is_in_first_recipe(journal, run, assignment)))
            continue;
        if (!try_override(&trial, setting, assignment, &changed, error) || !setting) {
            ok = false;
        } else if (!setting->adjustable && changed) {
            ok = error_input(error, "--set: %s cannot change once a run has begun; start a new run",
                             setting->name);
        } else if (setting->adjustable && setting->type == SETTING_PATH) {
            ok = recipe_override(&first, assignment, error) &&
                 journal_set_recipe(journal, &first, error);
        } else if (setting->adjustable && (changed || !request->from_program)) {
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
