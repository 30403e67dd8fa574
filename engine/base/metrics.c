#include "engine/base/metrics.h"

#include "engine/base/number.h"

const Metric *metrics_find(const Metrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (text_equal(metrics->items[i].name, name))
            return &metrics->items[i];
    return NULL;
}

void metrics_add(Metrics *metrics, const char *name, const char *unit, double value)
{
    if (metrics->count == MOST_METRICS)
        return;
    Metric *metric = &metrics->items[metrics->count++];
    text_printable(metric->name, sizeof metric->name, name);
    text_printable(metric->unit, sizeof metric->unit, unit);
    metric->value = value;
}

void metrics_append(char *out, size_t size, const Metrics *metrics)
{
    for (const Metric *metric = metrics->items; metric < metrics->items + metrics->count; metric++)
        text_append(out, size, "%s%s %s%s%s", metric == metrics->items ? "" : "  ", metric->name,
                    number_brief(metric->value).text, *metric->unit ? " " : "", metric->unit);
}

void metrics_to_json(const Metrics *metrics, json_t *object)
{
    json_t *values = json_object(), *units = json_object();
    for (const Metric *metric = metrics->items; metric < metrics->items + metrics->count;
         metric++) {
        json_object_set_new(values, metric->name, json_from_number(metric->value));
        if (*metric->unit)
            json_object_set_new(units, metric->name, json_from_text(metric->unit));
    }
    json_object_set_new(object, "metrics", values);
    json_object_set_new(object, "units", units);
}

void metrics_from_json(Metrics *metrics, const json_t *object)
{
    json_t *values = json_object_get(object, "metrics"), *value;
    const char *name;
    metrics->count = 0;
    json_object_foreach (values, name, value)
        metrics_add(metrics, name, json_text_at(json_object_get(object, "units"), name),
                    json_to_number(value));
}
