/* stoker eval */
#include "engine/base/number.h"
#include "engine/eval/importance.h"
#include "src/commands/commands.h"
#include "src/loading.h"
#include "src/output.h"

static Path importance_at(const void *importance, size_t line, size_t column)
{
    return path_format("%s", importance_cell(importance, line, column).text);
}

static void print_scores(const Predictor *predictor, const Metrics *metrics,
                         const Importance *importance)
{
    printf("%zu rows, with the weights of step %lld\n", predictor->split->rows,
           (long long)predictor->step);
    for (const Metric *metric = metrics->items; metric < metrics->items + metrics->count; metric++)
        printf("  %-17s %s%s%s\n", metric->name, number_brief(metric->value).text,
               *metric->unit ? " " : "", metric->unit);
    if (!importance->count)
        return;
    printf("\nHow much worse %zu rows score with a column shuffled, in the mean of %zu shuffles:\n",
           importance->rows, importance->shuffles);
    output_table(stdout, importance->count + 1, IMPORTANCE_COLUMNS, importance_at, importance);
}

bool do_eval(const Options *options, Error *error)
{
    Predictor predictor;
    Path run;
    Evaluator evaluator;
    Metrics metrics;
    Importance importance = {0};
    PredictorRequest request = {.data = loading_data(options, NULL), .labelled = true};
    bool ok = loading_open(&predictor, &run, options, request, error) &&
              (!options->importance ||
               (predictor_evaluator(&predictor, &evaluator, error) &&
                importance_measure(&importance, &evaluator, &predictor.learner, predictor.split,
                                   IMPORTANCE_THOROUGH, error))) &&
              predictor_score(&predictor, &metrics, error);
    if (ok && options->json) {
        json_t *report =
            json_pack("{so sI sI so*}", "run", json_from_text(run.text), "step",
                      (json_int_t)predictor.step, "rows", (json_int_t)predictor.split->rows,
                      "importance", options->importance ? importance_to_json(&importance) : NULL);
        metrics_to_json(&metrics, report);
        output_json(report);
    } else if (ok) {
        print_scores(&predictor, &metrics, &importance);
    }
    importance_free(&importance);
    predictor_close(&predictor);
    return ok;
}
