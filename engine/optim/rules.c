#include "engine/optim/rules.h"

static void prepare_sgd(Update *update, const OptimizerSettings *settings, double t)
{
    (void)t;
    update->rule = UPDATE_SGD;
    update->beta1 = (float)settings->momentum;
    update->nesterov = settings->nesterov;
}

static void prepare_adagrad(Update *update, const OptimizerSettings *settings, double t)
{
    (void)t;
    update->rule = UPDATE_ADAGRAD;
    update->eps = (float)settings->eps;
}

static void prepare_rmsprop(Update *update, const OptimizerSettings *settings, double t)
{
    (void)t;
    update->rule = UPDATE_RMSPROP;
    update->beta1 = (float)settings->momentum;
    update->beta2 = (float)settings->alpha;
    update->one_minus_beta2 = (float)(1 - settings->alpha);
    update->eps = (float)settings->eps;
}

/* Adam's moments with no bias correction. */
static void prepare_bertadam(Update *update, const OptimizerSettings *settings, double t)
{
    (void)t;
    const double *betas = settings->betas.items;
    update->rule = UPDATE_ADAM;
    update->beta1 = (float)betas[0];
    update->beta2 = (float)betas[1];
    update->one_minus_beta1 = (float)(1 - betas[0]);
    update->one_minus_beta2 = (float)(1 - betas[1]);
    update->eps = (float)settings->eps;
    update->of_moment = update->of_root = 1;
}

static void prepare_adam(Update *update, const OptimizerSettings *settings, double t)
{
    const double *betas = settings->betas.items;
    prepare_bertadam(update, settings, t);
    update->of_moment = (float)(1 / (1 - pow(betas[0], t)));
    update->of_root = (float)(1 / sqrt(1 - pow(betas[1], t)));
}

static double nadam_momentum(const OptimizerSettings *settings, double t)
{
    return settings->betas.items[0] * (1 - 0.5 * pow(0.96, t * settings->momentum_decay));
}

static void prepare_nadam(Update *update, const OptimizerSettings *settings, double t)
{
    /* The product of all momenta so far soon vanishes, so it need not be kept between updates. */
    double product = 1, now = nadam_momentum(settings, t), next = nadam_momentum(settings, t + 1);
    for (int64_t i = 1; (double)i <= t && product > 1e-17; i++)
        product *= nadam_momentum(settings, (double)i);
    prepare_adam(update, settings, t);
    update->of_gradient = (float)((1 - now) / (1 - product));
    update->of_moment = (float)(next / (1 - product * next));
}

static void prepare_radam(Update *update, const OptimizerSettings *settings, double t)
{
    double beta2 = settings->betas.items[1], correction = 1 - pow(beta2, t);
    double limit = 2 / (1 - beta2) - 1, length = limit - 2 * t * (1 - correction) / correction;
    prepare_adam(update, settings, t);
    if (length <= 5) { /* too few gradients to trust their variance: plain momentum */
        update->of_root = 0;
        update->eps = 1;
        return;
    }
    double rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length);
    update->of_moment *= (float)sqrt(rectifier * correction);
    update->of_root = 1;
}

static void adagrad_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "optimizer.eps", 1e-10);
}

static void adamw_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "optimizer.weight_decay", 0.01);
}

static void bertadam_fill_defaults(Recipe *recipe)
{
    adamw_fill_defaults(recipe);
    recipe_default(recipe, "optimizer.eps", 1e-6);
}

static void asam_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "optimizer.rho", 0.5);
}

static const char *sam_base(const Recipe *recipe)
{
    return recipe->optimizer.base;
}

static const char *helen_base(const Recipe *recipe)
{
    (void)recipe;
    return "adam";
}

static bool helen_check(const Recipe *recipe, Error *error)
{
    const SettingRule rules[] = {
        {!recipe_has(recipe, FEATURE_FIELD_TABLE), "optimizer.kind",
         "helen is for the click-through models"},
        {recipe->optimizer.adaptive && !recipe->optimizer.perturb_net, "optimizer.adaptive",
         "needs optimizer.perturb_net"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

#define ROW(...) (&(const OptimizerKind){__VA_ARGS__}.kind)

const Kind *const optimizer_kinds[] = {
    ROW({.names = "sgd", .settings = "momentum|nesterov", .features = FEATURE_EXACT_SPARSE_UPDATE},
        .moments = 1, .prepare = prepare_sgd),
    ROW({.names = "adagrad",
         .settings = "eps",
         .features = FEATURE_EXACT_SPARSE_UPDATE,
         .fill_defaults = adagrad_fill_defaults},
        .moments = 1, .prepare = prepare_adagrad),
    ROW({.names = "rmsprop", .settings = "eps|momentum|alpha"}, .moments = 2,
        .prepare = prepare_rmsprop),
    ROW({.names = "adam", .settings = "betas|eps"}, .moments = 2, .prepare = prepare_adam),
    ROW({.names = "adamw", .settings = "betas|eps", .fill_defaults = adamw_fill_defaults},
        .moments = 2, .prepare = prepare_adam, .decoupled_decay = true),
    ROW({.names = "nadam", .settings = "betas|eps|momentum_decay"}, .moments = 2,
        .prepare = prepare_nadam),
    ROW({.names = "radam", .settings = "betas|eps"}, .moments = 2, .prepare = prepare_radam),
    ROW({.names = "bertadam", .settings = "betas|eps", .fill_defaults = bertadam_fill_defaults},
        .moments = 2, .prepare = prepare_bertadam, .decoupled_decay = true, .clips_tensors = true),
    ROW({.names = "sam", .settings = "base|rho", .base = sam_base}, .ascent = ASCENT_SAM),
    ROW({.names = "asam",
         .settings = "base|rho",
         .base = sam_base,
         .fill_defaults = asam_fill_defaults},
        .ascent = ASCENT_ASAM),
    ROW({.names = "helen",
         .settings = "rho|bound|perturb_net|adaptive",
         .base = helen_base,
         .check = helen_check},
        .ascent = ASCENT_HELEN),
    NULL,
};
