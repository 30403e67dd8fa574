#include "engine/train/state/journal.h"

#include "engine/recipe/migration.h"
#include "engine/registry.h"
#include "engine/run/directory.h"

void journal_free(Journal *journal)
{
    json_decref(journal->recipe);
    json_decref(journal->entries);
    *journal = (Journal){0};
}

bool journal_set_recipe(Journal *journal, const Recipe *recipe, Error *error)
{
    Buffer text = {0};
    recipe_write(recipe, &text);
    json_decref(journal->recipe);
    journal->recipe = text.failed ? NULL : json_string(text.data);
    buffer_free(&text);
    if (!journal->entries)
        journal->entries = json_array();
    return (journal->recipe && journal->entries) || error_memory(error);
}

bool journal_read(Journal *journal, const char *run, Error *error)
{
    Path path = path_join(run, RUN_JOURNAL);
    json_t *stored = json_read_file(path.text, error);
    if (!stored)
        return false;
    json_t *recipe = json_object_get(stored, "recipe"),
           *entries = json_object_get(stored, "entries");
    bool sound = json_is_string(recipe) && json_is_array(entries);
    if (sound)
        *journal = (Journal){json_incref(recipe), json_incref(entries), 0};
    json_decref(stored);
    return sound ||
           error_input(error, "%s is damaged: it lacks the recipe or its changes", path.text);
}

bool journal_write(const Journal *journal, const char *run, Error *error)
{
    json_t *stored = json_pack("{sO sO}", "recipe", journal->recipe, "entries", journal->entries);
    bool ok = json_write_file(path_join(run, RUN_JOURNAL).text, stored, FILE_DURABLE, error);
    json_decref(stored);
    return ok;
}

json_t *journal_past(const Journal *journal)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < journal->position; i++)
        json_array_append(entries, json_array_get(journal->entries, i));
    return json_pack("{sO so}", "recipe", journal->recipe, "entries", entries);
}

void journal_rewind(Journal *journal, const json_t *past, bool repeat)
{
    json_t *entries = json_array(), *known = journal->entries;
    json_array_extend(entries, json_object_get(past, "entries"));
    journal->position = json_array_size(entries);
    for (size_t i = 0; repeat && i < json_array_size(known); i++) {
        json_t *entry = json_array_get(known, i);
        if (i < journal->position)
            repeat = json_equal(entry, json_array_get(entries, i));
        else if (!json_is_true(json_object_get(entry, "again")))
            json_array_append(entries, entry);
    }
    json_decref(known);
    journal->entries = entries;
    if (!journal->recipe)
        journal->recipe = json_incref(json_object_get(past, "recipe"));
}

bool journal_apply_settings(Recipe *recipe, const json_t *set, Error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)set, key, value)
        if (!(json_is_null(value) ? recipe_unset(recipe, key, error)
                                  : recipe_set(recipe, key, json_to_text(value), "--set", error)))
            return false;
    return recipe_finish(recipe, error);
}

bool journal_recipe(const Journal *journal, const char *run, Recipe *recipe, Error *error)
{
    bool ok = recipe_init(recipe, &registry, error) &&
              recipe_parse(recipe, json_to_text(journal->recipe), path_join(run, RUN_RECIPE).text,
                           error) &&
              recipe_migrate(recipe, error) && recipe_finish(recipe, error);
    for (size_t i = 0; ok && i < journal->position; i++)
        ok = journal_apply_settings(
            recipe, json_object_get(json_array_get(journal->entries, i), "set"), error);
    buffer_free(&recipe->warnings); /* these were shown when the settings were first given */
    return ok;
}

void journal_record(Journal *journal, json_t *entry)
{
    journal->position += json_array_insert_new(journal->entries, journal->position, entry) == 0;
}

json_t *journal_take_due(Journal *journal, int64_t step, int64_t scripted)
{
    json_t *entry = json_array_get(journal->entries, journal->position);
    if (!entry || json_number_at(entry, "at") > (double)step ||
        json_number_at(entry, "scripted") > (double)scripted)
        return NULL;
    journal->position++;
    return entry;
}

json_t *journal_settings_since(const Journal *journal, size_t first)
{
    json_t *set = json_object();
    for (size_t i = first; i < journal->position; i++) {
        const json_t *entry = json_array_get(journal->entries, i);
        if (!json_is_true(json_object_get(entry, "again")))
            json_object_update(set, json_object_get(entry, "set"));
    }
    return set;
}

static bool sets_rate(const json_t *set)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)set, key, value)
        if (text_ends_with(key, ".lr"))
            return true;
    return false;
}

void journal_yield_to(Journal *journal, const json_t *set)
{
    for (size_t i = json_array_size(journal->entries); i-- > journal->position;) {
        json_t *entry = json_array_get(journal->entries, i), *later = json_object_get(entry, "set"),
               *value;
        const char *key;
        json_object_foreach ((json_t *)set, key, value)
            json_object_del(later, key);
        if (later ? !json_object_size(later) : json_object_get(entry, "rates") && sets_rate(set))
            json_array_remove(journal->entries, i);
    }
}

static int64_t count_of(const json_t *value)
{
    return CLAMP(json_integer_value(value), 0, INT32_MAX * (int64_t)1000);
}

PlanPosition journal_plan_origin(const Journal *journal)
{
    for (size_t i = journal->position; i-- > 0;) {
        const json_t *entry = json_array_get(journal->entries, i),
                     *origin = json_object_get(entry, "origin");
        if (origin)
            return (PlanPosition){count_of(json_object_get(entry, "at")),
                                  count_of(json_array_get(origin, 0)),
                                  count_of(json_array_get(origin, 1))};
    }
    return (PlanPosition){0};
}

void journal_note_origin(json_t *entry, PlanPosition origin)
{
    json_object_set_new(entry, "origin",
                        json_pack("[II]", (json_int_t)origin.epoch, (json_int_t)origin.place));
}

int64_t journal_data_step(const Journal *journal)
{
    for (size_t i = json_array_size(journal->entries); i-- > 0;)
        if (json_object_get(json_array_get(journal->entries, i), "data"))
            return count_of(json_object_get(json_array_get(journal->entries, i), "at"));
    return 0;
}
