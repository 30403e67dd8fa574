/* Which of a line's metrics become points, and at which step. */
#include <math.h>

#include "engine/script/record/curves.h"

typedef struct Candidate {
    const PrintedMetric *metric;
    size_t index; /* the index of its curve in the recorder */
} Candidate;

/* A line's metrics that may become points. */
typedef struct Candidates {
    Candidate items[MOST_PRINTED];
    size_t count;
    bool has_familiar;
    bool is_alone; /* the line has no familiar metric, and no counter either */
} Candidates;

/* Returns the curve's latest point, whether recorded or held. Returns NULL if there is no point or
 * no curve. */
static const RecordedPoint *latest_of(const Recorded *curve)
{
    if (curve && curve->points)
        return &curve->latest;
    return curve && curve->held_count ? &curve->held[curve->held_count - 1] : NULL;
}

static bool is_training(const Recorder *recorder)
{
    return recorder->has_points || recorder->step > 0;
}

/* "Average loss" takes the curve script/loss if no other phrase has it, and gives it up to a plain
 * "loss". A validation before training does not claim a curve, because it is often worded
 * differently. */
static const char *tag_for(const Recorder *recorder, const PrintedMetric *metric)
{
    if (text_equal(metric->tag.text, metric->full_tag.text))
        return metric->tag.text;
    const Recorded *curve = curves_find(recorder, metric->tag.text);
    if (!curve || !*curve->full_tag.text)
        return metric->tag.text;
    bool is_baseline = curve->points == 1 && !curve->latest.step &&
                       !text_starts_with(metric->tag.text, "script/") &&
                       (recorder->step || recorder->reader.moves != curve->moves);
    bool is_free = is_baseline || text_equal(curve->full_tag.text, metric->full_tag.text);
    return is_free ? metric->tag.text : metric->full_tag.text;
}

/* Whether the metric equals `value`, perhaps printed with other digits. 0.125 may be printed again
 * as 0.12, which in binary is a little more than 0.005 away. */
static bool is_same_value(const PrintedMetric *metric, double value, double rounding)
{
    return metric->value == value ||
           (metric->rounding != rounding &&
            fabs(metric->value - value) <= 1.001 * fmax(metric->rounding, rounding));
}

/* A value repeats a curve's latest point if it is equal to it and no counter has changed since. The
 * exception is a script that prints no counters, whose next line may happen to be equal. */
static bool repeats(const Recorder *recorder, const Recorded *curve, const PrintedMetric *metric,
                    const Printed *printed)
{
    bool is_counted = printed->counters.step.found || printed->counters.epoch.found;
    return (is_counted || printed->shape != curve->shape) &&
           curve->moves == recorder->reader.moves &&
           is_same_value(metric, latest_of(curve)->value, curve->rounding);
}

/* Whether the line only repeats values, as "test loss 0.5 is a new best" does, or the same line
 * from each rank. */
static bool is_repeated_line(const Recorder *recorder, const Printed *printed)
{
    bool any = false;
    for (size_t i = 0; i < printed->count; i++) {
        const PrintedMetric *metric = &printed->metrics[i];
        const Recorded *curve = curves_find(recorder, tag_for(recorder, metric));
        if (!latest_of(curve))
            curve = curves_find(recorder, metric->tag.text);
        if (!latest_of(curve))
            continue;
        if (!repeats(recorder, curve, metric, printed))
            return false;
        any = true;
    }
    return any;
}

/* A script may end by printing its history again, in other words. The first of those lines has a
 * counter that has gone back to the start, and the first values of the curves. */
static bool is_recap(Recorder *recorder, const Printed *printed)
{
    bool is_counted = printed->counters.step.found || printed->counters.epoch.found, any = false;
    if (!is_counted || printed->shape == recorder->recap_shape)
        return is_counted && printed->shape;
    for (const PrintedMetric *metric = printed->metrics; metric < printed->metrics + printed->count;
         metric++) {
        const Recorded *curve = curves_find(recorder, metric->tag.text);
        if (!curve || curve->line_points < 2 || !metric->familiar)
            continue;
        if (curve->shape == printed->shape ||
            !is_same_value(metric, curve->first_value, curve->first_rounding))
            return false;
        any |= printed->counters.epoch.found ? printed->counters.epoch.done <= 1 && curve->epoch > 1
                                             : printed->counters.step.done < curve->latest.step / 2;
    }
    if (any)
        recorder->recap_shape = printed->shape;
    return any;
}

/* A table or JSON block may sum up what plain lines have said already, so it adds nothing to their
 * curves. A block gives any curve one point at most. */
static bool is_summary(const Recorder *recorder, const Recorded *curve, const Printed *printed)
{
    return (printed->layout != LAYOUT_LINE && curve->line_points > 1) ||
           (printed->layout == LAYOUT_BLOCK && curve->block == recorder->reader.headings.blocks);
}

/* An unfamiliar name that is alone on its line must keep changing to be a curve. Before training,
 * such a name with a whole number is only a count of rows, workers or the like. */
static bool is_chatter(const Recorder *recorder, const PrintedMetric *metric)
{
    const Recorded *curve = curves_find(recorder, tag_for(recorder, metric));
    if (curve && curve->points)
        return false;
    return (metric->is_whole && !is_training(recorder)) || !isfinite(metric->value) ||
           (latest_of(curve) && latest_of(curve)->value == metric->value);
}

static Candidates find_candidates(Recorder *recorder, const Printed *printed)
{
    const Counters *counters = &printed->counters;
    Candidates found = {0};
    bool is_repeated = is_repeated_line(recorder, printed);
    for (size_t i = 0; i < printed->count; i++)
        found.has_familiar |= printed->metrics[i].familiar;
    found.is_alone =
        !found.has_familiar && !counters->step.found && !counters->epoch.found && !printed->has_bar;
    for (size_t i = 0; i < printed->count; i++) {
        const PrintedMetric *metric = &printed->metrics[i];
        if ((is_repeated && latest_of(curves_find(recorder, metric->tag.text))) ||
            (found.is_alone && is_chatter(recorder, metric)))
            continue;
        Recorded *curve = curves_get(recorder, tag_for(recorder, metric));
        if (!curve || curve->is_logged || is_summary(recorder, curve, printed))
            continue;
        /* An "lr" that was printed among the settings is not a point of the training's "lr"
         * curve. */
        if (curve->held_may_be_settings && curve->shape != printed->shape)
            curve->held_count = 0;
        found.items[found.count++] = (Candidate){metric, (size_t)(curve - recorder->metrics)};
    }
    return found;
}

static bool must_wait(const Recorded *curve, const PrintedMetric *metric, bool is_alone)
{
    return !curve->points && !metric->familiar && curve->held_count < (is_alone ? MOST_HELD : 1);
}

/* Returns the line's step, for a script that reports no updates. If no counter advances the step, a
 * repeated metric does. A line whose values are all held may be chatter, so it gets a step but does
 * not advance the run's step. */
static int64_t count_step(Recorder *recorder, const Printed *printed, const Candidates *found)
{
    PrintedSteps steps = recorder->printed_steps;
    int64_t step = steps_follow_line(&steps, printed, recorder->reader.epoch, recorder->step);
    bool stays = printed->has_bar || printed->counters.counts_batches, is_recorded = false;
    for (const Candidate *item = found->items; item < found->items + found->count; item++) {
        const Recorded *curve = &recorder->metrics[item->index];
        bool is_other_line = steps.has_step_counter && curve->shape != printed->shape;
        if (!stays && !is_other_line && latest_of(curve))
            step = MAX(step, latest_of(curve)->step + 1);
        is_recorded |= !must_wait(curve, item->metric, found->is_alone);
    }
    if (is_recorded || printed->has_bar) {
        recorder->printed_steps = steps;
        recorder->step = step;
    }
    return step;
}

static void add_point(Recorder *recorder, Recorded *curve, const PrintedMetric *metric,
                      const Printed *printed, int64_t step)
{
    for (size_t i = 0; i < curve->held_count && !metric->familiar; i++)
        curves_add_point(recorder, curve, curve->held[i].step, curve->held[i].value);
    curve->held_count = 0;
    if (!curve->points) {
        curve->first_value = metric->value;
        curve->first_rounding = metric->rounding;
    }
    curve->epoch = recorder->reader.epoch.done;
    curves_add_point(recorder, curve, step, metric->value);
    curve->full_tag = metric->full_tag;
    if (printed->layout == LAYOUT_BLOCK)
        curve->block = recorder->reader.headings.blocks;
    curve->line_points += printed->layout == LAYOUT_LINE;
}

/* A bar shows its values again and again, so it gives a point only if step and value are new. */
static bool is_shown_again(const Recorded *curve, const Printed *printed, RecordedPoint point)
{
    const RecordedPoint *latest = latest_of(curve);
    if (!latest)
        return false;
    bool same_step = latest->step == point.step, same_value = latest->value == point.value;
    return printed->has_bar ? same_step || same_value : same_step && same_value;
}

void recorder_add_line(Recorder *recorder, const char *line, int64_t step)
{
    Printed printed;
    printed_read(&recorder->reader, &printed, line);
    if (recorder->is_muted ||
        (printed.has_bar ? recorder->has_framework : is_recap(recorder, &printed)))
        return;
    Candidates found = find_candidates(recorder, &printed);
    bool may_be_settings = found.is_alone || (!found.has_familiar && !is_training(recorder));
    if (!recorder->has_updates && found.count)
        step = count_step(recorder, &printed, &found);
    else if (!recorder->has_updates)
        step = recorder->step =
            steps_follow_bar(&recorder->printed_steps, &printed, recorder->step);
    forecast_read(&recorder->forecast, &printed, step);
    for (const Candidate *item = found.items; item < found.items + found.count; item++) {
        Recorded *curve = &recorder->metrics[item->index];
        if (is_shown_again(curve, &printed, (RecordedPoint){step, item->metric->value}))
            continue;
        if (must_wait(curve, item->metric, found.is_alone)) {
            curve->held[curve->held_count++] = (RecordedPoint){step, item->metric->value};
            curve->held_may_be_settings = may_be_settings;
        } else {
            add_point(recorder, curve, item->metric, &printed, step);
        }
        curve->rounding = item->metric->rounding;
        curve->shape = printed.shape;
        curve->moves = recorder->reader.moves;
    }
}
