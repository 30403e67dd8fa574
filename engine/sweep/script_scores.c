#include "engine/sweep/script_scores.h"

#include "engine/sweep/halving.h"

const Series *script_scores_curve(const Sweep *sweep, const History *history)
{
    static const char *const scopes[] = {"", "valid/", "script/", "train/", "test/"};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        const Series *series =
            history_find(history, text_label("%s%s", scopes[i], sweep->monitor.text).text);
        if (series && series->line.count)
            return series;
    }
    return NULL;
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

/* Its own plan's or, failing that, the longest of those that have finished; or 0. */
static int64_t length_of(const Sweep *sweep, const Trial *trial)
{
    int64_t length = trial->status.steps;
    for (size_t i = 0; !trial->status.steps && i < sweep->count; i++)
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
