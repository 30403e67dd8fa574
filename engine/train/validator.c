#include "engine/train/validator.h"

#include <stdlib.h>

bool validator_open(Validator *validator, const Learner *learner, const Recipe *recipe,
                    Error *error)
{
    const Source *source = &learner->source;
    const Model *model = &learner->model;
    if (!evaluator_init(&validator->evaluator, recipe, &source->task, error))
        return false;
    if (!source->valid.rows) {
        if (*recipe->eval.monitor && !text_among(recipe->eval.monitor, "loss|train_loss")) {
            error_set(error, ERROR_INPUT,
                      "with no validation data, only \"loss\" can be monitored");
            return recipe_blame(recipe, "eval.monitor", error);
        }
        monitor_parse(&validator->evaluator.monitor, "train_loss", recipe->eval.mode, error);
    }
    size_t ranked = validator->evaluator.metrics.needs_scores ? source->train.rows : 0;
    if (!metric_sums_init(&validator->epoch, &source->task, model->outputs, ranked, error))
        return false;
    validator->epoch.threshold = validator->evaluator.threshold;
    return row_scores_init(&validator->row_scores, source, error) &&
           (!*recipe->eval.monitor ||
            (validator->best_weights = best_weights_open(&model->parameters, error)));
}

void validator_free(Validator *validator)
{
    best_weights_close(validator->best_weights);
    free(validator->row_scores.rows);
    metric_sums_free(&validator->epoch);
}
