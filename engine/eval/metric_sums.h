/* Running sums over predictions, from which every metric follows. */
#ifndef STOKER_EVAL_METRIC_SUMS_H
#define STOKER_EVAL_METRIC_SUMS_H

#include "engine/data/task.h"
#include "engine/eval/bleu.h"
#include "engine/learner/learner.h"

/* Checkpoints store the sums in this order, so adding one needs a new format. */
enum {
    SUM_LOSS,
    SUM_WEIGHT,
    SUM_LOGLOSS,
    SUM_TOKENS,
    SUM_TOKEN_LOSS,
    SUM_TOKEN_NLL,
    SUM_TOKEN_HITS,
    SUMS_OVERALL
};
enum { SUM_HITS, SUM_PREDICTED, SUM_ACTUAL, SUMS_PER_CLASS };
/* y is the target and p the prediction, both standardised. */
enum { SUM_ABSOLUTE, SUM_SQUARED, SUM_Y, SUM_YY, SUM_P, SUM_PP, SUM_PY, SUMS_PER_TARGET };

typedef struct Scored {
    float score, positive;
} Scored;

typedef struct MetricSums {
    const Task *task;
    size_t outputs; /* per example */
    size_t rows;
    double *sums;
    size_t sum_count;
    Scored *scored; /* [rows], for ranking; NULL unless room was asked for */
    size_t scored_room;
    double threshold; /* as for logits_decide; NaN while validation is still to choose it */
    const Bleu *bleu; /* [BLEU_KINDS], or NULL where nothing was translated */
} MetricSums;

/* `ranked_rows` is the most rows that will be added if a metric ranks them, and otherwise 0. */
bool metric_sums_init(MetricSums *totals, const Task *task, size_t outputs, size_t ranked_rows,
                      Error *error);
void metric_sums_clear(MetricSums *totals);
void metric_sums_free(MetricSums *totals);
/* The rows' mean loss is the sum of `losses` over `weight`. */
void metric_sums_add(MetricSums *totals, const float *outputs, const float *targets,
                     const float *losses, size_t rows, double weight);
/* Adds the results of the learner's latest pass. */
void metric_sums_add_batch(MetricSums *totals, const Learner *learner);

/* The sums of one class, or of one target. */
static inline double *metric_sums_of(const MetricSums *totals, size_t index)
{
    return totals->sums + SUMS_OVERALL +
           index * (task_classes(totals->task) ? SUMS_PER_CLASS : SUMS_PER_TARGET);
}

/* The class that one example's logits predict. A single logit belongs to the second of two
 * classes. */
size_t logits_class(const float *logits, size_t count);
/* Like logits_class, but with two classes it picks the second if its probability is above the
 * threshold. A threshold of NaN means 0.5. */
size_t logits_decide(const float *logits, size_t count, double threshold);
double logits_log_total(const float *logits, size_t count);

static inline double logits_log_probability(const float *logits, size_t count, size_t class,
                                            double log_total)
{
    return (count > 1 ? logits[class] : class ? logits[0] : 0) - log_total;
}

#endif
