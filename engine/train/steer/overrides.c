#include "engine/train/steer/overrides.h"

#include "engine/recipe/value.h"
#include "engine/run/directory.h"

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

/* Why a setting cannot change. The first row that matches the start of its name applies. */
static const struct {
    const char *start, *reason;
    bool keeps_shapes;
} fixed[] = {
    {"data.", "it decides what the data means", false},
    {"model.embed_reg", "it decides how the gradient is laid out", true},
    {"model.net_reg", "it decides the parts of the loss", true},
    {"model.", "it decides the model's layers", false},
    {"loss.", "it decides the model's outputs", false},
    {"optimizer.", "the optimizer's state belongs to it", true},
    {"eval.", "the best weights so far were chosen without it", true},
    {"", "the run so far depends on it", true},
};

static bool refuse_fixed(const char *run, const Setting *setting, const char *assignment,
                         Error *error)
{
    size_t i = 0;
    while (!text_starts_with(setting->name, fixed[i].start))
        i++;
    Path place = path_absolute(run);
    return error_input(
        error,
        "%s cannot change once a run has begun, because %s; start a new run: `stoker train %s "
        "--set %s`%s%s",
        setting->name, fixed[i].reason, path_quoted(path_join(place.text, RUN_RECIPE).text).text,
        path_quoted(assignment).text,
        fixed[i].keeps_shapes
            ? ", which keeps the weights of a run that has ended with --set model.init="
            : "",
        fixed[i].keeps_shapes ? path_quoted(place.text).text : "");
}

bool overrides_check_live(const char *run, const char *assignment, Error *error)
{
    const Setting *setting = setting_holding(key_of(assignment).text);
    if (!setting || !setting->adjustable ||
        !(setting->type == SETTING_PATH || text_among(setting->name, "callbacks|log.formats")))
        return true;
    return error_input(
        error,
        "%s cannot change in a live run, which has opened its files; use `stoker fork %s --set %s`",
        setting->name, path_quoted(path_absolute(run).text).text, path_quoted(assignment).text);
}

json_t *overrides_sort(Journal *journal, const char *run, TextList overrides, bool from_program,
                       Error *error)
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
        /* The base model of LoRA adapters may be moved, as data may. Its hash shows whether it is
         * still the same. */
        bool moves = setting && setting->type == SETTING_PATH &&
                     (setting->adjustable ||
                      (trial.lora.rank && text_equal(setting->name, "model.pretrained")));
        if (!try_override(&trial, setting, assignment, &changed, error) || !setting) {
            ok = false;
        } else if (!setting->adjustable && !moves && changed) {
            ok = refuse_fixed(run, setting, assignment, error);
        } else if (moves) {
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
