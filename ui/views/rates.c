/* The rates view: the trials of try-lr, as curves and as a list from which one is taken. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/run/events.h"
#include "ui/actions/steer.h"
#include "ui/views/panes.h"
#include "ui/widgets/chart.h"

enum { MOST_RATES = 16, MOST_POINTS = 32, LIST_WIDTH = 30 };
/* The chart ends this far above the lowest rate's losses, so that a trial that diverges does not
 * flatten the rest. */
#define CEILING_FACTOR 1.1

typedef struct RateTrial {
    double rate, loss, curve[MOST_POINTS];
    size_t points;
} RateTrial;

typedef struct RateTrials {
    RateTrial items[MOST_RATES];
    size_t count, best;
    int64_t step, length;
} RateTrials;

static void read_trial(RateTrial *trial, const char *row)
{
    char *at;
    trial->rate = strtod(row + 1, &at);
    trial->loss = strtod(at + (*at == '|'), &at);
    for (at += *at == '|'; trial->points < MOST_POINTS && *at && !strchr("|\n", *at);)
        trial->curve[trial->points++] = strtod(at, &at);
}

/* Finds the trials of the latest try-lr. */
static void find_trials(RateTrials *trials, const Watched *run)
{
    *trials = (RateTrials){0};
    for (const Note *note = run->history.notes; note < run->history.notes + run->history.note_count;
         note++)
        trials->step =
            !note->abandoned && text_equal(note->tag, TAG_RATE_TRIALS) ? note->step : trials->step;
    Report report = report_find(run, TAG_RATE_TRIALS, trials->step);
    /* The one number in the heading is the length of each trial. */
    const char *length = report.columns ? strpbrk(report.lines[0], "0123456789\n") : NULL;
    trials->length = length && *length != '\n' ? strtoll(length, NULL, 10) : 1;
    for (; trials->count < MIN(report_rows(&report), MOST_RATES); trials->count++) {
        read_trial(&trials->items[trials->count], report_row(&report, trials->count));
        if (trials->items[trials->count].loss < trials->items[trials->best].loss)
            trials->best = trials->count;
    }
}

static TableCell trial_cell(const void *context, size_t row, size_t column)
{
    const RateTrials *trials = context;
    if (row == TABLE_HEADING)
        return (TableCell){.text = text_label("%s", column == 0   ? "lr"
                                                    : column == 1 ? "loss"
                                                                  : "")};
    const RateTrial *trial = &trials->items[row];
    return (TableCell){column == 0 ? number_rate(trial->rate)
                       : column == 1
                           ? isfinite(trial->loss) ? number_brief(trial->loss) : (Label){"diverged"}
                           : text_label("%s", row == trials->best        ? "best"
                                              : row == trials->count / 2 ? "now"
                                                                         : ""),
                       row == trials->best ? STYLE_GOOD : STYLE_PLAIN, column == 2};
}

static void trace_trial(Band *bands, int columns, const RateTrial *trial, size_t points,
                        double ceiling)
{
    for (int column = 0; column < columns; column++) {
        bands[column] = band_empty();
        for (int edge = 0; edge < 2; edge++) {
            double at = (double)(column + edge) / columns * (double)(points - 1);
            size_t left = MIN((size_t)at, points - 2);
            double value = trial->curve[left] +
                           (at - (double)left) * (trial->curve[left + 1] - trial->curve[left]);
            if (left + 1 < trial->points && value <= ceiling)
                band_add(&bands[column], value);
        }
    }
}

static void draw_trials(Area inside, const RateTrials *trials, size_t selected)
{
    const RateTrial *lowest = trials->items;
    int columns = chart_columns(inside);
    Band *bands = columns > 0 && lowest->points > 1
                      ? malloc(trials->count * (size_t)columns * sizeof *bands)
                      : NULL;
    if (!bands)
        return;
    double ceiling = 0;
    for (size_t i = 0; i < lowest->points; i++)
        ceiling = fmax(ceiling, CEILING_FACTOR * lowest->curve[i]);
    Trace traces[MOST_RATES + 1];
    for (size_t i = 0; i < trials->count; i++) {
        traces[i] = (Trace){bands + i * (size_t)columns, TRACE_BACKGROUND, STYLE_FAINT};
        bool is_wild = !(trials->items[i].loss < ceiling);
        trace_trial(bands + i * (size_t)columns, columns, &trials->items[i], lowest->points,
                    i == selected ? INFINITY
                    : is_wild     ? -INFINITY
                                  : ceiling);
    }
    traces[trials->count] = (Trace){traces[selected].bands, TRACE_LINE, STYLE_SERIES};
    chart_draw(inside, &(Chart){traces, trials->count + 1, (double)trials->step,
                                (double)(trials->step + trials->length), .cursor = -1});
    free(bands);
}

static void draw_rates(App *app, ViewState *state, Area area)
{
    RateTrials trials;
    find_trials(&trials, app_run(app));
    if (!(state->count = trials.count)) {
        area_remark(area, "no rates have been tried; T tries some");
        return;
    }
    state->selected = state->moved ? MIN(state->selected, trials.count - 1) : trials.best;
    Area list = area_box(area_take_right(&area, LIST_WIDTH), "rates", true, NULL);
    list_draw(app, state, list,
              &(Table){.rows = trials.count, .columns = 3, .cell = trial_cell, .context = &trials});
    draw_trials(
        area_box(
            area,
            text_label("loss at lr %s", number_rate(trials.items[state->selected].rate).text).text,
            false, NULL),
        &trials, state->selected);
}

static bool handle_rates(App *app, ViewState *state, Request request, int number)
{
    if (request != DO_OPEN)
        return view_move(state, request, number);
    const Watched *run = app_run(app);
    RateTrials trials;
    find_trials(&trials, run);
    if (state->selected < trials.count) {
        steer_send(app, text_label("lr %.6g", trials.items[state->selected].rate).text);
        if (run->status.state == RUN_PAUSED && !*run->status.trouble)
            steer_send(app, "continue");
    }
    app_show(app, VIEW_OVERVIEW);
    return true;
}

const View rates_view = {
    "rates", draw_rates, handle_rates,
    (const Hint[]){
        {DO_UP, "choose"}, {DO_OPEN, "take it and go on"}, {DO_BACK, "keep the rate"}, {0}},
    .filters = false};
