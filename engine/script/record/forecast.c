#include "engine/script/record/forecast.h"

#include <math.h>
#include <stdlib.h>

#define SAMPLE_SECONDS 0.5
#define MEMORY 0.9
#define MOST_STEPS 1e15

void forecast_offer(Forecast *forecast, Hint hint, int64_t steps, int64_t epochs)
{
    if (hint < forecast->hint)
        return;
    forecast->hint = hint;
    forecast->steps = steps;
    forecast->epochs = epochs > 0 && steps % epochs == 0 ? epochs : 0;
    forecast->epoch_steps = forecast->epochs ? steps / epochs : 0;
}

static void offer_epochs(Forecast *forecast, Hint hint, double each)
{
    double steps = each * (double)forecast->epoch.total;
    if (steps >= 1 && steps < MOST_STEPS)
        forecast_offer(forecast, hint, (int64_t)steps, forecast->epoch.total);
}

/* With no count of epochs, the end of the present one is all that is known. */
static void offer_epoch_end(Forecast *forecast, int64_t end, int64_t length)
{
    forecast->hint = HINT_NONE;
    forecast_offer(forecast, HINT_EPOCH_END, end, 0);
    forecast->pass_steps = length;
}

static void read_epoch(Forecast *forecast, Count epoch, int64_t step)
{
    Count before = forecast->epoch;
    if (before.found && epoch.done == before.done)
        return;
    forecast->epoch = epoch;
    /* Printed lines are seen a moment late, so a length that is close to the known one is taken to
     * be the same. */
    int64_t length = step - forecast->epoch_began_at;
    if (before.found && epoch.done > before.done &&
        (!forecast->epoch_steps || llabs(length - forecast->epoch_steps) > 2))
        offer_epochs(forecast, HINT_PRINTED, (double)length / (double)(epoch.done - before.done));
    forecast->epoch_began_at = step;
}

/* Printed lines are seen a moment late, so the pace is rounded. A true pace is a whole number or
 * the inverse of one. */
static double length_at(double pace, int64_t total)
{
    return ceil(pace >= 1 ? (double)total * round(pace) : (double)total / round(1 / pace));
}

/* A bar may count updates, micro-batches or epochs. Comparing its pace with the steps tells
 * which. */
static void read_bar(Forecast *forecast, Count bar, int64_t step)
{
    if (bar.total != forecast->bar.total || bar.done < forecast->bar.done) {
        forecast->bar_repeats |= bar.total == forecast->bar.total && step > forecast->bar_began_at;
        forecast->bar_began_at = MAX(0, step - bar.done);
    }
    forecast->bar = bar;
    if (!bar.done || step <= forecast->bar_began_at)
        return;
    double pace = (double)(step - forecast->bar_began_at) / (double)bar.done;
    double length = length_at(pace, bar.total);
    if (forecast->epoch.total && forecast->epoch.total != bar.total)
        offer_epochs(forecast, HINT_BAR, length);
    else if (length < MOST_STEPS)
        forecast_offer(forecast, HINT_BAR,
                       forecast->bar_repeats ? 0 : forecast->bar_began_at + (int64_t)length, 0);
}

/* A count may be of updates, micro-batches, examples or epochs, so its pace is measured too. */
static void follow_pass(CountedPass *pass, Count count, int64_t epoch, int64_t step)
{
    bool is_new = count.total != pass->latest.total;
    if (is_new)
        *pass = (CountedPass){.pace = count.done && llabs(count.done - step) <= 2 + step / 10};
    if (is_new || count.done < pass->latest.done ||
        (count.done == pass->latest.done && epoch != pass->epoch)) {
        pass->first_done = count.done;
        pass->first_step = step;
    } else {
        pass->spans_epochs |= epoch != pass->epoch;
    }
    /* The longer the stretch, the less it matters that a line is seen late. */
    int64_t steps = step - pass->first_step, done = count.done - pass->first_done;
    if (steps > 0 && done > 0 && steps >= pass->measured_steps) {
        pass->pace = (double)steps / (double)done;
        pass->measured_steps = steps;
    }
    pass->latest = count;
    pass->epoch = epoch;
}

static void read_count(Forecast *forecast, Count count, int64_t step)
{
    CountedPass *pass = &forecast->pass;
    follow_pass(pass, count, forecast->epoch.done, step);
    double length = pass->pace ? length_at(pass->pace, count.total) : 0;
    if (length < 1 || length >= MOST_STEPS)
        return;
    /* Passes of one length end at its multiples, whether the script counts from 0 or from 1. */
    double end = (double)step + length * (1 - (double)count.done / (double)count.total);
    double multiple = length * round(end / length);
    end = fabs(end - multiple) <= 2 + length / 10 ? multiple : round(end);
    if (end >= MOST_STEPS)
        return;
    if (pass->spans_epochs || (!forecast->epoch.found && end == length))
        forecast_offer(forecast, HINT_PRINTED, (int64_t)end, forecast->epoch.total);
    else if (forecast->epoch.total)
        offer_epochs(forecast, HINT_PRINTED, length);
    else if (forecast->hint <= HINT_EPOCH_END ||
             (forecast->hint == HINT_PRINTED && forecast->steps < step))
        offer_epoch_end(forecast, (int64_t)end, (int64_t)length);
}

void forecast_read(Forecast *forecast, const Printed *printed, int64_t step)
{
    const Counters *counters = &printed->counters;
    if (counters->epoch.found)
        read_epoch(forecast, counters->epoch, step);
    if (counters->bar.found && !printed->inner_bar)
        read_bar(forecast, counters->bar, step);
    /* A count with no name and no metric may be of files that are being loaded. */
    if (counters->step.total && (printed->count || !counters->counts_batches))
        read_count(forecast, counters->step, step);
}

void forecast_take_loops(Forecast *forecast, LoopCounts loops)
{
    forecast->loops = loops;
    if (loops.steps)
        forecast_offer(forecast, HINT_LOOPS, loops.steps, 0);
}

void forecast_restart(Forecast *forecast)
{
    forecast->loops = (LoopCounts){0};
    if (forecast->hint == HINT_SETTING)
        return;
    forecast->hint = HINT_NONE;
    forecast->pass = (CountedPass){0};
    forecast_offer(forecast, HINT_NONE, 0, 0);
}

/* The agent looks at the loops only now and then, so later epochs are taken to be as long. */
static void show_epoch(const LoopCounts *loops, RunStatus *status)
{
    int64_t length = loops->epoch_steps, beyond = MAX(status->step - loops->epoch_end, 0);
    status->epoch = loops->epoch + (length ? beyond / length + (beyond % length > 0) : 0);
    status->epoch = MIN(status->epoch, loops->epochs);
    status->epochs = loops->epochs;
    status->epoch_steps = length;
    status->epoch_offset = length ? (length - loops->epoch_end % length) % length : 0;
}

static void show_length(const Forecast *forecast, RunStatus *status)
{
    int64_t steps = forecast->steps;
    /* Until its first line, the next epoch is taken to be as long as the one before. */
    if (forecast->hint == HINT_EPOCH_END && status->step > steps)
        steps += forecast->pass_steps;
    bool holds = status->step <= steps;
    status->steps = holds ? steps : 0;
    status->epochs = holds ? forecast->epochs : 0;
    status->epoch_steps = holds ? forecast->epoch_steps : 0;
    status->epoch = status->epoch_steps ? CEIL_DIV(status->step, status->epoch_steps) : 0;
    if (holds && forecast->hint == HINT_EPOCH_END)
        status->epoch = CEIL_DIV(steps, forecast->pass_steps);
    status->epoch_offset = 0;
    if (forecast->loops.epoch && forecast->loops.epochs)
        show_epoch(&forecast->loops, status);
}

void forecast_show(Forecast *forecast, RunStatus *status)
{
    double seconds = status->elapsed_seconds - forecast->sampled_at;
    if (seconds >= SAMPLE_SECONDS) {
        /* The time before the first step is loading. */
        bool counts = forecast->recent_steps > 0 || status->step > forecast->sampled_step;
        forecast->recent_seconds = forecast->recent_seconds * MEMORY + (counts ? seconds : 0);
        forecast->recent_steps =
            forecast->recent_steps * MEMORY + (double)MAX(0, status->step - forecast->sampled_step);
        forecast->sampled_at = status->elapsed_seconds;
        forecast->sampled_step = status->step;
    }
    show_length(forecast, status);
    status->script.steps_per_second = forecast->recent_steps / forecast->recent_seconds;
    status->eta_seconds =
        status->steps ? (double)(status->steps - status->step) / status->script.steps_per_second
                      : NAN;
}
