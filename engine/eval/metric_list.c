#include "engine/eval/metric_list.h"

#include <math.h>

#include "engine/eval/ranking.h"

static double mean_of(const MetricSums *totals, double sum)
{
    return totals->rows ? sum / (double)totals->rows : NAN;
}

#define RATIO(name, sum, count)                                 \
    static double name(const MetricSums *totals, size_t target) \
    {                                                           \
        (void)target;                                           \
        return totals->sums[sum] / totals->sums[count];         \
    }
RATIO(example_loss, SUM_LOSS, SUM_WEIGHT)
RATIO(token_loss, SUM_TOKEN_LOSS, SUM_TOKENS)
RATIO(token_nll, SUM_TOKEN_NLL, SUM_TOKENS)
RATIO(token_accuracy, SUM_TOKEN_HITS, SUM_TOKENS)

static double loss(const MetricSums *totals, size_t target)
{
    return example_loss(totals, target) +
           (task_predicts_tokens(totals->task) ? token_loss(totals, target) : 0);
}

static double logloss(const MetricSums *totals, size_t target)
{
    (void)target;
    return mean_of(totals, totals->sums[SUM_LOGLOSS]);
}

static double perplexity(const MetricSums *totals, size_t target)
{
    return exp((task_predicts_tokens(totals->task) ? token_nll : logloss)(totals, target));
}

static double accuracy(const MetricSums *totals, size_t target)
{
    (void)target;
    double hits = 0;
    for (size_t i = 0; i < task_classes(totals->task); i++)
        hits += metric_sums_of(totals, i)[SUM_HITS];
    return mean_of(totals, hits);
}

/* hits / (w predicted + (1 - w) actual): precision at w = 1, recall at 0, F1 at a half.
 * The mean is over the classes from `first` on that occur or are predicted. */
static double mean_score(const MetricSums *totals, double w, size_t first)
{
    double total = 0, classes = 0;
    for (size_t i = first; i < task_classes(totals->task); i++) {
        const double *sums = metric_sums_of(totals, i);
        classes += sums[SUM_PREDICTED] + sums[SUM_ACTUAL] > 0;
        if (sums[SUM_HITS] > 0)
            total += sums[SUM_HITS] / (w * sums[SUM_PREDICTED] + (1 - w) * sums[SUM_ACTUAL]);
    }
    return totals->rows ? total / fmax(classes, 1) : NAN;
}

/* With two classes the score is the positive class's, and with more it is the mean over classes. */
#define SCORE(name, w, macro)                                                      \
    static double name(const MetricSums *totals, size_t target)                    \
    {                                                                              \
        (void)target;                                                              \
        return mean_score(totals, w, !(macro) && task_classes(totals->task) == 2); \
    }
SCORE(precision, 1, false)
SCORE(recall, 0, false)
SCORE(f1, 0.5, false)
SCORE(macro_f1, 0.5, true)

static double matthews(const MetricSums *totals, size_t target)
{
    double rows = (double)totals->rows, agreed = 0, predicted = 0, actual = 0;
    for (size_t i = 0; i < task_classes(totals->task); i++) {
        const double *sums = metric_sums_of(totals, i);
        agreed += sums[SUM_PREDICTED] * sums[SUM_ACTUAL];
        predicted += sums[SUM_PREDICTED] * sums[SUM_PREDICTED];
        actual += sums[SUM_ACTUAL] * sums[SUM_ACTUAL];
    }
    double spread = sqrt((rows * rows - predicted) * (rows * rows - actual));
    return spread > 0 ? (accuracy(totals, target) * rows * rows - agreed) / spread
                      : mean_of(totals, 0);
}

static double auc(const MetricSums *totals, size_t target)
{
    (void)target;
    return ranking_auc(totals);
}

static double average_precision(const MetricSums *totals, size_t target)
{
    (void)target;
    return ranking_average_precision(totals);
}

static double threshold(const MetricSums *totals, size_t target)
{
    (void)target;
    return totals->threshold;
}

static double mae(const MetricSums *totals, size_t target)
{
    return mean_of(totals, metric_sums_of(totals, target)[SUM_ABSOLUTE]) *
           task_target(totals->task, target)->deviation;
}

static double rmse(const MetricSums *totals, size_t target)
{
    return sqrt(mean_of(totals, metric_sums_of(totals, target)[SUM_SQUARED])) *
           task_target(totals->task, target)->deviation;
}

/* The sum of squares about the mean; NaN when it is lost in rounding, as for a constant. */
static double scatter(const MetricSums *totals, double squares, double sum)
{
    double about_mean = squares - sum * mean_of(totals, sum);
    return about_mean > 1e-12 * squares ? about_mean : NAN;
}

static double r2(const MetricSums *totals, size_t target)
{
    const double *sums = metric_sums_of(totals, target);
    return 1 - sums[SUM_SQUARED] / scatter(totals, sums[SUM_YY], sums[SUM_Y]);
}

static double pearson(const MetricSums *totals, size_t target)
{
    const double *sums = metric_sums_of(totals, target);
    return (sums[SUM_PY] - sums[SUM_P] * mean_of(totals, sums[SUM_Y])) /
           sqrt(scatter(totals, sums[SUM_YY], sums[SUM_Y]) *
                scatter(totals, sums[SUM_PP], sums[SUM_P]));
}

static double bleu(const MetricSums *totals, size_t target)
{
    (void)target;
    return bleu_score(&totals->bleu[BLEU_AS_GIVEN]);
}

static double bleu_13a(const MetricSums *totals, size_t target)
{
    (void)target;
    return bleu_score(&totals->bleu[BLEU_13A]);
}

static const MetricKind kinds[] = {
    {"loss", FOR_ANY, .compute = loss},
    {"accuracy", FOR_CLASSES, accuracy, .higher_is_better = true},
    {"precision", FOR_CLASSES, precision, .higher_is_better = true},
    {"recall", FOR_CLASSES, recall, .higher_is_better = true},
    {"f1", FOR_CLASSES, f1, .higher_is_better = true},
    {"macro_f1", FOR_CLASSES, macro_f1, .higher_is_better = true},
    {"mcc", FOR_CLASSES, matthews, .higher_is_better = true},
    {"auc", FOR_TWO_CLASSES, auc, .higher_is_better = true, .needs_scores = true},
    {"average_precision", FOR_TWO_CLASSES, average_precision, .higher_is_better = true,
     .needs_scores = true},
    {METRIC_THRESHOLD, FOR_TWO_CLASSES, threshold, .needs_scores = true},
    {"logloss", FOR_CLASSES, .compute = logloss},
    {"perplexity", FOR_CLASSES | FOR_TOKENS, .compute = perplexity},
    {"token_accuracy", FOR_TOKENS, token_accuracy, .higher_is_better = true},
    {"mlm_loss", FOR_PRETRAINING, .compute = token_loss},
    {"nsp_loss", FOR_PRETRAINING, .compute = example_loss},
    {"bleu", FOR_TRANSLATION, bleu, .higher_is_better = true},
    {"bleu_13a", FOR_TRANSLATION, bleu_13a, .higher_is_better = true},
    {"mae", FOR_NUMBERS, mae, .in_units = true},
    {"rmse", FOR_NUMBERS, rmse, .in_units = true},
    {"r2", FOR_NUMBERS, r2, .higher_is_better = true},
    {"pearson", FOR_NUMBERS, pearson, .higher_is_better = true},
};

const MetricKind *metric_kind_of(const char *name)
{
    for (const MetricKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (text_equal(name, kind->name) ||
            (kind->in_units && text_starts_with(name, text_label("%s_", kind->name).text)))
            return kind;
    return NULL;
}

/* For each kind of task: the metrics that suit it, and those that it reports by default. */
static const struct {
    unsigned suited;
    const char *usual[5];
} tasks[TASK_KINDS] = {
    [TASK_REGRESSION] = {FOR_NUMBERS, {"r2", "rmse", "mae"}},
    [TASK_CLASSIFICATION] = {FOR_CLASSES, {"accuracy"}},
    [TASK_PRETRAINING] = {FOR_CLASSES | FOR_TOKENS | FOR_PRETRAINING,
                          {"mlm_loss", "nsp_loss", "token_accuracy", "accuracy"}},
    [TASK_TRANSLATION] = {FOR_TOKENS | FOR_TRANSLATION, {"bleu", "bleu_13a"}},
    [TASK_LANGUAGE] = {FOR_TOKENS, {"perplexity", "token_accuracy"}},
};

static bool suits(const MetricKind *kind, const Task *task)
{
    return kind->suits &
           (tasks[task->kind].suited | (task_classes(task) == 2 ? FOR_TWO_CLASSES : 0));
}

bool metric_list_add(MetricList *list, const char *name, const Task *task, Error *error)
{
    const MetricKind *found = metric_kind_of(name);
    if (!found || !suits(found, task)) {
        char names[256] = "";
        for (const MetricKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
            if (suits(kind, task))
                text_append(names, sizeof names, "%s%s", *names ? ", " : "", kind->name);
        return error_input(error, "\"%s\" is not a metric for %s; choose from %s",
                           text_excerpt(name).text, task_summary(task).text, names);
    }
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == found)
            return true;
    list->items[list->count++] = found;
    list->needs_scores |= found->needs_scores;
    list->has_threshold |= found->compute == threshold;
    list->translates |= found->suits == FOR_TRANSLATION;
    return true;
}

bool metric_list_choose(MetricList *list, const char *const *names, size_t count, const Task *task,
                        Error *error)
{
    static const char *const of_two_classes[] = {"accuracy", "auc", NULL};
    const char *const *usual = task->kind == TASK_CLASSIFICATION && task_classes(task) == 2
                                   ? of_two_classes
                                   : tasks[task->kind].usual;
    if (!count)
        for (names = usual; names[count];)
            count++;
    *list = (MetricList){{&kinds[0]}, .count = 1};
    for (size_t i = 0; i < count; i++)
        if (!metric_list_add(list, names[i], task, error))
            return false;
    return task->kind != TASK_TRANSLATION || metric_list_add(list, "perplexity", task, error);
}

void metric_list_compute(const MetricList *list, MetricSums *totals, Metrics *metrics)
{
    const Task *task = totals->task;
    bool ranked = list->needs_scores && ranking_sort(totals);
    if (ranked && list->has_threshold && isnan(totals->threshold))
        ranking_choose_threshold(totals);
    metrics->count = 0;
    for (size_t m = 0; m < list->count; m++) {
        const MetricKind *kind = list->items[m];
        if (kind->suits == FOR_TRANSLATION && !totals->bleu)
            continue;
        size_t targets = kind->suits == FOR_NUMBERS ? task->target_count : 1;
        bool apart = kind->in_units && !task->alike;
        double total = 0;
        for (size_t i = 0; i < targets; i++) {
            double value = kind->needs_scores && !ranked ? NAN : kind->compute(totals, i);
            total += value;
            if (apart)
                metrics_add(metrics,
                            targets > 1
                                ? text_label("%s_%s", kind->name, task->targets[i].name).text
                                : kind->name,
                            task->targets[i].unit, value);
        }
        if (!apart)
            metrics_add(metrics, kind->name, "", total / (double)targets);
    }
}
