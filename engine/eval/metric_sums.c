#include "engine/eval/metric_sums.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_PROBABILITY 1e-7

bool metric_sums_init(MetricSums *totals, const Task *task, size_t outputs, size_t ranked_rows,
                      Error *error)
{
    size_t classes = task_classes(task);
    *totals = (MetricSums){
        .task = task,
        .outputs = outputs,
        .sum_count = SUMS_OVERALL +
                     (classes ? classes * SUMS_PER_CLASS : task->target_count * SUMS_PER_TARGET),
        .scored_room = ranked_rows,
        .threshold = NAN,
    };
    return (totals->sums = memory_array(totals->sum_count, sizeof(double), error)) &&
           (!ranked_rows || (totals->scored = memory_array(ranked_rows, sizeof(Scored), error)));
}

void metric_sums_clear(MetricSums *totals)
{
    totals->rows = 0;
    memset(totals->sums, 0, totals->sum_count * sizeof(double));
}

void metric_sums_free(MetricSums *totals)
{
    free(totals->sums);
    free(totals->scored);
    *totals = (MetricSums){0};
}

size_t logits_class(const float *logits, size_t count)
{
    size_t best = count == 1 && logits[0] > 0;
    for (size_t i = 1; i < count; i++)
        best = logits[i] > logits[best] ? i : best;
    return best;
}

size_t logits_decide(const float *logits, size_t count, double threshold)
{
    if (isnan(threshold) || count > 2)
        return logits_class(logits, count);
    return (count == 1 ? logits[0] : logits[1] - logits[0]) > log(threshold / (1 - threshold));
}

double logits_log_total(const float *logits, size_t count)
{
    if (count == 1)
        return fmax(logits[0], 0) + log1p(exp(-fabs((double)logits[0])));
    double top = logits[logits_class(logits, count)], total = 0;
    for (size_t i = 0; i < count; i++)
        total += exp(logits[i] - top);
    return top + log(total);
}

static void add_classified(MetricSums *totals, const float *logits, size_t actual)
{
    size_t count = totals->outputs, predicted = logits_decide(logits, count, totals->threshold);
    metric_sums_of(totals, actual)[SUM_HITS] += predicted == actual;
    metric_sums_of(totals, actual)[SUM_ACTUAL]++;
    metric_sums_of(totals, predicted)[SUM_PREDICTED]++;
    double nll = -logits_log_probability(logits, count, actual, logits_log_total(logits, count));
    totals->sums[SUM_LOGLOSS] +=
        isnan(nll) ? NAN : CLAMP(nll, -log1p(-LEAST_PROBABILITY), -log(LEAST_PROBABILITY));
    if (totals->rows < totals->scored_room)
        totals->scored[totals->rows] =
            (Scored){count == 1 ? logits[0] : logits[1] - logits[0], (float)actual};
}

static void add_regressed(double *sums, double p, double y)
{
    sums[SUM_ABSOLUTE] += fabs(p - y);
    sums[SUM_SQUARED] += (p - y) * (p - y);
    sums[SUM_Y] += y;
    sums[SUM_YY] += y * y;
    sums[SUM_P] += p;
    sums[SUM_PP] += p * p;
    sums[SUM_PY] += p * y;
}

void metric_sums_add(MetricSums *totals, const float *outputs, const float *targets,
                     const float *losses, size_t rows, double weight)
{
    totals->sums[SUM_WEIGHT] += weight;
    size_t width = totals->outputs;
    for (size_t row = 0; row < rows; row++, totals->rows++) {
        totals->sums[SUM_LOSS] += losses[row];
        if (task_classes(totals->task))
            add_classified(totals, outputs + row * width, (size_t)targets[row]);
        else
            for (size_t i = 0; i < width; i++)
                add_regressed(metric_sums_of(totals, i), outputs[row * width + i],
                              targets[row * width + i]);
    }
}

void metric_sums_add_batch(MetricSums *totals, const Learner *learner)
{
    const TokenSums *tokens = &learner->token_sums;
    metric_sums_add(totals, learner->outputs, learner->batch.targets, learner->losses,
                    learner->batch.rows, learner->weight);
    totals->sums[SUM_LOSS] += (learner->penalties[0] + learner->penalties[1]) * learner->weight;
    totals->sums[SUM_TOKENS] += tokens->count;
    totals->sums[SUM_TOKEN_LOSS] += tokens->loss;
    totals->sums[SUM_TOKEN_NLL] += tokens->nll;
    totals->sums[SUM_TOKEN_HITS] += tokens->hits;
}
