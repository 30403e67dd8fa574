#include "engine/run/list/dependents.h"

#include <stdlib.h>

#include "engine/base/json.h"
#include "engine/recipe/value.h"
#include "engine/run/directory.h"
#include "engine/run/list/ledger.h"
#include "engine/run/list/recipe_lines.h"
#include "engine/run/status.h"

enum { MOST_BYTES = 1 << 24 };

#define WORD_SEPARATORS " \t\n=,;\"'[]"

/* What is about to be deleted or moved. */
typedef struct Loss {
    const Dictionary *runs;
    RunPart part;
    const char *needed; /* the member of `runs` that was last found to be needed */
} Loss;

/* Whether the absolute `path` would be lost. When a run's folder is given as a model, the path
 * means the weights in that folder. */
static bool takes_away(Loss *loss, const char *path)
{
    Path weights = path_join(path, RUN_MODEL);
    path = path_exists(weights.text) && run_exists(path) ? weights.text : path;
    for (size_t i = 0; i < loss->runs->count; i++) {
        const char *run = loss->runs->words[i];
        if (text_starts_with(path, run) && path[strlen(run)] == '/' && path_exists(path) &&
            contents_include(run, loss->part, path + strlen(run) + 1)) {
            loss->needed = run;
            return true;
        }
    }
    return false;
}

/* The paths in a stored recipe are absolute, so this searches the setting for each run's path as a
 * recipe would spell it. */
static bool setting_needs(Loss *loss, const RecipeCursor *cursor)
{
    bool found = false;
    for (size_t i = 0; !found && i < loss->runs->count; i++) {
        Buffer quoted = {0};
        value_write_text(loss->runs->words[i], &quoted);
        const char *end = cursor->value + cursor->length;
        size_t length = quoted.length - strlen("\"");
        for (const char *at = cursor->value;
             !found && !quoted.failed &&
             (at = memmem(at, (size_t)(end - at), quoted.data, length));) {
            at += length;
            found = takes_away(
                loss, path_format("%s%.*s", loss->runs->words[i], (int)strcspn(at, "\""), at).text);
        }
        buffer_free(&quoted);
    }
    return found;
}

static bool has_own_weights(const char *run)
{
    CheckpointList list = run_checkpoints(run);
    free(list.steps);
    return list.count || path_exists(path_join(run, RUN_MODEL).text);
}

/* Returns the built-in run's setting that names a file about to be lost, or "". */
static Label recipe_needs(Loss *loss, const char *run)
{
    Buffer text = {0};
    Label lasting = {""}, at_start = {""};
    bool has_adapters = false;
    file_read_from(path_join(run, RUN_RECIPE).text, 0, MOST_BYTES, &text, &(Error){0});
    for (RecipeCursor cursor = {.at = text.data ? text.data : ""};
         !*lasting.text && recipe_lines_next(&cursor);) {
        const char *key = cursor.key.text;
        has_adapters |= text_equal(key, "lora.rank") && *cursor.value != '0';
        if (text_starts_with(key, "data.") && setting_needs(loss, &cursor))
            lasting = cursor.key;
        else if (!*at_start.text && text_among(key, "model.pretrained|model.init") &&
                 setting_needs(loss, &cursor))
            at_start = cursor.key;
    }
    buffer_free(&text);
    if (*lasting.text)
        return lasting;
    bool is_base = has_adapters && text_equal(at_start.text, "model.pretrained");
    return *at_start.text && (is_base || !has_own_weights(run)) ? at_start : (Label){""};
}

static bool name_needs(Loss *loss, const char *folder, const char *name, size_t length)
{
    Path path = path_join(folder, path_format("%.*s", (int)length, name).text), real;
    return length && realpath(path.text, real.text) && takes_away(loss, real.text);
}

/* Tries every string within `value` as a path relative to `folder`: the whole string, the part
 * after an "=", and each word. */
static bool strings_need(Loss *loss, const char *folder, json_t *value)
{
    const char *key, *text = json_to_text(value), *assigned = strchrnul(text, '=');
    json_t *member;
    size_t index;
    json_array_foreach (value, index, member)
        if (strings_need(loss, folder, member))
            return true;
    json_object_foreach (value, key, member)
        if (!text_among(key, "folder|name") && strings_need(loss, folder, member))
            return true;
    if (name_needs(loss, folder, text, strlen(text)) ||
        (*assigned && name_needs(loss, folder, assigned + 1, strlen(assigned + 1))))
        return true;
    for (size_t length; *(text += strspn(text, WORD_SEPARATORS)); text += length)
        if (name_needs(loss, folder, text, length = strcspn(text, WORD_SEPARATORS)))
            return true;
    return false;
}

/* `file` holds a script's command or a sweep's plan. Paths in a plan's recipe are relative to the
 * plan's own folder. */
static bool plan_needs(Loss *loss, const char *run, const char *file)
{
    json_t *plan = json_read_file(path_join(run, file).text, &(Error){0});
    const char *folder = json_text_at(plan, "folder");
    Path recipe = path_join(folder, json_text_at(plan, "argument"));
    bool needs = strings_need(loss, folder, plan) ||
                 strings_need(loss, path_folder(recipe.text).text, json_object_get(plan, "recipe"));
    json_decref(plan);
    return needs;
}

static bool is_lost(Loss *loss, const char *run)
{
    size_t index = dictionary_find(loss->runs, run);
    if (index != DICTIONARY_ABSENT)
        loss->needed = loss->runs->words[index];
    return index != DICTIONARY_ABSENT;
}

static bool origin_is_lost(Loss *loss, const char *run)
{
    Buffer origin = {0};
    bool lost =
        file_read_from(path_join(run, RUN_ORIGIN).text, 0, PATH_MAX, &origin, &(Error){0}) &&
        (is_lost(loss, origin.data) || is_lost(loss, path_folder(origin.data).text));
    buffer_free(&origin);
    return lost;
}

static bool has_lost_trial(Loss *loss, const char *sweep)
{
    Dictionary trials = {0};
    contents_find_trials(sweep, &trials);
    bool lost = false;
    for (size_t i = 0; !lost && i < trials.count; i++)
        lost = is_lost(loss, trials.words[i]);
    dictionary_free(&trials);
    return lost;
}

/* Returns the end of a sentence that says how the run uses what would be lost, or "" if it does
 * not. */
static Label find_need(Loss *loss, const char *run, const RunStatus *status)
{
    bool may_go_on = state_is_live(status->state) || status_may_resume(status);
    if (status->is_sweep && state_is_live(status->state) && has_lost_trial(loss, run))
        return (Label){"as a trial"};
    if (status->is_sweep)
        return may_go_on && plan_needs(loss, run, RUN_SWEEP) ? (Label){"for its remaining trials"}
                                                             : (Label){""};
    if (status_is_script(status))
        return may_go_on && plan_needs(loss, run, RUN_COMMAND) ? (Label){"in its command"}
                                                               : (Label){""};
    if (status->state <= RUN_QUEUED && origin_is_lost(loss, run))
        return (Label){"to start from"};
    Label setting = recipe_needs(loss, run);
    return *setting.text ? text_label("for %s", setting.text) : setting;
}

static void add_runs_in(const char *folder, Dictionary *runs)
{
    Listing listing = folder_list(folder);
    for (size_t i = 0; i < listing.count; i++) {
        Path run = path_join(folder, listing_name(&listing, i));
        if (run_exists(run.text))
            dictionary_add(runs, path_absolute(run.text).text);
    }
    listing_free(&listing);
}

/* The ledger lacks the runs that were copied or moved by hand, so nearby folders are searched too.
 */
static void find_candidates(const Dictionary *lost, Dictionary *candidates)
{
    Dictionary folders = {0};
    dictionary_add(&folders, path_absolute(run_root()).text);
    for (size_t i = 0; i < lost->count; i++) {
        Path folder = path_folder(lost->words[i]);
        dictionary_add(&folders, folder.text);
        dictionary_add(candidates, folder.text);
    }
    for (size_t i = 0; i < folders.count; i++)
        add_runs_in(folders.words[i], candidates);
    dictionary_free(&folders);
    ledger_read(NULL, candidates);
    for (size_t i = 0; i < candidates->count; i++)
        contents_find_trials(candidates->words[i], candidates);
}

/* Whether the run, or the sweep that it is a trial of, is itself about to be deleted or moved. */
static bool goes_too(const Loss *loss, const char *run)
{
    return loss->part == RUN_WHOLE &&
           takes_away(&(Loss){loss->runs, RUN_WHOLE, NULL}, path_join(run, RUN_STATUS).text);
}

bool dependents_check(const Dictionary *runs, RunPart part, Error *error)
{
    Loss loss = {runs, part, NULL};
    Dictionary candidates = {0};
    find_candidates(runs, &candidates);
    bool ok = true;
    for (size_t i = 0; ok && i < candidates.count; i++) {
        const char *other = candidates.words[i];
        RunStatus status;
        if (goes_too(&loss, other) || !status_read(other, &status, &(Error){0}))
            continue;
        Label need = find_need(&loss, other, &status);
        ok = !*need.text ||
             error_input(error, "%s is needed by %s %s; %s", path_nearby(loss.needed).text,
                         path_nearby(other).text, need.text,
                         state_is_live(status.state) ? "that run is still live"
                                                     : "delete that run first");
    }
    dictionary_free(&candidates);
    return ok;
}
