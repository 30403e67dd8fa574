/* The monitor decides which weights are best. It is a metric, or a weighted sum of metrics. */
#ifndef STOKER_EVAL_MONITOR_H
#define STOKER_EVAL_MONITOR_H

#include "engine/base/metrics.h"

enum { MONITOR_TERMS = 8 };

typedef struct Monitor {
    struct {
        double weight;
        char name[48];
    } terms[MONITOR_TERMS];
    size_t count;
    bool maximise;
} Monitor;

/* Reads "auc - 0.5 * logloss". `mode` is "min", "max", or "auto" to follow the first term. */
bool monitor_parse(Monitor *monitor, const char *text, const char *mode, Error *error);
double monitor_value(const Monitor *monitor, const Metrics *metrics);
/* `best` is NaN while there is none. */
bool monitor_improves(const Monitor *monitor, double value, double best);

#endif
