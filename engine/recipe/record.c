#include "engine/recipe/record.h"

#include <ctype.h>
#include <math.h>

#include "engine/base/text.h"
#include "engine/recipe/value.h"

enum { MOST_RECORDS = 10000, LONGEST_NAME = 40 };

static void *record_at(const RecordList *list, const Setting *setting, size_t index)
{
    return (char *)list->items + index * setting->record_size;
}

static void *add_record(Arena *arena, RecordList *list, const Setting *setting, Error *error)
{
    /* The capacity doubles whenever the count reaches a power of two. */
    if ((list->count & (list->count - 1)) == 0) {
        void *items = arena_alloc(arena, MAX(1, 2 * list->count), setting->record_size);
        if (!items) {
            error_set(error, ERROR_FAILED, "out of memory");
            return NULL;
        }
        list->items =
            list->count ? memcpy(items, list->items, list->count * setting->record_size) : items;
    }
    void *record = record_at(list, setting, list->count++);
    for (const Setting *member = setting->members; member->name; member++) {
        if (member->type == SETTING_NUMBER)
            *(double *)setting_place(member, record) = NAN;
        if (member->type == SETTING_TEXT || member->type == SETTING_PATH)
            *(const char **)setting_place(member, record) = "";
    }
    return record;
}

static bool is_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' || name[length] == '-')
        length++;
    return isalpha((unsigned char)*name) && !name[length] && length <= LONGEST_NAME;
}

void *record_named(Arena *arena, RecordList *list, const Setting *setting, const char *name,
                   Error *error)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(*(const char **)record_at(list, setting, i), name))
            return record_at(list, setting, i);
    const char *copy = is_name(name) ? arena_string(arena, name) : NULL;
    if (!copy) {
        error_set(error, ERROR_INPUT,
                  "%s: \"%s\" is not a valid name; use up to %d letters, digits and dashes",
                  setting->name, text_excerpt(name).text, LONGEST_NAME);
        return NULL;
    }
    const char **record = add_record(arena, list, setting, error);
    if (record)
        *record = copy;
    return record;
}

const Setting *record_member(const Setting *setting, const char *name, Error *error)
{
    char names[256] = "";
    for (const Setting *member = setting->members; member->name; member++) {
        if (text_equal(member->name, name))
            return member;
        text_append(names, sizeof names, "%s%s", *names ? ", " : "", member->name);
    }
    error_set(error, ERROR_INPUT, "an entry of %s has no setting \"%s\"; choose from %s",
              setting->name, text_excerpt(name).text, names);
    return NULL;
}

static bool store_record(Recipe *recipe, void *record, const Setting *setting,
                         const config_setting_t *group, const char *folder, Error *error)
{
    for (unsigned i = 0; i < (unsigned)config_setting_length(group); i++) {
        const config_setting_t *value = config_setting_get_elem(group, i);
        const Setting *member = record_member(setting, config_setting_name(value), error);
        if (!member)
            return false;
        if (!value_store(recipe, record, member, value, folder, error))
            return error_within(error, "%s", setting->name);
    }
    for (const Setting *member = setting->members; member->name; member++)
        if (member->required && !config_setting_get_member(group, member->name))
            return error_input(error, "each entry of %s needs \"%s\"", setting->name, member->name);
    return true;
}

bool record_list_store(Recipe *recipe, RecordList *list, const Setting *setting,
                       const config_setting_t *value, const char *folder, Error *error)
{
    Arena *arena = &recipe->arena;
    bool named = setting->type == SETTING_NAMED;
    unsigned count = (unsigned)config_setting_length(value);
    bool shaped =
        count ? config_setting_is_group(value) == named : !config_setting_is_scalar(value);
    *list = (RecordList){0};
    if (count > MOST_RECORDS)
        return error_input(error, "%s may have at most %d entries", setting->name, MOST_RECORDS);
    for (unsigned i = 0; shaped && i < count; i++) {
        const config_setting_t *group = config_setting_get_elem(value, i);
        if (!(shaped = config_setting_is_group(group)))
            break;
        void *record = named ? record_named(arena, list, setting, config_setting_name(group), error)
                             : add_record(arena, list, setting, error);
        if (!record || !store_record(recipe, record, setting, group, folder, error))
            return false;
    }
    return shaped || error_input(error, "%s must be written as %s%s = ...; }%s", setting->name,
                                 named ? "{ NAME = { " : "( { ", setting->members->name,
                                 named ? "; }" : " )");
}

static bool is_set(const void *record, const Setting *member)
{
    const void *place = setting_place(member, record);
    if (member->type == SETTING_NUMBER)
        return !isnan(*(const double *)place);
    if (member->type == SETTING_TEXT || member->type == SETTING_PATH)
        return member->required || **(const char *const *)place;
    if (member->type == SETTING_FLAG)
        return *(const bool *)place;
    if (member->type == SETTING_INTEGER)
        return member->required || *(const int64_t *)place;
    return member->type != SETTING_TEXTS || ((const TextList *)place)->count;
}

void record_list_write(const RecordList *list, const Setting *setting, Buffer *text)
{
    bool named = setting->type == SETTING_NAMED;
    buffer_add(text, named ? "{" : "(");
    for (size_t i = 0; i < list->count; i++) {
        const void *record = record_at(list, setting, i);
        if (named)
            buffer_printf(text, " %s = {", *(const char *const *)record);
        else
            buffer_add(text, i ? ", {" : " {");
        for (const Setting *member = setting->members; member->name; member++) {
            if (!is_set(record, member))
                continue;
            buffer_printf(text, " %s = ", member->name);
            value_write(record, member, text);
            buffer_add(text, ";");
        }
        buffer_add(text, named ? " };" : " }");
    }
    buffer_add(text, named ? " }" : " )");
}
