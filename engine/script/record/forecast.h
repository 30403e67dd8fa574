/* Forecasts how long a script's run will be, from the best hint so far, and when it will end. */
#ifndef STOKER_SCRIPT_RECORD_FORECAST_H
#define STOKER_SCRIPT_RECORD_FORECAST_H

#include "engine/run/status.h"
#include "engine/script/printed/printed.h"

/* The sources of a run's length, the least reliable first. */
typedef enum Hint {
    HINT_NONE,
    HINT_EPOCH_END,
    HINT_BAR,
    HINT_PRINTED,
    HINT_SCHEDULER,
    HINT_LOOPS,
    HINT_SETTING
} Hint;

/* A printed count of steps or batches with a total, such as [85/100]. */
typedef struct CountedPass {
    Count latest;
    int64_t epoch;                  /* the epoch that it was printed in */
    int64_t first_done, first_step; /* the count and step when it was first seen after restarting */
    double pace;                    /* steps for each unit of the count; 0 until it is known */
    int64_t measured_steps;         /* the steps over which the pace was measured */
    bool spans_epochs;              /* it has gone on from one epoch into the next */
} CountedPass;

/* What the agent has read from the script's own loops. Any of these is 0 if it is not known. */
typedef struct LoopCounts {
    int64_t steps, epoch, epochs, epoch_steps;
    int64_t epoch_end; /* the last step of `epoch` */
} LoopCounts;

/* Start from {0}. */
typedef struct Forecast {
    Hint hint;
    int64_t steps, epochs, epoch_steps; /* 0: not known */
    int64_t pass_steps;                 /* for HINT_EPOCH_END, whose `steps` is one epoch's end */

    Count epoch;            /* the latest epoch that was printed */
    int64_t epoch_began_at; /* the step at which it was printed */
    Count bar;
    int64_t bar_began_at;
    bool bar_repeats; /* each epoch has its own bar, so a bar's end is not the run's */
    CountedPass pass;
    LoopCounts loops;

    double sampled_at; /* the elapsed seconds at the latest sample */
    int64_t sampled_step;
    double recent_seconds, recent_steps; /* decaying sums */
} Forecast;

/* Offers a length for the run. It is ignored if there has been a more reliable hint. */
void forecast_offer(Forecast *forecast, Hint hint, int64_t steps, int64_t epochs);
/* Takes the hints of a line that was printed at `step`. */
void forecast_read(Forecast *forecast, const Printed *printed, int64_t step);
void forecast_take_loops(Forecast *forecast, LoopCounts loops);
/* Forgets what earlier stages of the script have suggested. */
void forecast_restart(Forecast *forecast);
/* Sets the status's length, epochs, speed and time left, from its step and elapsed time. Where
 * only the present epoch's end is known, that is the length, and `epoch` is set without `epochs`.
 */
void forecast_show(Forecast *forecast, RunStatus *status);

#endif
