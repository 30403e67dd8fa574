/* The one table of settings. It drives parsing, --set, checking and writing. */
#ifndef STOKER_RECIPE_SETTINGS_H
#define STOKER_RECIPE_SETTINGS_H

#include "engine/recipe/kind.h"

typedef enum SettingType {
    SETTING_FLAG,
    SETTING_INTEGER,
    SETTING_NUMBER,
    SETTING_TEXT,
    SETTING_PATH,
    SETTING_INTEGERS,
    SETTING_NUMBERS,
    SETTING_TEXTS,
    SETTING_PAIRS,
    SETTING_RECORDS, /* ( { ... }, { ... } ) */
    SETTING_NAMED,   /* { a = { ... }; b = { ... }; }: records whose first field is their name */
} SettingType;

typedef struct Setting {
    const char *name;
    size_t offset; /* in Recipe, or in its record */
    SettingType type;
    const char *initial; /* the default, spelt as for --set */
    const char *help;
    double low, high;              /* of a number, or each in a list */
    const char *choices;           /* "a|b", for a text that is one of a few */
    bool names_kind;               /* its choices are the kinds of its section */
    bool names_base;               /* or those of them that wrap no other */
    bool by_kind;                  /* applies only to the kinds that list it */
    bool below_high;               /* `high` itself is out of range */
    bool required;                 /* of a record's member */
    bool only_if_given;            /* written only then: its absence says what no value can */
    bool or_name;                  /* a path that is not there may be a name on a hub */
    bool or_pair;                  /* a path may be two; the second is the next member */
    bool adjustable;               /* may differ when a run is resumed */
    const struct Setting *members; /* of a record, up to one with no name */
    size_t record_size;
} Setting;

extern const Setting settings[];
extern const size_t setting_count;

const Setting *setting_find(const char *name);
/* The same, but "optimizer.groups.top.lr" finds optimizer.groups. */
const Setting *setting_holding(const char *name);
/* Whether some setting's name starts with `name` and a dot. */
bool setting_is_section(const char *name);
/* The error for a name that is no setting, with the nearest one. Returns false. */
bool setting_unknown(const char *name, Error *error);
/* The `kind` setting of the same section. */
const Setting *setting_kind(const Setting *setting);
bool setting_applies(const Setting *setting, const Recipe *recipe);
/* The values that a text may have, as "a|b"; "" for any. */
Path setting_choices(const Setting *setting, const Recipe *recipe);

#define ORIGIN_OVERRIDE "--set"
/* Where the recipe got the setting, or NULL for a default. */
const char *setting_origin(const Recipe *recipe, const Setting *setting);

/* `owner` is a recipe, or a record for one of its members. */
static inline void *setting_place(const Setting *setting, const void *owner)
{
    return (char *)owner + setting->offset;
}

#endif
