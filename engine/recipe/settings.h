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
    double low, high;    /* the range of a number, or of each number in a list */
    const char *choices; /* "a|b", for text with a fixed set of values */
    bool names_kind;     /* its choices are the kinds of its section */
    bool names_base;     /* its choices are the kinds that wrap no other kind */
    bool by_kind;        /* applies only to the kinds that list it */
    bool below_high;     /* `high` itself is out of range */
    bool required;       /* for a record's member */
    bool only_if_given;  /* written only if given, because absence means what no value can */
    bool or_name;        /* a path that does not exist may be a model's name on the hub */
    bool or_pair;        /* may be a pair of paths; the second is stored in the next member */
    bool adjustable;     /* may differ when a run is resumed */
    const struct Setting *members; /* a record's members, ending with one that has no name */
    size_t record_size;
} Setting;

extern const Setting settings[];
extern const size_t setting_count;

const Setting *setting_find(const char *name);
/* Like setting_find, but "optimizer.groups.top.lr" finds optimizer.groups. */
const Setting *setting_holding(const char *name);
/* Whether some setting's name starts with `name` and a dot. */
bool setting_is_section(const char *name);
/* Sets the error for an unknown setting, suggesting the nearest name. Returns false. */
bool setting_unknown(const char *name, Error *error);
/* The `kind` setting of the same section. */
const Setting *setting_kind(const Setting *setting);
bool setting_applies(const Setting *setting, const Recipe *recipe);
/* The values that a text may have, as "a|b"; "" for any. */
Path setting_choices(const Setting *setting, const Recipe *recipe);

#define ORIGIN_OVERRIDE "--set"
/* Where the recipe got the setting, or NULL for a default. */
const char *setting_origin(const Recipe *recipe, const Setting *setting);

/*
 * The address of the setting's value in `owner`, which is a Recipe or, for a record's member, the
 * record.
 */
static inline void *setting_place(const Setting *setting, const void *owner)
{
    return (char *)owner + setting->offset;
}

#endif
