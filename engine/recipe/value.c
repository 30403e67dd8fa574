#include "engine/recipe/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/path.h"
#include "engine/recipe/record.h"

typedef struct Conversion {
    const Setting *setting;
    const char *folder;
    Recipe *recipe;
    Error *error;
} Conversion;

static const char *const type_names[] = {
    [SETTING_FLAG] = "true or false",
    [SETTING_INTEGER] = "a whole number",
    [SETTING_NUMBER] = "a number",
    [SETTING_TEXT] = "text in double quotes",
    [SETTING_PATH] = "a file name in double quotes",
    [SETTING_INTEGERS] = "a list of whole numbers, such as [256, 128]",
    [SETTING_NUMBERS] = "a list of numbers, such as [0.9, 0.999]",
    [SETTING_TEXTS] = "a list of names, such as [\"a\", \"b\"]",
    [SETTING_PAIRS] = "a list of pairs, such as ([\"from\", \"to\"])",
};

static bool is_integer(const config_setting_t *value)
{
    return config_setting_type(value) == CONFIG_TYPE_INT ||
           config_setting_type(value) == CONFIG_TYPE_INT64;
}

static double number_of(const config_setting_t *value)
{
    return is_integer(value) ? (double)config_setting_get_int64(value)
                             : config_setting_get_float(value);
}

static Label describe(const config_setting_t *value)
{
    if (is_integer(value))
        return text_label("%lld", config_setting_get_int64(value));
    if (config_setting_is_number(value))
        return number_exact(number_of(value));
    if (config_setting_type(value) == CONFIG_TYPE_STRING)
        return text_label("\"%s\"", text_excerpt(config_setting_get_string(value)).text);
    if (config_setting_type(value) == CONFIG_TYPE_BOOL)
        return text_label("%s", config_setting_get_bool(value) ? "true" : "false");
    return text_label("%s", config_setting_is_group(value) ? "a group" : "a list");
}

static bool wrong_type(const Conversion *c, const config_setting_t *value)
{
    return error_input(c->error, "%s must be %s, not %s", c->setting->name,
                       type_names[c->setting->type], describe(value).text);
}

static bool to_flag(const Conversion *c, const config_setting_t *value, void *out)
{
    if (config_setting_type(value) != CONFIG_TYPE_BOOL)
        return wrong_type(c, value);
    *(bool *)out = config_setting_get_bool(value);
    return true;
}

static bool to_number(const Conversion *c, const config_setting_t *value, void *out)
{
    const Setting *setting = c->setting;
    if (!config_setting_is_number(value))
        return wrong_type(c, value);
    double number = number_of(value);
    if (!(number >= setting->low))
        return error_input(c->error, "%s must be at least %g, not %s", setting->name, setting->low,
                           describe(value).text);
    if (number > setting->high || (setting->below_high && number == setting->high))
        return error_input(c->error, "%s must be %s %.10g, not %s", setting->name,
                           setting->below_high ? "below" : "at most", setting->high,
                           describe(value).text);
    *(double *)out = number;
    return true;
}

static bool to_integer(const Conversion *c, const config_setting_t *value, void *out)
{
    double number = 0;
    if (!to_number(c, value, &number))
        return false;
    if (number != floor(number))
        return wrong_type(c, value);
    *(int64_t *)out = is_integer(value) ? config_setting_get_int64(value) : (int64_t)number;
    return true;
}

static bool wrong_choice(const Conversion *c, const char *text, const char *allowed)
{
    char choices[256] = "";
    for (const char *at = allowed; *at; at++)
        text_append(choices, sizeof choices, "%s", *at == '|' ? ", " : (char[]){*at, 0});
    return error_input(c->error, "%s cannot be \"%s\"; choose from %s", c->setting->name,
                       text_excerpt(text).text, choices);
}

/*
 * Columns and labels are often numbers, so `target = 15` means "15". Likewise `header = true` means
 * "true".
 */
static bool to_text(const Conversion *c, const config_setting_t *value, void *out)
{
    const Setting *setting = c->setting;
    Label spelt = describe(value);
    const char *text = config_setting_get_string(value);
    if (!text && (!config_setting_is_scalar(value) || setting->type == SETTING_PATH))
        return wrong_type(c, value);
    text = text ? text : spelt.text;
    Path choices = setting_choices(setting, c->recipe);
    if (*choices.text && !text_among(text, choices.text))
        return wrong_choice(c, text, choices.text);

    Path path;
    if (setting->type == SETTING_PATH && *text) {
        const char *home = getenv("HOME");
        text = text_equal(text, "-") ? "/dev/stdin" : text;
        path = home && text_starts_with(text, "~/") ? path_join(home, text + 2)
                                                    : path_join(c->folder, text);
        path = path_absolute(path.text);
        bool named = setting->or_name && c->recipe->registry->is_hub_name(text) &&
                     !path_exists(path.text) &&
                     !path_exists(path_format("%s.index", path.text).text);
        text = named ? text : path.text;
    }
    return (*(const char **)out = arena_string(&c->recipe->arena, text)) || error_memory(c->error);
}

static bool to_pair(const Conversion *c, const config_setting_t *value, void *out)
{
    const char **pair = out;
    if (!config_setting_is_list(value) || config_setting_length(value) != 2)
        return wrong_type(c, value);
    return to_text(c, config_setting_get_elem(value, 0), &pair[0]) &&
           to_text(c, config_setting_get_elem(value, 1), &pair[1]);
}

static void write_flag(const void *item, Buffer *text)
{
    buffer_add(text, *(const bool *)item ? "true" : "false");
}

static void write_integer(const void *item, Buffer *text)
{
    int64_t value = *(const int64_t *)item;
    buffer_printf(text, "%" PRId64 "%s", value, value > INT32_MAX ? "L" : "");
}

static void write_number(const void *item, Buffer *text)
{
    Label digits = number_exact(*(const double *)item);
    buffer_printf(text, "%s%s", digits.text, strpbrk(digits.text, ".e") ? "" : ".0");
}

void value_write_text(const char *value, Buffer *text)
{
    buffer_add(text, "\"");
    while (*value) {
        const char *start = value;
        bool control = text_is_control(text_next(&value));
        for (; start < value; start++) {
            if (control)
                buffer_printf(text, "\\x%02x", (unsigned char)*start);
            else
                buffer_printf(text, "%s%c", strchr("\"\\", *start) ? "\\" : "", *start);
        }
    }
    buffer_add(text, "\"");
}

static void write_text(const void *item, Buffer *text)
{
    value_write_text(*(const char *const *)item, text);
}

static void write_pair(const void *item, Buffer *text)
{
    buffer_add(text, "[");
    write_text(item, text);
    buffer_add(text, ", ");
    write_text((const char *const *)item + 1, text);
    buffer_add(text, "]");
}

typedef struct Codec {
    bool (*convert)(const Conversion *c, const config_setting_t *value, void *out);
    void (*write)(const void *item, Buffer *text);
    size_t item_size;     /* 0 unless the setting is a list */
    size_t slots_in_item; /* what an item adds to the list's count */
} Codec;

static const Codec codecs[] = {
    [SETTING_FLAG] = {to_flag, write_flag, 0, 0},
    [SETTING_INTEGER] = {to_integer, write_integer, 0, 0},
    [SETTING_NUMBER] = {to_number, write_number, 0, 0},
    [SETTING_TEXT] = {to_text, write_text, 0, 0},
    [SETTING_PATH] = {to_text, write_text, 0, 0},
    [SETTING_INTEGERS] = {to_integer, write_integer, sizeof(int64_t), 1},
    [SETTING_NUMBERS] = {to_number, write_number, sizeof(double), 1},
    [SETTING_TEXTS] = {to_text, write_text, sizeof(char *), 1},
    [SETTING_PAIRS] = {to_pair, write_pair, 2 * sizeof(char *), 2},
};

/* The layout that all of the recipe's list types share. */
typedef struct AnyList {
    char *items;
    size_t count;
} AnyList;

bool value_store(Recipe *recipe, void *owner, const Setting *setting, const config_setting_t *value,
                 const char *folder, Error *error)
{
    if (setting->members)
        return record_list_store(recipe, setting_place(setting, owner), setting, value, folder,
                                 error);
    const Conversion c = {setting, folder, recipe, error};
    const Codec *codec = &codecs[setting->type];
    if (setting->or_pair) {
        ((const char **)setting_place(setting, owner))[1] = "";
        if (config_setting_is_list(value) && config_setting_length(value) == 2)
            return to_pair(&c, value, setting_place(setting, owner));
    }
    if (!codec->item_size)
        return codec->convert(&c, value, setting_place(setting, owner));

    bool single = !config_setting_is_list(value); /* a single value means a list of one */
    size_t count = single ? 1 : (size_t)config_setting_length(value);
    AnyList list = {arena_alloc(&recipe->arena, count, codec->item_size),
                    count * codec->slots_in_item};
    if (!list.items)
        return error_memory(error);
    for (unsigned i = 0; i < count; i++)
        if (!codec->convert(&c, single ? value : config_setting_get_elem(value, i),
                            list.items + i * codec->item_size))
            return false;
    memcpy(setting_place(setting, owner), &list, sizeof list);
    return true;
}

void value_write(const void *owner, const Setting *setting, Buffer *text)
{
    if (setting->members) {
        record_list_write(setting_place(setting, owner), setting, text);
        return;
    }
    const Codec *codec = &codecs[setting->type];
    if (!codec->item_size) {
        const char *const *place = setting_place(setting, owner);
        (setting->or_pair && *place[1] ? write_pair : codec->write)(place, text);
        return;
    }
    AnyList list;
    memcpy(&list, setting_place(setting, owner), sizeof list);
    bool nested = setting->type == SETTING_PAIRS;
    buffer_add(text, nested ? "(" : "[");
    for (size_t i = 0; i < list.count / codec->slots_in_item; i++) {
        buffer_add(text, i ? ", " : "");
        codec->write(list.items + i * codec->item_size, text);
    }
    buffer_add(text, nested ? ")" : "]");
}
