/*
 * An MLP that matches boosted trees on tables. Numbers are encoded piecewise-linearly (Gorishniy,
 * Rubachev and Babenko 2022; see data.bins). Each input has a scale with a high learning rate and
 * weight decay, which selects features (Holzmüller, Grinsztajn and Steinwart 2024). The model
 * predicts with a running average of its weights, so it needs no schedule, and can stop as soon as
 * it stops improving.
 */
#include <math.h>

#include "engine/models/mlp/mlp.h"

#define SCALES_RATE_FACTOR 10
#define SCALES_DECAY 0.3
#define RARE_SHARE 0.1
#define ORIGIN "the default for this table"

/*
 * The defaults for a table with fewer than `rows` training rows. They were chosen with
 * t/bench/tables.py.
 */
static const struct Size {
    double rows;
    const char *members, *hidden, *dropout, *lr, *batch_size, *epochs, *patience;
} sizes[] = {
    {500, "8", "128", "0.1", "5e-3", "32", "300", "20"},
    {1500, "8", "128", "0.1", "1e-2", "128", "300", "20"},
    {10000, "8", "128", "0", "1e-2", "128", "200", "10"},
    {100000, "3", "64,64", "0", "5e-3", "256", "100", "5"},
    {INFINITY, "1", "128,128", "0", "5e-3", "1024", "50", "3"},
};

static bool tabular_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    if (!mlp_declare(model, recipe, source, true, error))
        return false;
    if (model->parameters.failed)
        return error_memory(error);
    const Mlp *mlp = model->structure;
    const double *counts = source->task.counts;
    for (size_t m = 0; m < mlp->members; m++) {
        mlp->scales[m]->rate_factor = SCALES_RATE_FACTOR;
        mlp->scales[m]->own_decay = SCALES_DECAY;
        /*
         * Start the bias at the classes' log odds, which for a rare class would take many updates
         * to reach.
         */
        if (model->classes == 2 && model->outputs == 1 && counts)
            mlp->outputs[m].bias->initializer =
                (Initializer){INIT_CONSTANT, log((counts[1] + 1) / (counts[0] + 1))};
    }
    parameters_declare_averages(&model->parameters);
    return true;
}

static const char *usual_metrics(const Task *task)
{
    if (task_classes(task) != 2)
        return NULL;
    return task->counts[1] < RARE_SHARE * (task->counts[0] + task->counts[1])
               ? "average_precision,auc,f1,precision,recall,accuracy,threshold"
               : "accuracy,auc,average_precision";
}

/* Early stopping is a default only if the recipe does not give the run's length. */
static bool tabular_fill_data_defaults(Recipe *recipe, const Source *source, Error *error)
{
    const struct Size *size = sizes;
    while ((double)source->train.rows >= size->rows)
        size++;
    bool open_ended = !recipe->train.epochs && !recipe->train.max_steps && source->valid.rows;
    const struct {
        const char *setting, *value;
    } defaults[] = {
        {"model.members", recipe_given(recipe, "model.hidden") ? "1" : size->members},
        {"model.hidden", size->hidden},
        {"model.dropout", size->dropout},
        {"optimizer.lr", size->lr},
        {"train.batch_size", size->batch_size},
        {"train.epochs", open_ended ? size->epochs : NULL},
        {"eval.patience", open_ended && *recipe->eval.monitor ? size->patience : NULL},
        {"eval.min_gain", open_ended ? "1e-3" : NULL},
        {"eval.metrics", usual_metrics(&source->task)},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (defaults[i].value && !recipe_given(recipe, defaults[i].setting) &&
            !recipe_set(recipe, defaults[i].setting, defaults[i].value, ORIGIN, error))
            return false;
    return true;
}

static void tabular_defaults(Recipe *recipe)
{
    static const double betas[] = {0.9, 0.99};
    recipe_default(recipe, "data.infer", true);
    recipe_default(recipe, "data.bins", 48);
    recipe_default(recipe, "data.valid_share", 0.1);
    recipe_default(recipe, "optimizer.lr", 3e-3);
    recipe_default(recipe, "optimizer.lazy", true);
    if (text_equal(recipe->optimizer.kind, "adamw"))
        recipe_default(recipe, "optimizer.weight_decay", 0.01);
    if (!recipe_given(recipe, "optimizer.betas"))
        recipe->optimizer.betas = (NumberList){betas, COUNT_OF(betas)};
    if (!recipe_given(recipe, "eval.monitor"))
        recipe->eval.monitor = "loss";
}

const ModelFamily tabular_family = {
    .kind = {.names = "tabular",
             .settings = MLP_SETTINGS "|members",
             .only_if_given = "hidden|members|dropout|optimizer.lr|eval.patience|eval.metrics",
             .features = FEATURE_LAZY,
             .sources = (const Kind *const[]){&table_source.kind, NULL},
             .fill_defaults = tabular_defaults},
    .build = tabular_build,
    .predict = mlp_predict,
    .loss = mlp_loss,
    .to_onnx = mlp_to_onnx,
    .fill_data_defaults = tabular_fill_data_defaults,
};
