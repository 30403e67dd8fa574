/* Kinds: the values of data.kind, model.kind, optimizer.kind and schedule.kind.
 *
 * Each kind is a row that its own module defines, and that starts with a Kind. The row says which
 * settings it takes, what their defaults are and which rules they obey, so this folder knows no
 * kind by name. engine/registry.c lists the rows. */
#ifndef STOKER_RECIPE_KIND_H
#define STOKER_RECIPE_KIND_H

#include "engine/base/path.h"
#include "engine/recipe/recipe.h"

/* The sections of a recipe that have a kind, in the order that their defaults are filled. */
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
    /*
     * With no momentum or weight decay, the optimizer does not change a weight whose gradient is 0.
     */
    FEATURE_EXACT_SPARSE_UPDATE = 64,
    FEATURE_LORA = 128,
    FEATURE_RECOMPUTE = 256,
} Feature;

/*
 * The lists have the form "a|b", and name settings without their section. Every member but `names`
 * is optional.
 */
typedef struct Kind {
    const char *names;
    /*
     * Which of the section's `by_kind` settings the kind takes. "NAME:setting" applies only when
     * the kind is called NAME.
     */
    const char *settings;
    const char *required; /* text settings that must not be empty */
    /*
     * Settings that recipe_write omits unless they were given. A model family may also list other
     * sections' settings, by their full names.
     */
    const char *only_if_given;
    unsigned features;
    /* For a model family: the data sources that it learns from, ending in NULL. */
    const struct Kind *const *sources;
    /*
     * For a kind that wraps another, as SAM wraps an optimizer: returns the wrapped kind's name.
     * The wrapper also takes the wrapped kind's settings and defaults.
     */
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

/* The kind that the recipe selects in `section`. */
const Kind *recipe_kind(const Recipe *recipe, Section section);
/* The wrapped kind, such as SAM's base optimizer; otherwise the kind itself. */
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
/* The first of `names` that the recipe sets, or NULL. `names` ends in NULL. */
const char *recipe_first_given(const Recipe *recipe, const char *const *names);

/* The rest is internal to engine/recipe. */

typedef bool (*KindFilter)(const Kind *kind, const char *name, const void *context);

/* The names of a section's kinds that pass the filter, which may be NULL, as "a|b". */
Path kind_names(const Recipe *recipe, Section section, KindFilter filter, const void *context);
/* The section of a setting's full name, or SECTIONS. */
Section kind_section(const char *setting);
/* A filter: whether the kind takes the setting whose full name is `setting`. */
bool kind_takes(const Kind *kind, const char *name, const void *setting);
/* Whether the recipe's kind, or the kind that it wraps, takes `setting`. */
bool kind_in_use_takes(const Recipe *recipe, const char *setting);
/* Whether the recipe's kind or model family lists `setting` in `only_if_given`. */
bool kind_in_use_omits(const Recipe *recipe, const char *setting);

#endif
