#include "engine/script/record/curves.h"

#include "engine/base/machine.h"

/* A flood of printed numbers must not fill the disk. */
enum { MOST_TAGS = 1000, FREE_POINTS = 200000 };
#define FLOOD_SECONDS 0.01

void curves_add_loss(Recorder *recorder, double loss)
{
    recorder->run->status.loss = loss;
    spark_add(&recorder->spark, recorder->losses++, loss);
}

static void show_metric(Metrics *metrics, const char *name, double value)
{
    const Metric *known = metrics_find(metrics, name);
    if (known)
        metrics->items[known - metrics->items].value = value;
    else if (strlen(name) < sizeof known->name)
        metrics_add(metrics, name, "", value);
}

static void log_metric(Recorder *recorder, const char *tag, int64_t step, double value)
{
    RunStatus *status = &recorder->run->status;
    const char *name = strchr(tag, '/') + 1;
    events_scalars(&recorder->run->records, step, &(Scalar){tag, value}, 1);
    recorder->has_points = true;
    score_follow(&recorder->score, status, tag, value, step);
    if (text_starts_with(tag, "valid/")) {
        show_metric(&status->metrics, name, value);
    } else if (text_starts_with(tag, "test/")) {
        show_metric(&status->test_metrics, name, value);
    } else if (!recorder->has_updates && strstr(name, "loss") && !text_starts_with(name, "best_")) {
        if (!*recorder->loss_tag.text)
            recorder->loss_tag = text_label("%s", tag);
        if (text_equal(tag, recorder->loss_tag.text))
            curves_add_loss(recorder, value);
    }
}

static void warn_of_flood(Recorder *recorder, const char *what)
{
    if (!recorder->warned_of_flood)
        live_run_warn(recorder->run, recorder->step, "metric-flood",
                      "the script gives so many numbers that %s", what);
    recorder->warned_of_flood = true;
}

Recorded *curves_find(const Recorder *recorder, const char *tag)
{
    size_t index = dictionary_find(&recorder->tags, tag);
    return index == DICTIONARY_ABSENT ? NULL : &recorder->metrics[index];
}

Recorded *curves_get(Recorder *recorder, const char *tag)
{
    Recorded *curve = curves_find(recorder, tag);
    if (curve)
        return curve;
    if (recorder->tags.count == MOST_TAGS) {
        warn_of_flood(recorder, "those with new names are left out");
        return NULL;
    }
    if (!RESERVE(recorder->metrics, recorder->capacity, recorder->tags.count + 1))
        return NULL;
    size_t index = dictionary_add(&recorder->tags, tag);
    if (index == DICTIONARY_ABSENT)
        return NULL;
    recorder->metrics[index] = (Recorded){0};
    return &recorder->metrics[index];
}

void curves_add_point(Recorder *recorder, Recorded *curve, int64_t step, double value)
{
    if (curve->points >= FREE_POINTS && !curve->is_logged) {
        if (machine_clock() - curve->flood_at < FLOOD_SECONDS) {
            warn_of_flood(recorder, "only 100 a second of each are kept from here on");
            return;
        }
        curve->flood_at = machine_clock();
    }
    curve->latest = (RecordedPoint){step, value};
    recorder->has_curve |= ++curve->points > 1;
    log_metric(recorder, recorder->tags.words[curve - recorder->metrics], step, value);
}
