#include "engine/script/record/ingredients.h"

#include <stdlib.h>

#include "engine/base/secrets.h"
#include "engine/run/provenance.h"
#include "engine/script/script.h"

enum { SHORTEST_HIDDEN = 6, MOST_NAMED = 8 };

/* Masks a value that is a setting's secret wherever else it stands, as in `default="..."`. */
static void hide_in_sources(json_t *sources, const char *secret)
{
    const char *name;
    json_t *source;
    json_object_foreach (sources, name, source) {
        Buffer text = {0};
        const char *rest = json_to_text(source);
        for (const char *found; (found = strstr(rest, secret)); rest = found + strlen(secret))
            buffer_printf(&text, "%.*s" SECRET_MASK, (int)(found - rest), rest);
        buffer_add(&text, rest);
        json_string_set(source, text.failed ? "" : text.data);
        buffer_free(&text);
    }
}

/* The agent gives every setting as text. */
static json_t *masked_record(const json_t *given)
{
    json_t *sources = json_object(), *settings = json_object(), *value;
    const char *name;
    json_object_foreach (json_object_get(given, "sources"), name, value)
        json_object_set_new(sources, name, provenance_masked(json_to_text(value)));
    json_object_foreach (json_object_get(given, "settings"), name, value) {
        const char *text = json_to_text(value);
        Path masked = secrets_mask_word(text_label("--%s", name).text, text);
        json_object_set_new(settings, name, json_from_text(masked.text));
        if (!text_equal(masked.text, text) && strlen(text) >= SHORTEST_HIDDEN)
            hide_in_sources(sources, text);
    }
    return json_pack("{so sO* so so}", "python", json_from_text(json_text_at(given, "python")),
                     "packages", json_object_get(given, "packages"), "settings", settings,
                     "sources", sources);
}

/* Only what both starts have imported can be compared. */
static void list_changes(Buffer *list, size_t *count, const json_t *before, json_t *now,
                         bool are_versions)
{
    const char *name;
    json_t *value;
    json_object_foreach (now, name, value) {
        const json_t *earlier = json_object_get(before, name);
        if (!earlier || json_equal(earlier, value) || ++*count > MOST_NAMED)
            continue;
        buffer_printf(list, "%s%s", list->length ? ", " : "", name);
        if (are_versions)
            buffer_printf(list, " %s -> %s", json_to_text(earlier), json_to_text(value));
    }
}

/* Returns whether the record differs from the run's latest, and says how. */
static bool tell_changes(Script *script, const json_t *record, int latest)
{
    json_t *before = provenance_read(script->run->path.text, PROVENANCE_SCRIPT, latest);
    Buffer list = {0};
    size_t count = 0;
    list_changes(&list, &count, json_object_get(before, "sources"),
                 json_object_get(record, "sources"), false);
    list_changes(&list, &count, json_object_get(before, "packages"),
                 json_object_get(record, "packages"), true);
    if (before && !text_equal(json_text_at(before, "python"), json_text_at(record, "python")))
        buffer_printf(&list, "%sPython %s -> %s", count++ ? ", " : "",
                      json_text_at(before, "python"), json_text_at(record, "python"));
    Path shown;
    text_printable(shown.text, sizeof(Error) / 2, list.data ? list.data : "");
    if (count)
        live_run_announce(
            script->run, script->recorder.step,
            path_format(
                "changed since the run last started: %s%s; `stoker diff %s` shows how", shown.text,
                count > MOST_NAMED ? " and more" : "",
                path_quoted(path_nearby(path_absolute(script->run->path.text).text).text).text)
                .text);
    buffer_free(&list);
    json_decref(before);
    return count;
}

void ingredients_hear(Script *script, const json_t *message)
{
    Ingredients *ingredients = &script->ingredients;
    const char *run = script->run->path.text;
    bool trains = json_is_true(json_object_get(message, "trains"));
    int latest = ingredients->number ? 0 : provenance_count(run, PROVENANCE_SCRIPT);
    /* A shell script may run other Python programs before and after the one that trains. */
    if (ingredients->is_known || (!trains && (ingredients->trains || latest)))
        return;
    json_t *record = masked_record(json_object_get(message, "provenance")),
           *first = latest == 1 ? provenance_read(run, PROVENANCE_SCRIPT, 1) : NULL;
    bool is_first_whole = !first || json_is_true(json_object_get(first, "trains"));
    json_object_set_new(record, "trains", json_boolean(trains));
    ingredients->trains = trains;
    if (latest && tell_changes(script, record, latest))
        ingredients->number = latest + 1;
    else if (latest && is_first_whole)
        ingredients->is_known = true;
    else if (!ingredients->number)
        ingredients->number = 1;
    if (!ingredients->is_known &&
        provenance_write(run, PROVENANCE_SCRIPT, ingredients->number, record, &(Error){0}))
        invocation_write(&script->invocation, run, &(Error){0});
    json_decref(first);
    json_decref(record);
}
