#include "engine/sweep/script_scores.h"

#include <strings.h>

#include "engine/sweep/halving.h"

/* If no tag matches exactly, one that differs only in case is accepted. */
static const Series *find_curve(const History *history, const char *tag)
{
    const Series *found = history_find(history, tag);
    for (size_t i = 0; !(found && found->line.count) && i < history->tags.count; i++)
        if (strcasecmp(history->series[i].tag, tag) == 0)
            found = &history->series[i];
    return found && found->line.count ? found : NULL;
}

const Series *script_scores_curve(const Sweep *sweep, const History *history)
{
    static const char *const scopes[] = {"", "valid/", "script/", "train/", "test/"};
    const Series *series = NULL;
    for (size_t i = 0; !series && i < COUNT_OF(scopes); i++)
        series = find_curve(history, text_label("%s%s", scopes[i], sweep->monitor.text).text);
    return series;
}

/* Whether the script itself gave this curve. The others are Stoker's measurements, such as the
 * speed and the gradients. */
static bool is_metric(const Series *series)
{
    Label scope = text_label("%.*s", (int)strcspn(series->tag, "/"), series->tag);
    return series->line.count &&
           (text_among(scope.text, "valid|test|script") || text_equal(series->tag, "train/loss"));
}

void script_scores_add_names(const History *history, Dictionary *names)
{
    for (size_t i = 0; i < history->tags.count; i++) {
        const char *tag = history->series[i].tag;
        if (is_metric(&history->series[i]))
            dictionary_add(names, text_starts_with(tag, "script/") ? tag + strlen("script/") : tag);
    }
}

double script_scores_first_time(const History *history)
{
    double time = NAN;
    for (size_t i = 0; i < history->tags.count; i++)
        if (is_metric(&history->series[i]))
            time = fmin(time, history->series[i].line.points->time);
    return time;
}

static double score_until(const Sweep *sweep, const Series *series, double step)
{
    bool validates = text_starts_with(series->tag, "valid/");
    double score = NAN;
    for (const Point *point = series->line.points;
         point < series->line.points + series->line.count && (double)point->step <= step; point++)
        score = !validates || sweep_prefers(sweep, point->value, score) ? point->value : score;
    return score;
}

/* Returns the trial's planned length, or else the longest length of any finished trial, or 0. */
static int64_t length_of(const Sweep *sweep, const Trial *trial)
{
    /* With an epoch but no number of epochs, `steps` is only the end of that epoch. */
    int64_t planned = trial->status.epoch && !trial->status.epochs ? 0 : trial->status.steps;
    int64_t length = planned;
    for (size_t i = 0; !planned && i < sweep->count; i++)
        if (trial_has_finished(&sweep->trials[i]))
            length = MAX(length, sweep->trials[i].status.step);
    return length;
}

void script_scores_follow(const Sweep *sweep, Trial *trial, const History *history)
{
    const Series *series = script_scores_curve(sweep, history);
    if (!series)
        return;
    const Point *last = &series->line.points[series->line.count - 1];
    double length = (double)length_of(sweep, trial);
    trial->script_score = score_until(sweep, series, INFINITY);
    if (trial->status.state == RUN_FINISHED &&
        (!isfinite(last->value) ||
         (isnan(trial->status.loss) && history_find(history, "train/loss"))))
        text_format(trial->trouble, sizeof trial->trouble, "non-finite %s at its end",
                    isfinite(last->value) ? "loss" : sweep->monitor.text);
    while (!trial->pruned && length > 0 && trial->rungs_passed < sweep->rungs) {
        double step = fmax(halving_share(sweep, trial->rungs_passed) * length,
                           (double)series->line.points->step);
        if ((double)last->step < step)
            return;
        trial->rung_scores[trial->rungs_passed++] = score_until(sweep, series, step);
        trial->pruned = trial_is_live(trial) && halving_is_behind(sweep, trial);
    }
}
