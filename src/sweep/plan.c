#include "src/sweep/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/base/text_file.h"
#include "engine/data/source.h"
#include "engine/formats/run_files.h"
#include "engine/recipe/migration.h"
#include "engine/recipe/settings.h"
#include "engine/run/trust.h"
#include "engine/script/printed/printed.h"
#include "engine/script/process/invocation.h"
#include "engine/sweep/halving.h"
#include "src/recipes.h"

enum { RECIPE_BYTES = 1000000, QUICK_TO_READ = 1 << 20 };

TextList plan_words(const json_t *array, Arena *arena)
{
    const char **words = arena_alloc(arena, json_array_size(array) + 1, sizeof *words);
    for (size_t i = 0; words && i < json_array_size(array); i++)
        words[i] = json_to_text(json_array_get(array, i));
    return (TextList){words, words ? json_array_size(array) : 0};
}

/* A plan of 0.1.0 has no version. */
enum { PLAN_VERSION = 2 };

static const char *text_or_null(const json_t *plan, const char *key)
{
    return json_string_value(json_object_get(plan, key));
}

bool plan_trial_recipe(const json_t *plan, const json_t *chosen, Recipe *recipe, Error *error)
{
    const char *argument = json_text_at(plan, "argument"), *key;
    Options options = {.arguments = {&argument, 1},
                       .target = text_or_null(plan, "target"),
                       .text = text_or_null(plan, "text"),
                       .pretrained = text_or_null(plan, "pretrained"),
                       .valid = text_or_null(plan, "valid"),
                       .recipe_text = text_or_null(plan, "recipe")};
    json_t *all = json_copy(json_object_get(plan, "set")), *value;
    json_object_foreach ((json_t *)chosen, key, value)
        json_array_append_new(all, json_sprintf("%s=%s", key, json_to_text(value)));
    options.overrides = plan_words(all, &options.arena);
    *recipe = (Recipe){0};
    bool ok = (options.overrides.items || error_memory(error)) &&
              recipes_for_training(recipe, &options, error) &&
              /* So that all of a plan's trials read the data in the same way. */
              (json_object_get(plan, "version") ||
               (recipe_migrate(recipe, error) && recipe_finish(recipe, error)));
    options_free(&options);
    json_decref(all);
    return ok;
}

static bool has_code(const json_t *plan)
{
    const json_t *trials = json_object_get(plan, "trials");
    bool found = json_object_get(plan, "command");
    for (size_t i = 0; !found && i < json_array_size(trials); i++) {
        Recipe recipe;
        found = plan_trial_recipe(plan, json_array_get(trials, i), &recipe, &(Error){0}) &&
                recipe.callbacks.count;
        recipe_free(&recipe);
    }
    return found;
}

bool plan_enter(const json_t *plan, bool trusted, Error *error)
{
    if (chdir(json_text_at(plan, "folder")) != 0)
        return error_input(
            error, "the sweep was started in %s: %s; \"folder\" in its " RUN_SWEEP " names it",
            json_text_at(plan, "folder"), strerror(errno));
    char *text = json_dumps(plan, JSON_COMPACT | JSON_SORT_KEYS);
    bool ok = (text || error_memory(error)) &&
              (trust_allows(text, false) || !has_code(plan) || trust_allows(text, trusted) ||
               error_input(error, "the sweep has a command or callbacks that you have not run "
                                  "before; read its " RUN_SWEEP ", and add --trust to run them"));
    free(text);
    return ok;
}

static bool add_words(json_t *array, TextList words, Error *error)
{
    for (size_t i = 0; i < words.count; i++)
        if (json_array_append_new(array, json_string(words.items[i])) != 0)
            return error_input(
                error, "\"%s\" is not UTF-8",
                text_excerpt(secrets_mask_word(i ? words.items[i - 1] : "", words.items[i]).text)
                    .text);
    return true;
}

/* A name with no role, such as "accuracy", is looked for among the validation metrics first. */
static Label monitor_tag(const char *monitor)
{
    Label tag = printed_tag(monitor);
    bool is_held_out = text_starts_with(tag.text, "valid/") || text_starts_with(tag.text, "test/");
    if (strchr(monitor, '/') && !is_held_out)
        return text_label("%s", monitor);
    return text_starts_with(tag.text, "script/") ? text_label("%s", tag.text + strlen("script/"))
                                                 : tag;
}

/* The seed applies to the sweep itself. The other settings also go to `stoker run`, so that each
 * trial keeps its best weights by the sweep's monitor. */
static bool plan_script(json_t *plan, const Options *options, Error *error)
{
    const char *monitor = "loss", *mode = "auto";
    json_t *set = json_object_get(plan, "set");
    for (size_t i = 0; i < options->overrides.count; i++) {
        const char *given = options->overrides.items[i],
                   *value = strchrnul(given, '=') + (strchr(given, '=') != NULL);
        if (text_starts_with(given, "eval.monitor="))
            monitor = value;
        else if (text_starts_with(given, "eval.mode="))
            mode = value;
        if (!text_starts_with(given, "seed=") && !add_words(set, (TextList){&given, 1}, error))
            return false;
    }
    int direction = text_equal(mode, "auto") ? printed_direction(monitor)
                                             : text_equal(mode, "max") - text_equal(mode, "min");
    if (!direction)
        return error_input(error,
                           "say whether \"%s\" should rise or fall: --set eval.mode=max or min",
                           text_excerpt(monitor).text);
    json_object_update_new(plan, json_pack("{s[] so sb}", "command", "monitor",
                                           json_from_text(monitor_tag(monitor).text), "maximise",
                                           direction > 0));
    Arena arena = {0};
    Invocation invocation = {0};
    json_t *filled = NULL;
    bool ok = (!(options->target || options->text || options->pretrained || options->valid) ||
               error_input(error, "a script reads its own data")) &&
              add_words(json_object_get(plan, "command"), options->arguments, error) &&
              (filled = space_fill(json_object_get(plan, "command"),
                                   json_array_get(json_object_get(plan, "trials"), 0), 1, error)) &&
              invocation_make(&invocation, options->arguments, error) &&
              invocation_apply_overrides(&invocation, plan_words(set, &arena), error);
    if (ok)
        json_object_set_new(plan, "name", json_from_text(invocation_name(&invocation).text));
    json_decref(filled);
    invocation_free(&invocation);
    arena_free(&arena);
    return ok;
}

/* A small file is read now, so that a wrong column is one error and not one for each trial. */
static bool check_data(const Recipe *recipe, Error *error)
{
    struct stat about = {.st_mode = S_IFREG};
    const char *path = recipe->data.train;
    if (*path && (stat(path, &about) != 0 || file_stream_is_passing(path) ||
                  !(S_ISREG(about.st_mode) || S_ISDIR(about.st_mode))))
        return error_input(error, "%s is not a file that each trial could read", path);
    Source source = {0};
    bool ok = about.st_size > QUICK_TO_READ || text_ends_with(path, ".gz") ||
              *recipe->model.pretrained ||
              source_open(&source, recipe, NULL, NULL, (PhaseListener){0}, error);
    source_close(&source);
    return ok;
}

/* A trial's settings are applied through --set, so an error in them is reworded to name --vary. */
static bool blame_vary(const json_t *plan, Error *error)
{
    const Error given = *error;
    Recipe recipe = {0};
    json_t *fold =
        json_pack("{sO*}", KEY_FOLD,
                  json_object_get(json_array_get(json_object_get(plan, "trials"), 0), KEY_FOLD));
    if (json_object_size(fold) && text_starts_with(given.message, ORIGIN_OVERRIDE ": " KEY_FOLD))
        error_input(error, "--folds%s", given.message + strlen(ORIGIN_OVERRIDE));
    else if (text_starts_with(given.message, ORIGIN_OVERRIDE) &&
             plan_trial_recipe(plan, fold, &recipe, &(Error){0}))
        error_input(error, "--vary%s", given.message + strlen(ORIGIN_OVERRIDE));
    json_decref(fold);
    recipe_free(&recipe);
    return false;
}

static bool check_trials(json_t *plan, Error *error)
{
    const json_t *trials = json_object_get(plan, "trials"), *first = json_array_get(trials, 0);
    if (json_object_get(first, "eval.monitor") || json_object_get(first, "eval.mode"))
        return error_input(error, "--vary: the trials must have one monitor, to be compared by");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(trials); i++) {
        Recipe recipe;
        ok = (plan_trial_recipe(plan, json_array_get(trials, i), &recipe, error) ||
              blame_vary(plan, error)) &&
             (i || check_data(&recipe, error));
        if (ok && !i)
            json_object_set_new(plan, "name", json_from_text(recipe.name));
        recipe_free(&recipe);
    }
    return ok;
}

static bool plan_recipe(json_t *plan, const Options *options, Error *error)
{
    const char *path = options->arguments.items[0];
    if (options->arguments.count > 1)
        return error_input(error, "give one recipe or table; a script's command goes after --");
    Buffer text = {0};
    bool ok = (!path_exists(path) || !recipes_is_recipe(path) ||
               text_file_read(path, RECIPE_BYTES, &text, error)) &&
              add_words(json_object_get(plan, "set"), options->overrides, error) &&
              (!options->folds ||
               json_array_append_new(json_object_get(plan, "set"),
                                     json_sprintf("data.folds=%d", (int)options->folds)) == 0) &&
              (json_object_update_new(
                   plan, json_pack("{si ss ss* ss* ss* ss* ss*}", "version", PLAN_VERSION,
                                   "argument", path, "recipe", text.data, "target", options->target,
                                   "text", options->text, "pretrained", options->pretrained,
                                   "valid", options->valid)) == 0 ||
               error_input(error, "a sweep's files and columns need names in UTF-8")) &&
              check_trials(plan, error);
    buffer_free(&text);
    return ok;
}

static uint64_t seed_of(const Options *options)
{
    int64_t seed = 1;
    for (size_t i = 0; i < options->overrides.count; i++)
        if (text_starts_with(options->overrides.items[i], "seed="))
            number_parse_integer(options->overrides.items[i] + strlen("seed="), &seed);
    return (uint64_t)seed;
}

/* A mean over seeds or folds needs every trial to finish, so such a sweep is not pruned. */
json_t *plan_from_options(const Options *options, Error *error)
{
    const SpaceRequest space = {options->varied, options->trials, seed_of(options),
                                !options->before_dashes, options->folds};
    const char *launcher = options->launcher ? options->launcher : "local";
    bool seeds = options->folds > 0;
    if (options->folds && (space.of_script || options->folds < 2 || options->folds > MOST_FOLDS)) {
        error_set(error, ERROR_INPUT, "--folds: give from 2 to %d, with a recipe or a table",
                  MOST_FOLDS);
        return NULL;
    }
    for (size_t i = 0; i < options->varied.count; i++)
        seeds |= text_starts_with(options->varied.items[i], "seed=") &&
                 !strstr(options->varied.items[i], "..");
    json_t *trials =
        text_among(launcher, "local|slurm") || error_input(error, "--launcher: give local or slurm")
            ? space_trials(&space, error)
            : NULL;
    if (!trials)
        return NULL;
    json_t *plan = json_pack(
        "{si so ss sb sI s[] so}", "format", RUN_FORMAT, "folder",
        json_from_text(path_absolute(".").text), "launcher", launcher, "seeds", seeds, "rungs",
        (json_int_t)(options->no_prune || seeds ? 0 : halving_rungs(json_array_size(trials))),
        "set", "trials", trials);
    if ((plan || error_memory(error)) &&
        (space.of_script ? plan_script : plan_recipe)(plan, options, error))
        return plan;
    json_decref(plan);
    return NULL;
}
