/* A sweep's overview: its trials as a table, their curves overlaid, and the score against each
 * setting. */
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/sweep/script_scores.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"
#include "ui/widgets/scatter.h"

enum { ROWS_FOR_CHARTS = 14, ROWS_FOR_TWO = 32, SCATTER_WIDTH = 26 };

typedef struct Standings {
    const Sweep *sweep;
    const Trial *best;
    size_t column; /* the column that they are sorted by */
    size_t order[MOST_TRIALS];
} Standings;

/* The view's `pane` counts the presses of the sort key. */
static bool find_standings(Standings *standings, App *app, const ViewState *state)
{
    const Sweep *sweep = standings->sweep = watched_sweep(app_run(app));
    if (!sweep)
        return false;
    standings->best = sweep_best(sweep);
    standings->column = (TRIAL_SCORE + (size_t)state->pane) % sweep_columns(sweep);
    sweep_sort(sweep, standings->column, standings->order);
    return true;
}

static const Trial *trial_in_row(const Standings *standings, size_t row)
{
    return &standings->sweep->trials[standings->order[MIN(row, standings->sweep->count - 1)]];
}

static size_t place_among_runs(const App *app, const Standings *standings, const Trial *trial)
{
    return dictionary_find(&app->watchlist.paths, trial_folder(standings->sweep, trial).text);
}

static TableCell trial_cell(const void *context, size_t row, size_t column)
{
    const Standings *standings = context;
    const Trial *trial = row == TABLE_HEADING ? NULL : trial_in_row(standings, row);
    TableCell cell = {sweep_cell(standings->sweep, trial, column),
                      .left = column != TRIAL_SCORE && column != TRIAL_STEP};
    cell.style = !trial                     ? column == standings->column ? STYLE_BOLD : STYLE_PLAIN
                 : trial == standings->best ? STYLE_GOOD
                 : text_among(trial_state(trial), "failed|diverged") ? STYLE_BAD
                 : trial_is_live(trial) || trial_has_finished(trial) ? STYLE_PLAIN
                                                                     : STYLE_FAINT;
    return cell;
}

static const Series *curve_of(const Sweep *sweep, const Watched *run)
{
    const Series *series =
        sweep->of_script
            ? script_scores_curve(sweep, &run->history)
            : history_find(&run->history, text_label("valid/%s", run->status.headline).text);
    return series && series->line.count ? series : NULL;
}

/* Draws the curves of the top trials faintly, under that of the selected trial. */
static void draw_curves(App *app, Area area, const Standings *standings, const Trial *selected)
{
    Plotted plotted[MOST_PLOTTED];
    size_t count = 0, others = MIN(standings->sweep->count, MOST_PLOTTED - 1);
    for (size_t row = 0; row <= others; row++) {
        const Trial *trial = row < others ? trial_in_row(standings, row) : selected;
        size_t place = place_among_runs(app, standings, trial);
        Watched *run = place == DICTIONARY_ABSENT ? NULL : app->watchlist.runs[place];
        const Series *series = run ? curve_of(standings->sweep, run) : NULL;
        if (series && (row == others || (trial != selected && !*trial->trouble)))
            plotted[count++] = (Plotted){run, series, row < others ? STYLE_FAINT : STYLE_SERIES,
                                         row < others ? NULL : trial->name.text, false};
    }
    if (count)
        plot_draw(app, area, plotted[count - 1].series->tag, true, plotted, count);
    else
        area_remark(area_box(area, standings->sweep->monitor.text, false, NULL), "no points yet");
}

static void draw_scatter(Area area, const Standings *standings, size_t key, const Trial *selected)
{
    const Sweep *sweep = standings->sweep;
    ScatterPoint points[MOST_TRIALS];
    Label values[MOST_TRIALS];
    for (size_t i = 0; i < sweep->count; i++) {
        const Trial *trial = &sweep->trials[i];
        values[i] = sweep_cell(sweep, trial, TRIAL_SETTINGS + key);
        points[i] = (ScatterPoint){values[i].text, trial_score(sweep, trial),
                                   trial == selected           ? STYLE_SELECTED
                                   : trial == standings->best  ? STYLE_GOOD
                                   : trial_has_finished(trial) ? STYLE_SERIES
                                                               : STYLE_FAINT};
    }
    Label title = text_label("%s by %s", sweep->monitor.text,
                             sweep_cell(sweep, NULL, TRIAL_SETTINGS + key).text);
    scatter_draw(area_box(area, title.text, false, NULL), points, sweep->count, sweep->maximise);
}

/* Draws as many scatter plots as fit, starting from the setting that the table is sorted by. */
static void draw_scatters(Area area, const Standings *standings, const Trial *selected)
{
    size_t keys = standings->sweep->keys.count,
           count = MIN(keys, (size_t)MAX(area.width / SCATTER_WIDTH, 1));
    size_t first = standings->column >= TRIAL_SETTINGS
                       ? MIN(standings->column - TRIAL_SETTINGS, keys - count)
                       : 0;
    for (size_t i = 0; i < count; i++)
        draw_scatter(area_take_left(&area, area.width / (int)(count - i)), standings, first + i,
                     selected);
}

static void draw_sweep(App *app, ViewState *state, Area area)
{
    Standings standings;
    if (!find_standings(&standings, app, state)) {
        area_remark(area, "the sweep's plan cannot be read");
        return;
    }
    const Sweep *sweep = standings.sweep;
    const Trial *selected = trial_in_row(&standings, state->selected);
    Path remark = *selected->trouble ? path_format("%s: %s", selected->name.text, selected->trouble)
                                     : sweep_verdict(sweep);
    Area line = area_take_bottom(&area, *remark.text != '\0');
    area_write(&line, *selected->trouble ? STYLE_BAD : STYLE_PLAIN, " %s", remark.text);
    if (area.height >= ROWS_FOR_CHARTS) {
        bool two_rows = area.height >= ROWS_FOR_TWO;
        Area charts = area_take_bottom(&area, MAX(two_rows ? area.height * 3 / 5 : area.height / 2,
                                                  area.height - (int)sweep->count - 3));
        Area scatters = two_rows ? area_take_bottom(&charts, charts.height / 2)
                                 : area_take_right(&charts, charts.width / 2);
        draw_curves(app, charts, &standings, selected);
        draw_scatters(scatters, &standings, selected);
    }
    Area edge, inside = area_box(area, "trials", false, &edge);
    area_offer_right(&edge, STYLE_FAINT, " by %s ", sweep_cell(sweep, NULL, standings.column).text);
    list_draw(app, state, inside,
              &(Table){.rows = sweep->count,
                       .columns = sweep_columns(sweep),
                       .cell = trial_cell,
                       .context = &standings,
                       .widest = 32});
}

static bool handle_sweep(App *app, ViewState *state, Request request, int number)
{
    Standings standings;
    if (request == DO_SMOOTH_MORE || request == DO_FOCUS_NEXT) { /* s sorts here, as in the menu */
        state->pane++;
        state->selected = 0;
    } else if (request == DO_LEFT || request == DO_RIGHT) {
        state->sideways = request == DO_RIGHT ? state->sideways + 1 : MAX(state->sideways, 1) - 1;
    } else if (request == DO_OPEN && find_standings(&standings, app, state)) {
        size_t place = place_among_runs(app, &standings, trial_in_row(&standings, state->selected));
        if (place == DICTIONARY_ABSENT)
            app_say(app, STYLE_PLAIN, "that trial has not begun");
        else
            app_turn_to(app, place);
    } else {
        return view_move(state, request, number) || plot_handle(app, request, number);
    }
    return true;
}

const View sweep_view = {"sweep", draw_sweep, handle_sweep,
                         (const Hint[]){{DO_OPEN, "open"}, {DO_FOCUS_NEXT, "sort"}, {0}},
                         .filters = false};
