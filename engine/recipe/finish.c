/*
 * Finishing a recipe: which settings apply, defaults that depend on other settings, and rules
 * between settings.
 */
#include "engine/base/text.h"
#include "engine/recipe/settings.h"

static bool is_override(const char *origin)
{
    return origin && text_equal(origin, ORIGIN_OVERRIDE);
}

/*
 * A setting that its section's kind does not take is an error. If --set changed the kind, the
 * setting is dropped with a warning instead.
 */
static bool drop_inapplicable(Recipe *recipe, const Setting *setting, Error *error)
{
    const Setting *kind = setting_kind(setting);
    const char *origin = setting_origin(recipe, setting);
    error_set(error, ERROR_INPUT, "%s: %s does not apply when %s is \"%s\", only for %s", origin,
              setting->name, kind->name, *(const char **)setting_place(kind, recipe),
              kind_names(recipe, kind_section(setting->name), kind_takes, setting->name).text);
    bool rebased = text_starts_with(setting->name, "optimizer.") &&
                   is_override(setting_origin(recipe, setting_find("optimizer.base")));
    if (!(rebased || is_override(setting_origin(recipe, kind))) || is_override(origin))
        return false;
    buffer_printf(&recipe->warnings, "%s\n", error->message);
    *error = (Error){0};
    return recipe_unset(recipe, setting->name, error);
}

static bool has_feature(const Kind *kind, const char *name, const void *feature)
{
    (void)name;
    return kind->features & *(const Feature *)feature;
}

/* Checks the settings that need one of the recipe's kinds to have a Feature. */
static bool check_features(const Recipe *recipe, Error *error)
{
    const DataSettings *data = &recipe->data;
    const char *paired = *data->train_second   ? "data.train"
                         : *data->valid_second ? "data.valid"
                         : *data->test_second  ? "data.test"
                                               : NULL;
    const char *searched =
        recipe_first_given(recipe, (const char *const[]){"eval.beam", "eval.length_penalty", NULL});
    Label one_file = text_label(
        "give one file that exists; two are for data.kind \"%s\"",
        kind_names(recipe, SECTION_DATA, has_feature, &(Feature){FEATURE_FILE_PAIRS}).text);
    const char *adapted = recipe_first_given(
        recipe, (const char *const[]){"lora.alpha", "lora.dropout", "lora.targets", NULL});
    const SettingRule rules[] = {
        {recipe->lora.rank && !(recipe_has(recipe, FEATURE_LORA) && *recipe->model.pretrained),
         "lora.rank", "is for a model that model.pretrained names"},
        {adapted && !recipe->lora.rank && !recipe_given(recipe, "lora.rank"), adapted,
         "needs lora.rank"},
        {recipe->train.recompute && !recipe_has(recipe, FEATURE_RECOMPUTE), "train.recompute",
         "is for decoders"},
        {recipe->optimizer.lazy && !recipe_has(recipe, FEATURE_LAZY), "optimizer.lazy",
         "is for mlp, tabular and the click-through models"},
        {paired && !recipe_has(recipe, FEATURE_FILE_PAIRS), paired, one_file.text},
        {recipe_given(recipe, "train.batch_tokens") && !recipe_has(recipe, FEATURE_TOKEN_COUNTS),
         "train.batch_tokens", "is for translation"},
        {searched && !recipe_has(recipe, FEATURE_BEAM_SEARCH), searched, "is for translation"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

/* The rules that hold for every kind. */
static bool check_common(const Recipe *recipe, Error *error)
{
    const DataSettings *data = &recipe->data;
    const ModelSettings *model = &recipe->model;
    const OptimizerSettings *optimizer = &recipe->optimizer;
    const IntegerList *cooldown = &recipe->schedule.cooldown;
    const SettingRule rules[] = {
        {optimizer->betas.count != 2, "optimizer.betas", "give two numbers"},
        {optimizer->nesterov && optimizer->momentum == 0, "optimizer.nesterov",
         "needs optimizer.momentum"},
        {recipe->schedule.min_lr > optimizer->lr, "schedule.min_lr",
         "must not exceed optimizer.lr"},
        {cooldown->count && (cooldown->count != 2 || !cooldown->items[1]), "schedule.cooldown",
         "give a step, and a number of updates above 0"},
        {*data->split_by && *data->valid, "data.split_by",
         "is for holding rows out, and none are held out when data.valid is set"},
        {*data->split_time && (*data->valid || *data->split_by || data->folds), "data.split_time",
         "cannot be used with data.valid, data.split_by or folds"},
        {data->folds && *data->valid, "data.folds",
         "is for holding rows out, and none are held out when data.valid is set"},
        {data->fold > data->folds || (data->folds && !data->fold),
         data->folds ? "data.folds" : "data.fold",
         "give data.folds, and data.fold from 1 to data.folds; --folds trains them all"},
        {model->heads && model->width % model->heads, "model.heads", "must divide model.width"},
        {model->init_layers.count && !*model->init, "model.init_layers", "needs model.init"},
        {recipe->loss.balanced && recipe->loss.class_weights.count, "loss.balanced",
         "give this or loss.class_weights, not both"},
        {strchr(recipe->name, '/') || recipe->name[0] == '.' || strlen(recipe->name) > 80, "name",
         "must be at most 80 bytes, with no slash and no dot first"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

static bool learns_from(const Kind *family, const char *name, const void *source)
{
    (void)name;
    for (const Kind *const *own = family->sources; *own; own++)
        if (*own == source)
            return true;
    return false;
}

static bool choose_family(Recipe *recipe, Error *error)
{
    Path suited = kind_names(recipe, SECTION_MODEL, learns_from, recipe_kind(recipe, SECTION_DATA));
    if (!recipe_given(recipe, "model.kind")) {
        suited.text[strcspn(suited.text, "|")] = '\0';
        const char *first = arena_string(&recipe->arena, suited.text);
        recipe->model.kind = first ? first : recipe->model.kind;
        return first || error_memory(error);
    }
    if (text_among(recipe->model.kind, suited.text))
        return true;
    error_set(error, ERROR_INPUT, "%s cannot learn from data.kind \"%s\"; that takes %s",
              recipe->model.kind, recipe->data.kind, suited.text);
    return recipe_blame(recipe, "model.kind", error);
}

static void fill_defaults(Recipe *recipe)
{
    for (Section section = 0; section < SECTIONS; section++) {
        const Kind *kind = recipe_kind(recipe, section), *base = recipe_base_kind(recipe, section);
        if (base != kind && base->fill_defaults)
            base->fill_defaults(recipe);
        if (kind->fill_defaults)
            kind->fill_defaults(recipe);
    }
    if (recipe->eval.patience && !*recipe->eval.monitor)
        recipe->eval.monitor = "loss";
}

bool recipe_finish(Recipe *recipe, Error *error)
{
    if (!choose_family(recipe, error))
        return false;
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        if (!setting_applies(setting, recipe) && setting_origin(recipe, setting) &&
            !drop_inapplicable(recipe, setting, error))
            return false;
        if (recipe_requires(recipe, setting->name) &&
            !**(const char **)setting_place(setting, recipe))
            return error_input(error, "the recipe needs %s, %s", setting->name, setting->help);
    }
    fill_defaults(recipe);
    for (Section section = 0; section < SECTIONS; section++) {
        const Kind *kind = recipe_kind(recipe, section);
        if (kind->check && !kind->check(recipe, error))
            return false;
    }
    return check_features(recipe, error) && check_common(recipe, error);
}
