/* Kinds: the values of data.kind, model.kind, optimizer.kind and schedule.kind.
 *
 * Each kind is a row that its own module defines, and that starts with a Kind. The row says which
 * settings it takes, what their defaults are and which rules they obey, so this folder knows no
 * kind by name. engine/registry.c lists the rows. */
#ifndef STOKER_RECIPE_KIND_H
#define STOKER_RECIPE_KIND_H

#include "engine/base/path.h"
#include "engine/recipe/recipe.h"

/* The sections of a recipe that have a kind, in the order in which they fill their defaults. */
typedef enum Section {
    SECTION_DATA,
    SECTION_MODEL,
    SECTION_OPTIMIZER,
    SECTION_SCHEDULE,
    SECTIONS
} Section;

/* What a kind offers to the settings and code of other sections. */
typedef enum Feature {
    FEATURE_FILE_PAIRS = 1,   /* data.train, data.valid and data.test may each be two files */
    FEATURE_TOKEN_COUNTS = 2, /* splits have token_counts, for train.batch_tokens */
    FEATURE_BEAM_SEARCH = 4,  /* for eval.beam and eval.length_penalty */
    FEATURE_FIELD_TABLE = 8,  /* the model has Parameters.field_table, for Helen */
    FEATURE_PLATEAU = 16,     /* the rate is cut when validation stops improving */
    FEATURE_LAZY = 32,        /* the model's tables can be sparse, for optimizer.lazy */
    /* Without momentum or decay, the optimizer leaves a weight whose gradient is 0 as it is. */
    FEATURE_IDLE_ROWS_REST = 64,
    FEATURE_LORA = 128,
    FEATURE_RECOMPUTE = 256,
} Feature;

/* Lists are written "a|b", and name settings without their section. All but `names` are optional.
 */
typedef struct Kind {
    const char *names;
    /* Which of the section's `by_kind` settings it takes. "NAME:setting" is for that name alone. */
    const char *settings;
    const char *required; /* text settings that must not be empty */
    /* Settings that a written recipe has only if they were given. A family may add those of other
     * sections, by their full names. */
    const char *only_if_given;
    unsigned features;
    /* For a model family: the data sources that it learns from, up to a NULL. */
    const struct Kind *const *sources;
    /* For a kind that wraps another, as SAM does: the other's name. It takes that one's settings
     * and defaults too. */
    const char *(*base)(const Recipe *recipe);
    void (*fill_defaults)(Recipe *recipe);
    bool (*check)(const Recipe *recipe, Error *error);
} Kind;

/* All kinds that a recipe may name. Each list ends with a NULL. The data sources are those of the
 * families, and a source's default family is the first that learns from it. */
struct Registry {
    const Kind *const *families, *const *optimizers, *const *schedules;
    bool (*is_hub_name)(const char *text);
};

/* The row of the section's kind. */
const Kind *recipe_kind(const Recipe *recipe, Section section);
/* The row that that one wraps, or else the same row. */
const Kind *recipe_base_kind(const Recipe *recipe, Section section);
/* Whether any of the recipe's kinds has the feature. */
bool recipe_has(const Recipe *recipe, Feature feature);
/* Whether the recipe's kinds require this setting. */
bool recipe_requires(const Recipe *recipe, const char *name);

/* For a kind's fill_defaults: sets a number or a flag, unless the recipe gives it. */
void recipe_default(Recipe *recipe, const char *name, double value);

/* For a kind's check. */
typedef struct SettingRule {
    bool broken;
    const char *setting, *message;
} SettingRule;

/* Fails with the first rule that is broken, naming its setting and where that was given. */
bool recipe_check_rules(const Recipe *recipe, const SettingRule *rules, size_t count, Error *error);
/* The first of those settings, up to a NULL, that the recipe gives; or NULL. */
const char *recipe_first_given(const Recipe *recipe, const char *const *names);

/* Between this folder's files. */

typedef bool (*KindFilter)(const Kind *kind, const char *name, const void *context);

/* The names of a section's kinds that pass the filter, which may be NULL, as "a|b". */
Path kind_names(const Recipe *recipe, Section section, KindFilter filter, const void *context);
/* The section of a setting's full name, or SECTIONS. */
Section kind_section(const char *setting);
/* A filter: whether the kind takes the setting whose full name is `setting`. */
bool kind_takes(const Kind *kind, const char *name, const void *setting);
/* Whether the recipe's own kind, or the one that it wraps, does. */
bool kind_in_use_takes(const Recipe *recipe, const char *setting);
/* Whether that kind has the setting among its `only_if_given`. */
bool kind_in_use_omits(const Recipe *recipe, const char *setting);

#endif
