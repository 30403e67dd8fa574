#include "engine/recipe/recipe.h"

#include <assert.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/number.h"
#include "engine/base/path.h"
#include "engine/base/text_file.h"
#include "engine/recipe/record.h"
#include "engine/recipe/syntax.h"
#include "engine/recipe/value.h"

enum { RECIPE_FILE_LIMIT = 1000000 };

static bool note_origin(Recipe *recipe, const Setting *setting, const char *origin, Error *error)
{
    const char **place = &recipe->origins[setting - settings];
    *place = origin ? arena_string(&recipe->arena, origin) : NULL;
    return !origin || *place || error_memory(error);
}

/*
 * Writes one command-line item in a file's syntax: numbers and flags as they are, and the rest in
 * quotes.
 */
static void format_item(const Setting *setting, const char *item, Buffer *text)
{
    double number;
    bool wants_text = setting->type == SETTING_TEXT || setting->type == SETTING_PATH ||
                      setting->type == SETTING_TEXTS;
    size_t length = strlen(item);
    bool quoted = length >= 2 && item[0] == '"' && item[length - 1] == '"';
    bool literal =
        number_parse(item, &number) || !strcasecmp(item, "true") || !strcasecmp(item, "false");
    if (quoted || (literal && !wants_text))
        buffer_add(text, item);
    else
        value_write_text(item, text);
}

static void format_list(const Setting *setting, const char *value, Buffer *text)
{
    if (strchr(value, '"')) {
        buffer_printf(text, strchr("[(", value[0]) ? "%s" : "(%s)", value);
        return;
    }
    Buffer copy = {0};
    size_t bracket = value[0] == '[' && text_ends_with(value, "]");
    buffer_append(&copy, value + bracket, strlen(value) - 2 * bracket);
    text->failed |= copy.failed;
    buffer_add(text, "(");
    for (char *rest = copy.data, *item; (item = strsep(&rest, ","));) {
        item = text_trim(item);
        if (*item) {
            format_item(setting, item, text);
            buffer_add(text, ",");
        }
    }
    buffer_add(text, ")");
    buffer_free(&copy);
}

static bool store_text(Recipe *recipe, void *owner, const Setting *setting, const char *value,
                       Error *error)
{
    Buffer text = {0};
    buffer_add(&text, "value = ");
    if (setting->members)
        buffer_add(&text, *value ? value : "()");
    else if (setting->type >= SETTING_INTEGERS ||
             (setting->or_pair && strchr(value, ',') && !path_exists(value)))
        format_list(setting, value, &text);
    else
        format_item(setting, value, &text);

    config_t config;
    config_init(&config);
    bool ok = !text.failed || error_memory(error);
    if (ok && (!syntax_parse(&config, text.data, "", error) ||
               config_setting_length(config_root_setting(&config)) != 1))
        ok = error_input(error, "cannot read %s as a value of %s", text_excerpt(value).text,
                         setting->name);
    ok = ok && value_store(recipe, owner, setting, config_lookup(&config, "value"), ".", error);
    config_destroy(&config);
    buffer_free(&text);
    return ok;
}

static bool store_default(Recipe *recipe, const Setting *setting, Error *error)
{
    /* A default of 0 may lie outside the range, to mean "not set". */
    if (setting->type == SETTING_INTEGER && text_equal(setting->initial, "0"))
        *(int64_t *)setting_place(setting, recipe) = 0;
    else if (!store_text(recipe, recipe, setting, setting->initial, error))
        return false;
    return note_origin(recipe, setting, NULL, error);
}

bool recipe_unset(Recipe *recipe, const char *name, Error *error)
{
    const Setting *setting = setting_find(name);
    return setting ? store_default(recipe, setting, error) : setting_unknown(name, error);
}

bool recipe_init(Recipe *recipe, const Registry *registry, Error *error)
{
    *recipe = (Recipe){.registry = registry};
    for (const Setting *setting = settings; setting < settings + setting_count; setting++)
        if (!store_default(recipe, setting, error))
            return false;
    return true;
}

void recipe_free(Recipe *recipe)
{
    arena_free(&recipe->arena);
    buffer_free(&recipe->warnings);
}

/* `rest` is RECORD.MEMBER. */
static bool store_member(Recipe *recipe, const Setting *setting, const char *rest,
                         const char *value, Error *error)
{
    size_t length = strcspn(rest, ".");
    const Setting *member = record_member(setting, rest + length + (rest[length] == '.'), error);
    void *record = member ? record_named(&recipe->arena, setting_place(setting, recipe), setting,
                                         text_label("%.*s", (int)length, rest).text, error)
                          : NULL;
    return record && store_text(recipe, record, member, value, error);
}

bool recipe_set(Recipe *recipe, const char *name, const char *value, const char *origin,
                Error *error)
{
    const Setting *setting = setting_holding(name);
    bool ok = !setting ? setting_unknown(name, error)
              : text_equal(name, setting->name)
                  ? store_text(recipe, recipe, setting, value, error)
                  : store_member(recipe, setting, name + strlen(setting->name) + 1, value, error);
    return ok && setting ? note_origin(recipe, setting, origin, error)
                         : error_within(error, "%s", origin);
}

bool recipe_override(Recipe *recipe, const char *assignment, Error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return error_input(error, "--set %s: write KEY=VALUE, as in --set optimizer.lr=1e-4",
                           text_excerpt(assignment).text);
    Label name = text_label("%.*s", (int)(equals - assignment), assignment);
    return recipe_set(recipe, text_trim(name.text), equals + 1 + strspn(equals + 1, " "),
                      ORIGIN_OVERRIDE, error);
}

/* Applies the members of a group whose own name, with its dot, is `prefix`. */
static bool read_group(Recipe *recipe, const config_setting_t *group, const char *prefix,
                       const char *path, Error *error)
{
    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *member = config_setting_get_elem(group, (unsigned)i);
        Label name = text_label("%s%s", prefix, config_setting_name(member));
        Path origin = path_format("%s:%u", path, config_setting_source_line(member));
        const Setting *setting = setting_find(name.text);
        if (setting) {
            if (!value_store(recipe, recipe, setting, member, path_folder(path).text, error) ||
                !note_origin(recipe, setting, origin.text, error))
                return error_within(error, "%s", origin.text);
        } else if (config_setting_is_group(member) && config_setting_length(member) > 0) {
            if (!read_group(recipe, member, text_label("%s.", name.text).text, path, error))
                return false;
        } else if (!config_setting_is_group(member) || !setting_is_section(name.text)) {
            setting_unknown(name.text, error);
            return error_within(error, "%s", origin.text);
        }
    }
    return true;
}

bool recipe_parse(Recipe *recipe, const char *text, const char *path, Error *error)
{
    config_t config;
    config_init(&config);
    bool ok = syntax_parse(&config, text, path, error) &&
              read_group(recipe, config_root_setting(&config), "", path, error);
    config_destroy(&config);
    return ok;
}

bool recipe_read(Recipe *recipe, const char *path, Error *error)
{
    Buffer text = {0};
    bool ok = text_file_read(path, RECIPE_FILE_LIMIT, &text, error) &&
              recipe_parse(recipe, text.data, path, error);
    buffer_free(&text);
    return ok;
}

const char *setting_origin(const Recipe *recipe, const Setting *setting)
{
    assert(setting);
    return recipe->origins[setting - settings];
}

bool recipe_given(const Recipe *recipe, const char *name)
{
    return setting_origin(recipe, setting_find(name)) != NULL;
}

bool recipe_blame(const Recipe *recipe, const char *name, Error *error)
{
    const char *origin = setting_origin(recipe, setting_find(name));
    error_add_context(error, "%s", name);
    return origin ? error_within(error, "%s", origin) : false;
}

static bool is_written(const Recipe *recipe, const Setting *setting)
{
    if (setting->only_if_given || kind_in_use_omits(recipe, setting->name))
        return setting_origin(recipe, setting) != NULL;
    if (setting->type == SETTING_INTEGER && setting->low > 0)
        return *(const int64_t *)setting_place(setting, recipe) > 0 &&
               setting_applies(setting, recipe);
    return setting_applies(setting, recipe);
}

void recipe_write(const Recipe *recipe, Buffer *text)
{
    Label open = {""};
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        if (!is_written(recipe, setting))
            continue;
        const char *dot = strchr(setting->name, '.');
        Label section = text_label("%.*s", dot ? (int)(dot - setting->name) : 0, setting->name);
        if (!text_equal(section.text, open.text))
            buffer_printf(text, "%s%s = {\n", *open.text ? "};\n" : "", section.text);
        open = section;
        buffer_printf(text, "%s%s = ", dot ? "  " : "", dot ? dot + 1 : setting->name);
        value_write(recipe, setting, text);
        buffer_add(text, ";\n");
    }
    buffer_add(text, "};\n");
}

bool data_follows(const DataSettings *data, const char *convention)
{
    for (size_t i = 0; i < data->conventions.count; i++)
        if (text_equal(data->conventions.items[i], convention))
            return true;
    return false;
}
