/* The metrics, as scikit-learn defines them. One that is not available is NaN. */
#ifndef STOKER_EVAL_METRIC_LIST_H
#define STOKER_EVAL_METRIC_LIST_H

#include "engine/base/metrics.h"
#include "engine/eval/metric_sums.h"

enum {
    FOR_CLASSES = 1,
    FOR_TWO_CLASSES = 2,
    FOR_NUMBERS = 4,
    FOR_TOKENS = 8,
    FOR_PRETRAINING = 16,
    FOR_TRANSLATION = 32,
    FOR_ANY = 255
};

/* If this metric is listed, the best threshold is chosen, unless one is given. The other metrics
 * are then computed at that threshold. */
#define METRIC_THRESHOLD "threshold"

typedef struct MetricKind {
    const char *name;
    unsigned suits;
    double (*compute)(const MetricSums *totals, size_t target);
    bool higher_is_better;
    bool in_units; /* it has the target's unit, so each target gets its own metric, NAME_TARGET */
    bool needs_scores;
} MetricKind;

/* Start from {0}. */
typedef struct MetricList {
    const MetricKind *items[MOST_METRICS];
    size_t count;
    bool needs_scores, translates, has_threshold;
} MetricList;

/* The kind of metric that gives a name such as "auc" or "mae_density", or NULL. */
const MetricKind *metric_kind_of(const char *name);

/* Adds a metric, unless the list has it. */
bool metric_list_add(MetricList *list, const char *name, const Task *task, Error *error);
/* Lists the loss, and then the named metrics or, if none is named, the task's usual ones. */
bool metric_list_choose(MetricList *list, const char *const *names, size_t count, const Task *task,
                        Error *error);
/* May reorder totals->scored, and choose totals->threshold. */
void metric_list_compute(const MetricList *list, MetricSums *totals, Metrics *metrics);

#endif
