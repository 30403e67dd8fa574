/* Named results, such as those of a validation. */
#ifndef STOKER_BASE_METRICS_H
#define STOKER_BASE_METRICS_H

#include "engine/base/json.h"
#include "engine/base/text.h"

enum { MOST_METRICS = 40 };

typedef struct Metric {
    char name[48], unit[24];
    double value; /* NaN: not available */
} Metric;

typedef struct Metrics {
    Metric items[MOST_METRICS];
    size_t count;
} Metrics;

/* NULL when absent. */
const Metric *metrics_find(const Metrics *metrics, const char *name);
void metrics_add(Metrics *metrics, const char *name, const char *unit, double value);
/* Appends the metrics to `out` as text, such as "loss 0.29  mae 3.1 Å". */
void metrics_append(char *out, size_t size, const Metrics *metrics);
/* Write and read the "metrics" and "units" members of `object`. */
void metrics_to_json(const Metrics *metrics, json_t *object);
void metrics_from_json(Metrics *metrics, const json_t *object);

#endif
