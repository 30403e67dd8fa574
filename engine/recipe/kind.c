#include "engine/recipe/kind.h"

#include <assert.h>

#include "engine/base/text.h"
#include "engine/recipe/settings.h"

static const char *const section_prefixes[SECTIONS] = {"data.", "model.", "optimizer.",
                                                       "schedule."};

/*
 * Kind number `index` of `section`, or NULL just past the last. A data source appears once for each
 * family that uses it.
 */
static const Kind *row_at(const Registry *registry, Section section, size_t index)
{
    const Kind *const *const lists[SECTIONS] = {NULL, registry->families, registry->optimizers,
                                                registry->schedules};
    if (section != SECTION_DATA)
        return lists[section][index];
    for (const Kind *const *family = registry->families; *family; family++)
        for (const Kind *const *source = (*family)->sources; *source; source++)
            if (index-- == 0)
                return *source;
    return NULL;
}

/* The name must be a known one: settings are checked against their choices as they are stored. */
static const Kind *row_named(const Recipe *recipe, Section section, const char *name)
{
    for (size_t i = 0;; i++) {
        const Kind *kind = row_at(recipe->registry, section, i);
        assert(kind);
        if (text_among(name, kind->names))
            return kind;
    }
}

static const char *name_in_use(const Recipe *recipe, Section section)
{
    const char *names[SECTIONS] = {recipe->data.kind, recipe->model.kind, recipe->optimizer.kind,
                                   recipe->schedule.kind};
    return names[section];
}

static const char *base_name(const Recipe *recipe, Section section)
{
    const Kind *kind = recipe_kind(recipe, section);
    return kind->base ? kind->base(recipe) : name_in_use(recipe, section);
}

const Kind *recipe_kind(const Recipe *recipe, Section section)
{
    return row_named(recipe, section, name_in_use(recipe, section));
}

const Kind *recipe_base_kind(const Recipe *recipe, Section section)
{
    return row_named(recipe, section, base_name(recipe, section));
}

bool recipe_has(const Recipe *recipe, Feature feature)
{
    for (Section section = 0; section < SECTIONS; section++)
        if (recipe_kind(recipe, section)->features & feature)
            return true;
    return false;
}

Section kind_section(const char *setting)
{
    Section section = 0;
    while (section < SECTIONS && !text_starts_with(setting, section_prefixes[section]))
        section++;
    return section;
}

static bool lists(const char *list, const char *prefix, const char *setting)
{
    return list && text_among(text_label("%s%s", prefix, strchr(setting, '.') + 1).text, list);
}

bool kind_takes(const Kind *kind, const char *name, const void *setting)
{
    return lists(kind->settings, "", setting) ||
           lists(kind->settings, text_label("%s:", name).text, setting);
}

bool kind_in_use_takes(const Recipe *recipe, const char *setting)
{
    Section section = kind_section(setting);
    return kind_takes(recipe_kind(recipe, section), name_in_use(recipe, section), setting) ||
           kind_takes(recipe_base_kind(recipe, section), base_name(recipe, section), setting);
}

bool kind_in_use_omits(const Recipe *recipe, const char *setting)
{
    Section section = kind_section(setting);
    const char *of_family = recipe_kind(recipe, SECTION_MODEL)->only_if_given;
    return (of_family && text_among(setting, of_family)) ||
           (section < SECTIONS && lists(recipe_kind(recipe, section)->only_if_given, "", setting));
}

bool recipe_requires(const Recipe *recipe, const char *name)
{
    Section section = kind_section(name);
    return section < SECTIONS && lists(recipe_kind(recipe, section)->required, "", name);
}

Path kind_names(const Recipe *recipe, Section section, KindFilter filter, const void *context)
{
    Path names = {""};
    const Kind *kind;
    for (size_t i = 0; (kind = row_at(recipe->registry, section, i)); i++) {
        Path own = path_format("%s", kind->names);
        for (char *rest = own.text, *name; (name = strsep(&rest, "|"));)
            if (!text_among(name, names.text) && (!filter || filter(kind, name, context)))
                text_append(names.text, sizeof names.text, "%s%s", *names.text ? "|" : "", name);
    }
    return names;
}

void recipe_default(Recipe *recipe, const char *name, double value)
{
    const Setting *setting = setting_find(name);
    if (setting_origin(recipe, setting))
        return;
    if (setting->type == SETTING_FLAG)
        *(bool *)setting_place(setting, recipe) = value != 0;
    else if (setting->type == SETTING_INTEGER)
        *(int64_t *)setting_place(setting, recipe) = (int64_t)value;
    else
        *(double *)setting_place(setting, recipe) = value;
}

bool recipe_check_rules(const Recipe *recipe, const SettingRule *rules, size_t count, Error *error)
{
    for (const SettingRule *rule = rules; rule < rules + count; rule++) {
        if (rule->broken) {
            error_set(error, ERROR_INPUT, "%s", rule->message);
            return recipe_blame(recipe, rule->setting, error);
        }
    }
    return true;
}

const char *recipe_first_given(const Recipe *recipe, const char *const *names)
{
    while (*names && !recipe_given(recipe, *names))
        names++;
    return *names;
}
