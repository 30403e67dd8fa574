#include "engine/script/forecast.h"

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

static void read_epoch(Forecast *forecast, Count epoch, int64_t step)
{
    Count before = forecast->epoch;
    if (before.found && epoch.done == before.done)
        return;
    forecast->epoch = epoch;
    /* Printing is seen a moment late, so a length that is nearly the known one is that one. */
    int64_t length = step - forecast->epoch_began_at;
    if (before.found && epoch.done > before.done &&
        (!forecast->epoch_steps || llabs(length - forecast->epoch_steps) > 2))
        offer_epochs(forecast, HINT_PRINTED, (double)length / (double)(epoch.done - before.done));
    forecast->epoch_began_at = step;
}

/* A bar may count updates, micro-batches or epochs: its pace beside the steps tells. */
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
    double length = ceil((double)bar.total * (pace >= 1 ? round(pace) : 1 / round(1 / pace)));
    if (forecast->epoch.total && forecast->epoch.total != bar.total)
        offer_epochs(forecast, HINT_BAR, length);
    else if (length < MOST_STEPS)
        forecast_offer(forecast, HINT_BAR,
                       forecast->bar_repeats ? 0 : forecast->bar_began_at + (int64_t)length, 0);
}

void forecast_read(Forecast *forecast, const Printed *printed, int64_t step)
{
    const Count *counted = &printed->step;
    if (printed->epoch.found)
        read_epoch(forecast, printed->epoch, step);
    if (printed->bar.found && !printed->inner_bar)
        read_bar(forecast, printed->bar, step);
    if (counted->total && printed->epoch.total)
        offer_epochs(forecast, HINT_PRINTED, (double)counted->total);
    else if (counted->total && llabs(counted->done - step) <= 2 + step / 10)
        forecast_offer(forecast, HINT_PRINTED, counted->total, 0);
}

void forecast_restart(Forecast *forecast)
{
    if (forecast->hint == HINT_SETTING)
        return;
    forecast->hint = HINT_NONE;
    forecast_offer(forecast, HINT_NONE, 0, 0);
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
    bool holds = status->step <= forecast->steps;
    status->steps = holds ? forecast->steps : 0;
    status->epochs = holds ? forecast->epochs : 0;
    status->epoch_steps = holds ? forecast->epoch_steps : 0;
    status->epoch = status->epoch_steps ? CEIL_DIV(status->step, status->epoch_steps) : 0;
    status->script.steps_per_second = forecast->recent_steps / forecast->recent_seconds;
    status->eta_seconds =
        status->steps ? (double)(status->steps - status->step) / status->script.steps_per_second
                      : NAN;
}
