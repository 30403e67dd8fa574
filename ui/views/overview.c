/* The overview: one dominant loss chart, with what else there is room for around it. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/run/events.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"
#include "ui/widgets/time_bar.h"

enum {
    WIDTH_FOR_SIDE = 72,
    LEAST_SIDE = 32,
    WIDEST_SIDE = 56,
    ROWS_FOR_SAMPLES = 18,
    ROWS_FOR_LAYERS = 15,
    ROWS_FOR_SPARKS = 9,
    ROWS_FOR_TIME = 12,
    LABEL_WIDTH = 11
};
enum { PANE_CHART, PANE_SCORES, PANE_EVENTS, PANE_LAYERS, PANES };

static const ViewName opens[PANES] = {VIEW_CURVES, VIEW_METRICS, VIEW_LOG, VIEW_GRADIENTS};

/* Returns the series with this tag. If the user's own program has chosen the tags, it falls back to
 * the first tag that contains either word. */
static const Series *find_series(const Watched *run, const char *tag, const char *word,
                                 const char *other)
{
    const Series *found = history_find(&run->history, tag);
    bool foreign = !run->ours || status_traits(&run->status)->has_own_tags;
    for (size_t i = 0; !found && foreign && i < run->history.tags.count; i++) {
        const Series *series = &run->history.series[i];
        if (series->line.count && !(run->ours && text_starts_with(series->tag, "system/")) &&
            (!run->ours || !*word || text_starts_with(series->tag, "script/")) &&
            (strcasestr(series->tag, word) || strcasestr(series->tag, other)))
            found = series;
    }
    return found;
}

static void draw_loss(App *app, Area area, Watched *run)
{
    const Series *train = find_series(run, "train/loss", "loss", "loss"),
                 *valid = find_series(run, "valid/loss", "eval/loss", "val_loss");
    bool tests = !valid && run->ours && status_traits(&run->status)->has_own_tags;
    valid = tests ? history_find(&run->history, "test/loss") : valid;
    train = train ? train : find_series(run, "", "", "");
    if (!train) {
        area_remark(area_box(area, "loss", false, NULL),
                    run->ours && *run->status.phase ? run->status.phase : "no points yet");
        return;
    }
    bool own = run->ours && text_equal(train->tag, "train/loss");
    Plotted plotted[] = {{run, train, style_of_series(0), own ? "train" : "", false},
                         {run, valid, style_of_series(1), tests ? "test" : "valid", true}};
    plot_draw(app, area, own ? "loss" : train->tag, true, plotted, valid && valid != train ? 2 : 1);
}

static void draw_rate(const App *app, Area line, Watched *run, int spark_width)
{
    const RunStatus *status = &run->status;
    const GroupRate *group = status->group_count ? status->groups : NULL;
    const Series *series = find_series(run, "train/lr", "learning_rate", "lr");
    for (size_t i = 0; i < status->group_count; i++) {
        if (text_equal(status->groups[i].name, app->group.text)) {
            group = &status->groups[i];
            series = history_find(&run->history, text_label("train/lr/%s", group->name).text);
        }
    }
    Area label = area_take_left(&line, LABEL_WIDTH);
    area_write(&label, STYLE_PLAIN, " lr %s", app->group.text);
    plot_sparkline(area_take_left(&line, spark_width), run, series, style_of_series(2));
    bool live = watched_is_live(run) && group;
    area_offer(&line, STYLE_BOLD, " %s",
               !live && series && isnan(series_latest(series))
                   ? "NaN"
                   : number_rate(live ? group->lr : series_latest(series)).text);
    if (live && fabs(group->manual - 1) > 1e-9 &&
        !area_offer(&line, STYLE_FAINT, " = schedule %s x %.3g", number_rate(group->scheduled).text,
                    group->manual))
        area_offer(&line, STYLE_FAINT, " x%.3g", group->manual);
}

static void draw_sparks(const App *app, Area area, Watched *run)
{
    int rest = area.width - LABEL_WIDTH, width = rest >= 56 ? rest - 39 : rest - 17;
    draw_rate(app, area_row(area, 0), run, width);
    const Series *norm = find_series(run, "train/grad_norm", "grad_norm", "grad_norm");
    Area line = area_row(area, 1), label = area_take_left(&line, LABEL_WIDTH);
    area_write(&label, STYLE_PLAIN, " grad norm");
    plot_sparkline(area_take_left(&line, width), run, norm, style_of_series(3));
    area_offer(&line, STYLE_BOLD, " %s", norm ? number_logged(series_latest(norm)).text : "n/a");
}

static Area pane_box(App *app, Area area, const char *title, int pane, Area *edge)
{
    app_hotspot(app, area, DO_PICK_PANE, pane);
    return area_box(area, title, app->states[VIEW_OVERVIEW].pane == pane, edge);
}

/* Draws the scores at the top of the side, and removes the rows that they take. They are a table if
 * that fits, and otherwise the latest values. */
static void draw_scores(App *app, Area *side, Watched *run)
{
    Scores scores = scores_find(run, false);
    Table table = scores_table(&scores);
    Area trial = area_centred(*side, side->width - 2, side->height);
    table.first_row = table.rows - MIN(table.rows, 2);
    bool fits = table_measure(trial, &table).whole;
    int most = side->height >= 12 ? side->height * 3 / 5 : side->height;
    int headline_rows = scores.headline && most >= 6 ? 2 : 0;
    int wanted = 3 + headline_rows +
                 (int)MIN(fits ? MAX(table.rows, 1) : scores.count, (size_t)side->height);
    Area inside = pane_box(app, area_take_top(side, MIN(wanted, fits ? most : side->height)),
                           scores.title, PANE_SCORES, NULL);
    if (headline_rows)
        scores_draw_headline(area_take_top(&inside, headline_rows), run, &scores);
    table = scores_window(&scores, scores_kept_row(&scores), inside.height - 1);
    if (!scores.count)
        area_remark(inside, "none yet");
    else if (fits)
        table_draw(inside, &table);
    else
        scores_draw_latest(inside, run, &scores);
}

static bool is_listed(const Findings *findings, const Note *note)
{
    return text_starts_with(note->tag, TAG_EVENT) && !text_equal(note->tag, TAG_FINDING) &&
           !findings_explain(findings, note);
}

/* Warnings that a finding explains become one line. The log has them all. */
static void draw_folded(Area *inside, const Watched *run)
{
    size_t count = 0;
    for (size_t i = 0; run->findings.list.count && i < run->history.note_count; i++)
        count += findings_explain(&run->findings, &run->history.notes[i]);
    if (count && inside->height > 1) {
        Area line = area_take_top(inside, 1);
        area_write(&line, STYLE_WARNING, " %zu warning%s explained by w", count,
                   text_plural(count));
    }
}

static void draw_events(Area inside, const Watched *run)
{
    const History *history = &run->history;
    draw_folded(&inside, run);
    Area steps =
        area_take_left(&inside, (int)strlen(text_label("%" PRId64, history->last_step).text) + 2);
    size_t first = history->note_count;
    int lines = 0;
    for (; first > 0 && lines < inside.height; first--)
        if (is_listed(&run->findings, &history->notes[first - 1]))
            lines +=
                canvas_wrapped_lines(inside.canvas, history->notes[first - 1].text, inside.width);
    for (const Note *note = history->notes + first; note < history->notes + history->note_count;
         note++) {
        if (!is_listed(&run->findings, note))
            continue;
        Style style = note->abandoned                      ? STYLE_FAINT
                      : text_equal(note->tag, TAG_WARNING) ? STYLE_WARNING
                                                           : STYLE_PLAIN;
        /* The oldest event is left out if it would be cut, unless it is the only one that there is
         * room for. */
        int own = canvas_wrapped_lines(inside.canvas, note->text, inside.width);
        bool skipped = lines > inside.height && lines > own;
        lines -= own;
        Area step = area_row(steps, inside.y - steps.y);
        if (!skipped) {
            area_offer_right(&step, STYLE_FAINT, "%" PRId64 " ", note->step);
            area_paragraph(&inside, style, note->text, 0);
        }
    }
}

static void draw_overview(App *app, ViewState *state, Area area)
{
    (void)state;
    Watched *run = app_run(app);
    Scores scores = scores_find(run, false);
    Report samples = report_find(
        run, TAG_SAMPLES,
        scores.count ? scores.series[0]->line.points[scores_kept_row(&scores)].step : -1);
    if (samples.columns && area.height >= ROWS_FOR_SAMPLES) {
        Area place = area_take_bottom(&area, area.height >= 2 * ROWS_FOR_SAMPLES ? 9 : 5);
        app_hotspot(app, place, DO_PICK_PANE, PANE_SCORES);
        samples_draw(area_box(place, "samples", false, NULL), &samples, 0);
    }
    if (run->ours && area.height >= ROWS_FOR_TIME && phase_times_total(&run->status.time) > 0) {
        Area line = area_take_bottom(&area, 1);
        area_write(&line, STYLE_PLAIN, " time ");
        time_bar_draw(line, &run->status.time);
    }
    LayerList layers;
    layers_find(&layers, run, "");
    if (area.height >= ROWS_FOR_LAYERS && layers.count) {
        int rows = MIN((int)layers.count, area.height / 3 - 1);
        Area edge, inside = pane_box(app, area_take_bottom(&area, rows + 2),
                                     layers_title(run, &layers), PANE_LAYERS, &edge);
        /* If there are too many layers, show an even sample that includes the first and the
         * last. */
        for (size_t i = 0; rows > 1 && i < (size_t)rows; i++)
            layers.series[i] = layers.series[i * (layers.count - 1) / ((size_t)rows - 1)];
        layers.count = (size_t)rows;
        layers_draw(inside, edge, run, &layers, 0);
    }
    if (area.width >= WIDTH_FOR_SIDE && area.height >= 5) {
        Area side = area_take_right(&area, CLAMP(area.width * 2 / 5, LEAST_SIDE, WIDEST_SIDE));
        draw_scores(app, &side, run);
        if (side.height >= 3)
            draw_events(pane_box(app, side, "events", PANE_EVENTS, NULL), run);
    }
    if (area.height >= ROWS_FOR_SPARKS &&
        (!status_traits(&run->status)->has_own_tags || run->status.group_count))
        draw_sparks(app, area_take_bottom(&area, 2), run);
    draw_loss(app, area, run);
}

static bool handle_overview(App *app, ViewState *state, Request request, int number)
{
    if (request == DO_FOCUS_NEXT || request == DO_FOCUS_PREVIOUS) {
        state->pane = (state->pane + (request == DO_FOCUS_NEXT ? 1 : PANES - 1)) % PANES;
    } else if ((request == DO_OPEN && !(state->pane == PANE_CHART && plot_offers_rows(app))) ||
               request == DO_PICK_PANE) {
        app_show(app, opens[request == DO_OPEN ? state->pane : number]);
        app->states[VIEW_CURVES].opened |= app->view == VIEW_CURVES;
    } else {
        return plot_handle(app, request, number);
    }
    return true;
}

const View overview_view = {
    "overview", draw_overview, handle_overview,
    (const Hint[]){{DO_LOG_AXIS, "log"}, {DO_SMOOTH_MORE, "smooth"}, {DO_ZOOM_IN, "zoom"}, {0}},
    .filters = false};
