/* The curves view: a chart for every tag, in a grid or full screen, with several runs overlaid. */
#include <stdlib.h>

#include "ui/draw/plot.h"
#include "ui/views/panes.h"

enum { CHART_WIDTH = 38, CHART_HEIGHT = 9, MOST_ACROSS = 4, MOST_DOWN = 4 };

/* Sort key: the tags that are likeliest to matter come first. */
static int rank_of(const char *tag)
{
    static const char *const starts[] = {"train/loss",    "val",   "eval",   "train/", "epoch", "",
                                         "update_ratio/", "time/", "speed/", "system/"};
    int rank = 0;
    size_t longest = 0;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(tag, starts[i]) && strlen(starts[i]) >= longest) {
            rank = (int)i;
            longest = strlen(starts[i]);
        }
    }
    return rank;
}

static void find_tags(Dictionary *tags, const Watchlist *watchlist, const char *filter)
{
    enum { RANKS = 10 };
    Dictionary all = {0};
    for (size_t r = 0; r < watchlist->count; r++) {
        const History *history = &watchlist->runs[r]->history;
        for (const Series *series = history->series; series < history->series + history->tags.count;
             series++)
            if (series->line.count && strcasestr(series->tag, filter))
                dictionary_add(&all, series->tag);
    }
    for (int rank = 0; rank < RANKS; rank++)
        for (size_t i = 0; i < all.count; i++)
            if (rank_of(all.words[i]) == rank)
                dictionary_add(tags, all.words[i]);
    dictionary_free(&all);
}

/* If there are more runs than a chart takes, it shows those from the current run on. */
static size_t first_plotted(const App *app)
{
    return app->current / MOST_PLOTTED * MOST_PLOTTED;
}

static void draw_tag(App *app, Area area, const char *tag, bool focused)
{
    Plotted plotted[MOST_PLOTTED];
    size_t count = 0;
    for (size_t r = first_plotted(app);
         r < MIN(app->watchlist.count, first_plotted(app) + MOST_PLOTTED); r++) {
        Watched *run = app->watchlist.runs[r];
        const Series *series = history_find(&run->history, tag);
        if (series && series->line.count)
            plotted[count++] = (Plotted){run, series, style_of_series(r), "", false};
    }
    plot_draw(app, area, tag, focused, plotted, count);
}

static void draw_comparison(App *app, Area *area)
{
    Area legend = area_take_top(area, area->height >= 8);
    for (size_t r = first_plotted(app); r < app->watchlist.count; r++) {
        area_put(legend, 1, 0, area->canvas->glyphs->point, style_of_series(r));
        area_take_left(&legend, 3);
        area_write(&legend, style_of_series(r), "%s ", app->watchlist.runs[r]->name.text);
    }
    Differences differences = differences_find(&app->watchlist);
    if (differences.keys.count && area->height >= 14) {
        Table table = differences_table(&differences);
        int rows = (int)MIN(table.rows + 3, (size_t)area->height / 3);
        Area edge,
            inside = area_box(area_take_bottom(area, rows), "settings that differ", false, &edge);
        if (!table_draw(inside, &table).whole || table.rows + 3 > (size_t)rows)
            area_offer_right(&edge, STYLE_FAINT, " all in view 5 ");
    }
    dictionary_free(&differences.keys);
}

static void draw_grid(App *app, ViewState *state, Area area, const Dictionary *tags)
{
    size_t across = (size_t)CLAMP(area.width / CHART_WIDTH, 1, MOST_ACROSS),
           down = (size_t)CLAMP(area.height / CHART_HEIGHT, 1, MOST_DOWN);
    across = state->opened ? 1 : MIN(across, CEIL_DIV(tags->count, down));
    size_t rows = CEIL_DIV(tags->count, across);
    down = state->opened ? 1 : MIN(down, rows);
    state->page = across * down;
    state->first = table_scroll(state->first, state->selected / across, rows, (int)down);
    Area bottom = area_row(area, area.height - 1);
    for (size_t y = 0; y < down; y++) {
        Area row = area_take_top(&area, area.height / (int)(down - y));
        for (size_t x = 0, i = (state->first + y) * across; x < across && i < tags->count;
             x++, i++) {
            Area cell = area_take_left(&row, row.width / (int)(across - x));
            app_hotspot(app, cell, DO_PICK, (int)i);
            draw_tag(app, cell, tags->words[i], i == state->selected);
        }
    }
    area_take_right(&bottom, 2);
    if (tags->count > state->page)
        area_offer_right(&bottom, STYLE_FAINT, " %zu of %zu ", state->selected + 1, tags->count);
}

static void draw_curves(App *app, ViewState *state, Area area)
{
    if (app->watchlist.count > 1)
        draw_comparison(app, &area);
    Dictionary tags = {0};
    find_tags(&tags, &app->watchlist, state->filter);
    state->count = tags.count;
    state->selected = MIN(state->selected, MAX(tags.count, 1) - 1);
    if (tags.count)
        draw_grid(app, state, area, &tags);
    else
        area_remark(area,
                    *state->filter ? "no curve passes the filter; esc clears it" : "no curves yet");
    dictionary_free(&tags);
}

static bool handle_curves(App *app, ViewState *state, Request request, int number)
{
    size_t count = MAX(state->count, 1);
    if (request == DO_FOCUS_NEXT || request == DO_FOCUS_PREVIOUS)
        state->selected = (state->selected + (request == DO_FOCUS_NEXT ? 1 : count - 1)) % count;
    else if (request == DO_OPEN && !(state->opened && plot_offers_rows(app)))
        state->opened = !state->opened;
    else
        return plot_handle(app, request, number) || view_move(state, request, number);
    return true;
}

const View curves_view = {"curves", draw_curves, handle_curves,
                          (const Hint[]){{DO_FOCUS_NEXT, "next"},
                                         {DO_OPEN, "full"},
                                         {DO_LOG_AXIS, "log"},
                                         {DO_SMOOTH_MORE, "smooth"},
                                         {DO_ZOOM_IN, "zoom"},
                                         {DO_FILTER, "filter"},
                                         {DO_TIME_AXIS, "time"},
                                         {0}},
                          .filters = true};
