/* The gradients view: every layer's histogram now, and the chosen layer's over time. */
#include "engine/base/number.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"
#include "ui/widgets/histogram.h"
#include "ui/widgets/sparkline.h"

enum { ROWS_FOR_HISTORY = 12, MOST_NORMS = 512 };

static void draw_trends(Area area, Watched *run, const Series *series)
{
    const Series *ratio = layer_ratio(run, series);
    Area line = area_row(area, 0);
    area_write(&line, STYLE_FAINT, "  norm ");
    double norms[MOST_NORMS];
    size_t count = (size_t)MIN(line.width, MOST_NORMS), all = series->snapshot_count;
    for (size_t x = 0; x < count; x++) {
        norms[x] = series->snapshots[x * all / count].norm;
        for (size_t i = x * all / count; i < (x + 1) * all / count; i++)
            norms[x] = fmax(norms[x], series->snapshots[i].norm);
    }
    sparkline_draw(line, norms, count, style_of_series(3));
    line = area_row(area, 1);
    area_write(&line, STYLE_FAINT, "%s", ratio ? "update " : "");
    for (size_t x = 0; ratio && ratio->line.count && x < count; x++)
        norms[x] = ratio->line.points[x * ratio->line.count / count].value;
    if (ratio && ratio->line.count)
        sparkline_draw(line, norms, count, style_of_series(2));
}

static void draw_history(Area area, Watched *run, const Series *series)
{
    Area inside = area_box(area, path_format("%s over time", layer_label(run, series).text).text,
                           false, NULL);
    if (!series->snapshot_count) {
        area_remark(inside,
                    "it has had no gradient: it is frozen, or the loss does not depend on it");
        return;
    }
    if (inside.height >= 8)
        draw_trends(area_take_bottom(&inside, 1 + run->ours), run, series);
    histogram_draw_history(inside, series->snapshots, series->snapshot_count, style_of_series(0));
}

static void draw_gradients(App *app, ViewState *state, Area area)
{
    Watched *run = app_run(app);
    LayerList layers;
    layers_find(&layers, run, state->filter);
    state->count = layers.count;
    state->selected = MIN(state->selected, MAX(layers.count, 1) - 1);
    if (layers.count && (state->opened || area.height >= ROWS_FOR_HISTORY)) {
        int list = state->opened ? 0 : MIN((int)layers.count + 2, area.height / 2);
        draw_history(area_take_bottom(&area, area.height - list), run,
                     layers.series[state->selected]);
    }
    Area edge, inside = area_box(area, layers_title(run, &layers), false, &edge),
               bottom = area_row(area, area.height - 1);
    state->page = (size_t)inside.height;
    state->first = table_scroll(state->first, state->selected, layers.count, inside.height);
    layers_draw(inside, edge, run, &layers, state->first);
    for (size_t i = state->first; i < MIN(layers.count, state->first + state->page); i++) {
        Area row = area_row(inside, (int)(i - state->first));
        app_hotspot(app, row, DO_PICK, (int)i);
        int name_width =
            canvas_text_width(area.canvas, layer_label(run, layers.series[i]).text) + 2;
        if (i == state->selected)
            area_restyle(area_take_left(&row, MIN(name_width, row.width / 3)), STYLE_SELECTED);
    }
    area_take_right(&bottom, 2);
    if (layers.count > state->page && edge.height)
        area_offer_right(&bottom, STYLE_FAINT, " %zu of %zu ", state->selected + 1, layers.count);
}

static bool handle_gradients(App *app, ViewState *state, Request request, int number)
{
    (void)app;
    if (request == DO_OPEN)
        state->opened = !state->opened;
    return request == DO_OPEN ||
           view_move(state, request == DO_FOCUS_NEXT ? DO_DOWN : request, number);
}

const View gradients_view = {
    "gradients", draw_gradients, handle_gradients,
    (const Hint[]){{DO_UP, "layer"}, {DO_OPEN, "full"}, {DO_FILTER, "filter"}, {0}},
    .filters = true};
