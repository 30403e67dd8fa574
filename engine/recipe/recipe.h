/* A recipe: the value of every setting. settings.c declares them; stoker.cfg(5) explains them.
 * A recipe owns its strings and lists. A string that is not set is "". */
#ifndef STOKER_RECIPE_RECIPE_H
#define STOKER_RECIPE_RECIPE_H

#include <stdint.h>

#include "engine/base/memory.h"

enum { RECIPE_MAX_SETTINGS = 192 };

typedef struct Registry Registry;

typedef struct IntegerList {
    const int64_t *items;
    size_t count;
} IntegerList;

typedef struct NumberList {
    const double *items;
    size_t count;
} NumberList;

/* A list of pairs is held flat: from, to, from, to. */
typedef struct TextList {
    const char *const *items;
    size_t count;
} TextList;

/* An array of structs. The comment beside each use names their type. */
typedef struct RecordList {
    const void *items;
    size_t count;
} RecordList;

/* A number that is not set is NaN, and the optimizer's setting then applies. */
typedef struct GroupSettings {
    const char *name;
    TextList layers;
    double lr, weight_decay;
    bool frozen;
} GroupSettings;

typedef struct TimelineEntry {
    int64_t at;
    const char *command;
} TimelineEntry;

/* Either a shared object with its argument, or a shell command and when to run it. */
typedef struct CallbackSettings {
    const char *library, *argument;
    const char *command;
    TextList on;
    int64_t every, until;
} CallbackSettings;

typedef struct DataSettings {
    const char *kind, *train, *train_second, *valid, *valid_second, *test, *test_second;
    const char *train_labels, *valid_labels, *test_labels;
    double valid_share;
    const char *hold_out, *fold_use, *split_by, *split_time;
    TextList conventions;
    bool trim;
    int64_t folds, fold;
    bool infer;
    int64_t bins;
    IntegerList drop;
    const char *target, *task, *separator, *header, *decimal, *dates, *encoding, *sheet;
    TextList relabel, missing, ignore, numeric, categorical;
    const char *format;
    TextList bucket, hash;
    int64_t hash_size, min_count;
    TextList text;
    const char *vocab, *tokenizer;
    int64_t max_tokens, vocab_size;
    double noise;
    int64_t valid_examples;
} DataSettings;

/* Whether data.conventions lists `convention`. */
bool data_follows(const DataSettings *data, const char *convention);

typedef struct ModelSettings {
    const char *kind, *activation, *norm;
    IntegerList hidden;
    double dropout;
    bool residual;
    int64_t embedding, members;
    IntegerList bottom;
    int64_t cross_layers;
    bool stacked;
    double embed_reg, net_reg;
    int64_t layers, width, heads, feed_forward;
    double inner_dropout;
    bool norm_first;
    const char *pretrained, *init;
    TextList init_layers;
} ModelSettings;

typedef struct LoraSettings {
    int64_t rank;
    double alpha, dropout;
    TextList targets;
} LoraSettings;

typedef struct LossSettings {
    const char *kind;
    double label_smoothing;
    NumberList class_weights;
    bool balanced;
} LossSettings;

typedef struct OptimizerSettings {
    const char *kind, *base;
    double lr, weight_decay, clip_norm, eps, momentum, momentum_decay, alpha, rho, bound;
    NumberList betas;
    bool nesterov, decay_all, perturb_net, adaptive, lazy;
    RecordList groups; /* GroupSettings */
} OptimizerSettings;

typedef struct ScheduleSettings {
    const char *kind;
    double warmup, min_lr, step_size, factor, rise, start_divisor, end_divisor;
    int64_t patience;
    IntegerList cooldown; /* empty, or its first step and its length */
} ScheduleSettings;

typedef struct EvalSettings {
    TextList metrics;
    const char *monitor, *mode;
    int64_t every, patience, beam;
    double length_penalty, min_gain, threshold, temperature;
    int64_t reply_tokens;
} EvalSettings;

typedef struct Recipe {
    const char *name, *note, *precision;
    int64_t seed;
    DataSettings data;
    ModelSettings model;
    LoraSettings lora;
    LossSettings loss;
    OptimizerSettings optimizer;
    ScheduleSettings schedule;
    struct {
        int64_t epochs, max_steps, batch_size, batch_tokens, accumulate, shuffle_rows;
        const char *on_nonfinite;
        double skip_spikes, stuck_seconds;
        bool recompute;
    } train;
    EvalSettings eval;
    struct {
        int64_t every, keep;
        bool discard;
    } checkpoint;
    struct {
        int64_t histograms_every;
        TextList formats;
    } log;
    RecordList timeline;  /* the setting `script`: TimelineEntry */
    RecordList callbacks; /* CallbackSettings */

    const Registry *registry; /* the kinds that it may name: see kind.h */
    /* Per row of the settings table: "file:line" or "--set", or NULL for a default. */
    const char *origins[RECIPE_MAX_SETTINGS];
    Buffer warnings; /* one per line */
    Arena arena;
} Recipe;

/* Sets every setting to its default. Call recipe_free even if this or a later call fails. */
bool recipe_init(Recipe *recipe, const Registry *registry, Error *error);
void recipe_free(Recipe *recipe);

/* Applies a recipe file. Paths in it are relative to the file's folder. */
bool recipe_read(Recipe *recipe, const char *path, Error *error);
/* Like recipe_read, for `text` that is treated as the contents of the file `path`. */
bool recipe_parse(Recipe *recipe, const char *text, const char *path, Error *error);

/* Sets one value from the command line's spelling: strings need no quotes, and lists no brackets.
 */
bool recipe_set(Recipe *recipe, const char *name, const char *value, const char *origin,
                Error *error);
/* Puts a setting back to its default. */
bool recipe_unset(Recipe *recipe, const char *name, Error *error);
/* Applies "KEY=VALUE". */
bool recipe_override(Recipe *recipe, const char *assignment, Error *error);

/* Checks the settings against each other and fills defaults that depend on others. */
bool recipe_finish(Recipe *recipe, Error *error);

/* Whether the initial weights come from a file. */
static inline bool recipe_borrows_weights(const Recipe *recipe)
{
    return *recipe->model.init || *recipe->model.pretrained;
}

bool recipe_given(const Recipe *recipe, const char *name);
/* Starts the message of `error` with the setting's name and where it was set. Returns false. */
bool recipe_blame(const Recipe *recipe, const char *name, Error *error);

/* Appends every setting that applies, as a file that reads back to the same values. */
void recipe_write(const Recipe *recipe, Buffer *text);

#endif
