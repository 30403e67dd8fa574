#include "engine/eval/evaluator.h"

static bool plan_monitor(Evaluator *evaluator, const Recipe *recipe, const Task *task, Error *error)
{
    const EvalSettings *settings = &recipe->eval;
    Monitor *monitor = &evaluator->monitor;
    if (*settings->monitor && !monitor_parse(monitor, settings->monitor, settings->mode, error))
        return false;
    for (size_t i = 0; i < monitor->count; i++)
        if (!metric_list_add(&evaluator->metrics, monitor->terms[i].name, task, error))
            return false;

    MetricSums empty;
    Metrics names = {0};
    bool ok = metric_sums_init(&empty, task, 1, 0, error);
    const Bleu none[BLEU_KINDS] = {0};
    empty.bleu = none;
    if (ok)
        metric_list_compute(&evaluator->metrics, &empty, &names);
    metric_sums_free(&empty);
    if (ok && !*settings->monitor)
        return monitor_parse(
            monitor, names.items[names.count > 1 && !recipe_has(recipe, FEATURE_PLATEAU)].name,
            "auto", error);
    for (size_t i = 0; ok && i < monitor->count; i++)
        if (!metrics_find(&names, monitor->terms[i].name))
            return error_input(error, "validation gives no metric \"%s\"; name one such as %s",
                               monitor->terms[i].name, names.items[names.count - 1].name);
    return ok;
}

bool evaluator_init(Evaluator *evaluator, const Recipe *recipe, const Task *task, Error *error)
{
    const EvalSettings *settings = &recipe->eval;
    *evaluator = (Evaluator){
        .threshold = recipe_given(recipe, "eval.threshold") ? settings->threshold : NAN};
    if (!isnan(evaluator->threshold) && task_classes(task) != 2) {
        error_set(error, ERROR_INPUT, "is for two classes, not for %s", task_summary(task).text);
        return recipe_blame(recipe, "eval.threshold", error);
    }
    if (!metric_list_choose(&evaluator->metrics, settings->metrics.items, settings->metrics.count,
                            task, error))
        return recipe_blame(recipe, "eval.metrics", error);
    return plan_monitor(evaluator, recipe, task, error) ||
           recipe_blame(recipe, "eval.monitor", error);
}

void evaluator_keep_threshold(Evaluator *evaluator, const Metrics *validation)
{
    const Metric *chosen = metrics_find(validation, METRIC_THRESHOLD);
    if (chosen && isnan(evaluator->threshold))
        evaluator->threshold = chosen->value;
}

static bool score_translations(Learner *learner, const Split *split, Bleu *bleu, EvalReport *report,
                               Error *error)
{
    Buffer hypothesis = {0};
    bool ok = learner_translate(learner, error);
    for (size_t row = 0; ok && row < learner->batch.rows; row++) {
        uint64_t example = learner->batch.examples[row];
        const char *reference = learner->source.kind->reference(&learner->source, split, example);
        ok = learner_decode(learner, row, &hypothesis, error);
        for (BleuTokens tokens = 0; ok && tokens < BLEU_KINDS; tokens++)
            ok = bleu_add(&bleu[tokens], tokens, hypothesis.data, reference, error);
        if (ok && report)
            report_add_sample(report, &learner->source, split, example, hypothesis.data);
    }
    buffer_free(&hypothesis);
    return ok;
}

bool evaluator_run(const Evaluator *evaluator, Learner *learner, const Split *split,
                   Metrics *metrics, EvalReport *report, Error *error)
{
    MetricSums totals;
    Bleu bleu[BLEU_KINDS] = {0};
    bool ok = metric_sums_init(&totals, &learner->source.task, learner->model.outputs,
                               evaluator->metrics.needs_scores ? split->rows : 0, error);
    totals.bleu = bleu;
    totals.threshold = evaluator->threshold;
    while (ok && totals.rows < split->rows &&
           (ok = learner_infer(learner, split, totals.rows, true, error))) {
        metric_sums_add_batch(&totals, learner);
        if (evaluator->metrics.translates)
            ok = score_translations(learner, split, bleu, report, error);
        else if (report && learner->model.outputs)
            report_add(report, learner, split);
    }
    if (ok)
        metric_list_compute(&evaluator->metrics, &totals, metrics);
    if (ok && report && !isnan(totals.threshold))
        report_recount(report, &totals);
    metric_sums_free(&totals);
    return ok;
}
