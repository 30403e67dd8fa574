/* The metrics view: every validation, with details of the chosen one. Those are its confusion
 * matrix and worst examples, or its samples. The columns' importance is shown beside them. */
#include <inttypes.h>

#include "engine/run/events.h"
#include "ui/views/panes.h"

enum { PANE_HISTORY, PANE_CONFUSION, PANE_WORST, PANE_IMPORTANCE, PANES };
enum { LEAST_WORST_WIDTH = 36, LEAST_HISTORY_WIDTH = 34, ROWS_FOR_REPORTS = 12 };

static int natural_width(Area area, const Table *table)
{
    area.width = INT16_MAX;
    TableLayout layout = table_measure(area, table);
    const Area *last = &layout.columns[CLAMP(table->columns, 1, TABLE_COLUMNS) - 1];
    return last->x + last->width - area.x + 3;
}

static void draw_report(App *app, ViewState *state, Area area, int pane, const char *title,
                        Table *table)
{
    bool focused = state->pane == pane;
    app_hotspot(app, area, DO_PICK_PANE, pane);
    Area inside = area_box(area, title, focused, NULL);
    if (focused) {
        state->first =
            MIN(state->first, table->rows - MIN(table->rows, (size_t)MAX(inside.height - 1, 1)));
        table->first_row = state->first;
        table->skipped_columns = state->sideways = MIN(state->sideways, MAX(table->columns, 2) - 2);
    }
    if (table->columns)
        table_draw(inside, table);
    else
        area_remark(inside, "none for this validation");
}

/* The selection counts from the newest row, so that 0 follows the run. */
static void draw_history(App *app, ViewState *state, Area area, Scores *scores)
{
    app_hotspot(app, area, DO_PICK_PANE, PANE_HISTORY);
    Area inside = area_box(area, scores->title, state->pane == PANE_HISTORY, NULL);
    if (!state->count) {
        area_remark(inside, "none yet");
        return;
    }
    size_t row = state->count - 1 - state->selected;
    Table table = scores_window(scores, row, inside.height - 1);
    state->page = scores->shown;
    if (state->pane == PANE_HISTORY)
        table.skipped_columns = state->sideways = MIN(state->sideways, table.columns - 3);
    Area steps = table_draw(inside, &table).columns[0];
    area_restyle(area_row(steps, (int)(row - scores->first) + 1), STYLE_SELECTED);
    for (size_t i = 0; i < scores->shown; i++)
        app_hotspot(app, area_row(inside, (int)i + 1), DO_PICK,
                    (int)(state->count - 1 - scores->first - i));
}

static void draw_samples(App *app, ViewState *state, Area area, Scores *scores,
                         const Report *samples, int64_t step)
{
    state->pane = state->pane ? PANE_WORST : PANE_HISTORY;
    bool alone = state->opened || area.height < ROWS_FOR_REPORTS;
    int rows = alone ? (state->pane ? 0 : area.height)
                     : CLAMP((int)scores_table(scores).rows + 3, 4, area.height / 3);
    draw_history(app, state, area_take_top(&area, rows), scores);
    app_hotspot(app, area, DO_PICK_PANE, PANE_WORST);
    state->first = MIN(state->first, MAX(report_rows(samples), 1) - 1);
    if (report_has_replies(samples))
        replies_draw(area_box(area, "replies", state->pane, NULL), app_run(app), step,
                     state->first);
    else
        samples_draw(
            area_box(area, text_label("samples at step %" PRId64, step).text, state->pane, NULL),
            samples, state->first);
}

static void draw_metrics(App *app, ViewState *state, Area area)
{
    const Watched *run = app_run(app);
    Scores scores = scores_find(run, true);
    state->count = scores.shown;
    size_t last = MAX(state->count, 1) - 1;
    state->selected = state->moved ? MIN(state->selected, last) : last - scores_kept_row(&scores);
    int64_t step = state->count ? scores.series[0]->line.points[last - state->selected].step : -1;
    Report samples = report_find(run, TAG_SAMPLES, step);
    if (!samples.columns && !state->selected && run->status.facts.is_language_model)
        samples = report_latest(run, TAG_SAMPLES, &step); /* the run has no validation data */
    if (samples.columns) {
        state->panes = 1U << PANE_HISTORY | 1U << PANE_WORST;
        draw_samples(app, state, area, &scores, &samples, step);
        return;
    }
    Report confusion = report_find(run, TAG_CONFUSION, step),
           worst = report_find(run, TAG_WORST, step);
    int64_t measured;
    Report importance = report_latest(run, TAG_IMPORTANCE, &measured);
    Table tables[PANES] = {
        {0}, report_table(&confusion), report_table(&worst), report_table(&importance)};
    state->panes = 1U << PANE_HISTORY | 1U << PANE_WORST |
                   (confusion.columns ? 1U << PANE_CONFUSION : 0) |
                   (importance.columns ? 1U << PANE_IMPORTANCE : 0);
    state->pane = state->panes >> state->pane & 1 ? state->pane : PANE_WORST;

    Area none = area_take_top(&area, 0), places[PANES] = {none, none, none, none};
    if (state->opened || !worst.columns || area.height < ROWS_FOR_REPORTS) {
        places[state->pane] = area;
    } else {
        Area below = area_take_bottom(
            &area, MIN((int)MAX(tables[PANE_CONFUSION].rows, tables[PANE_WORST].rows) + 3,
                       area.height * 2 / 3));
        int wanted = confusion.columns ? MAX(natural_width(below, &tables[PANE_CONFUSION]), 24) : 0;
        bool both = wanted + LEAST_WORST_WIDTH <= below.width;
        int beside =
            importance.columns ? MAX(natural_width(area, &tables[PANE_IMPORTANCE]), 32) : 0;
        places[PANE_IMPORTANCE] =
            area_take_right(&area, beside + LEAST_HISTORY_WIDTH <= area.width ? beside
                                   : state->pane == PANE_IMPORTANCE           ? area.width
                                                                              : 0);
        places[PANE_HISTORY] = area;
        places[PANE_CONFUSION] = area_take_left(&below, both                        ? wanted
                                                        : state->pane == PANE_WORST ? 0
                                                                                    : below.width);
        places[PANE_WORST] = below;
    }
    draw_history(app, state, places[PANE_HISTORY], &scores);
    draw_report(app, state, places[PANE_CONFUSION], PANE_CONFUSION, "confusion",
                &tables[PANE_CONFUSION]);
    draw_report(app, state, places[PANE_WORST], PANE_WORST,
                text_label("worst examples at step %" PRId64, step).text, &tables[PANE_WORST]);
    draw_report(app, state, places[PANE_IMPORTANCE], PANE_IMPORTANCE,
                text_label("importance at step %" PRId64, measured).text, &tables[PANE_IMPORTANCE]);
}

static int next_pane(const ViewState *state, int by)
{
    int pane = (state->pane + by) % PANES;
    while (pane != PANE_HISTORY && !(state->panes >> pane & 1))
        pane = (pane + by) % PANES;
    return pane;
}

static bool handle_metrics(App *app, ViewState *state, Request request, int number)
{
    (void)app;
    if (request == DO_FOCUS_NEXT || request == DO_FOCUS_PREVIOUS || request == DO_PICK_PANE) {
        state->pane = request == DO_PICK_PANE
                          ? number
                          : next_pane(state, request == DO_FOCUS_NEXT ? 1 : PANES - 1);
        state->first = state->sideways = 0;
    } else if (request == DO_OPEN) {
        state->opened = !state->opened;
    } else if (request == DO_LEFT || request == DO_RIGHT) {
        state->sideways = request == DO_RIGHT ? state->sideways + 1 : MAX(state->sideways, 1) - 1;
    } else if (state->pane != PANE_HISTORY && (request == DO_UP || request == DO_DOWN)) {
        state->first = request == DO_DOWN ? state->first + 1 : MAX(state->first, 1) - 1;
    } else {
        return view_move(state, view_reversed(request), number);
    }
    return true;
}

const View metrics_view = {
    "metrics", draw_metrics, handle_metrics,
    (const Hint[]){{DO_UP, "choose"}, {DO_FOCUS_NEXT, "pane"}, {DO_OPEN, "full"}, {0}},
    .filters = false};
