#include "engine/eval/monitor.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "engine/eval/metric_list.h"

#define LEAST_GAIN 1e-6

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Reads [SIGN] [NUMBER [*]] NAME, and returns what follows it, or NULL. */
static const char *parse_term(Monitor *monitor, const char *text)
{
    bool has_sign = *text == '+' || *text == '-';
    double weight = *text == '-' ? -1 : 1;
    if (monitor->count == MONITOR_TERMS || (monitor->count && !has_sign))
        return NULL;
    text = skip_spaces(text + has_sign);
    if (isdigit((unsigned char)*text) || *text == '.') {
        char *end;
        weight *= strtod(text, &end);
        text = skip_spaces(end);
        text = skip_spaces(text + (*text == '*'));
    }
    if (text_starts_with(text, "valid/"))
        text += strlen("valid/");
    int length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    monitor->terms[monitor->count].weight = weight;
    text_format(monitor->terms[monitor->count++].name, sizeof monitor->terms->name, "%.*s", length,
                text);
    return length && isfinite(weight) ? skip_spaces(text + length) : NULL;
}

bool monitor_parse(Monitor *monitor, const char *text, const char *mode, Error *error)
{
    *monitor = (Monitor){0};
    const char *rest = skip_spaces(text);
    do
        rest = parse_term(monitor, rest);
    while (rest && *rest);
    if (!rest)
        return error_input(
            error, "cannot read \"%s\"; write a metric, or a sum such as \"auc - 0.5 * logloss\"",
            text_excerpt(text).text);
    const MetricKind *first = metric_kind_of(monitor->terms[0].name);
    bool rises = (first && first->higher_is_better) == (monitor->terms[0].weight >= 0);
    monitor->maximise = text_equal(mode, "auto") ? rises : text_equal(mode, "max");
    return true;
}

double monitor_value(const Monitor *monitor, const Metrics *metrics)
{
    double total = 0;
    for (size_t i = 0; i < monitor->count; i++) {
        const Metric *metric = metrics_find(metrics, monitor->terms[i].name);
        total += monitor->terms[i].weight * (metric ? metric->value : NAN);
    }
    return total;
}

bool monitor_improves(const Monitor *monitor, double value, double best)
{
    return isfinite(value) &&
           (isnan(best) || (monitor->maximise ? value - best : best - value) > LEAST_GAIN);
}
