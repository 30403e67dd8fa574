/* Each layer's latest gradient histogram, norm and update-to-weight ratio. */
#include "engine/base/number.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"
#include "ui/widgets/histogram.h"

enum { NUMBER_WIDTH = 10, RATIO_WIDTH = 15, LEAST_NAME = 11, WIDEST_HISTOGRAM = 121 };

void layers_find(LayerList *list, const Watched *run, const char *filter)
{
    const History *history = &run->history;
    list->count = 0;
    for (size_t i = 0; i < history->tags.count && list->count < MOST_LAYERS; i++)
        if (history->series[i].snapshot_count && strcasestr(history->series[i].tag, filter))
            list->series[list->count++] = &history->series[i];
}

const char *layers_title(const Watched *run, const LayerList *list)
{
    size_t gradients = 0;
    for (size_t i = 0; i < list->count; i++)
        gradients += strcasestr(list->series[i]->tag, "grad") != NULL;
    return run->ours || (gradients && gradients == list->count) ? "gradients" : "histograms";
}

const char *layer_name(const Series *series)
{
    return series->tag + (text_starts_with(series->tag, "grad/") ? strlen("grad/") : 0);
}

const Series *layer_ratio(const Watched *run, const Series *series)
{
    return history_find(&run->history, path_format("update_ratio/%s", layer_name(series)).text);
}

static const Snapshot *latest(const Series *series)
{
    return &series->snapshots[series->snapshot_count - 1];
}

/* The part of the edge that lies over a column. */
static Area over(Area edge, Area column)
{
    int end = column.x + column.width;
    area_take_left(&edge, column.x - edge.x);
    return area_take_left(&edge, end - edge.x);
}

void layers_draw(Area inside, Area edge, const Watched *run, const LayerList *list, size_t first)
{
    int name_width = LEAST_NAME, top = INT32_MIN;
    for (size_t i = 0; i < list->count; i++) {
        name_width =
            MAX(name_width, canvas_text_width(inside.canvas, layer_name(list->series[i])) + 2);
        top = MAX(top, histogram_top(latest(list->series[i])));
    }
    if (!list->count) {
        area_remark(inside, "no histograms yet");
        return;
    }
    Area names = area_take_left(&inside, MIN(name_width, inside.width / 3));
    Area ratios = area_take_right(&inside, run->ours && inside.width >= 50 ? RATIO_WIDTH : 0);
    Area norms = area_take_right(&inside, inside.width >= 30 ? NUMBER_WIDTH : 0);
    Area bars = area_centred(inside, MIN(inside.width - 1, WIDEST_HISTOGRAM), inside.height);
    Area headings[] = {over(edge, norms), over(edge, ratios), over(edge, bars)};
    area_offer_right(&headings[0], STYLE_FAINT, " norm ");
    area_offer_right(&headings[1], STYLE_FAINT, " update/weight ");
    if (headings[2].width == bars.width)
        histogram_draw_axis(headings[2], top);
    for (int y = 0; y < inside.height && first + (size_t)y < list->count; y++) {
        const Series *series = list->series[first + (size_t)y];
        const Series *ratio = layer_ratio(run, series);
        Area name = area_row(names, y), norm = area_row(norms, y), moved = area_row(ratios, y);
        area_write(&name, STYLE_PLAIN, " %s", layer_name(series));
        histogram_draw(area_row(bars, y), latest(series), top, style_of_series(y % 2 ? 4 : 0));
        area_offer_right(&norm, STYLE_PLAIN, "%s ", number_logged(latest(series)->norm).text);
        if (ratio)
            area_offer_right(&moved, STYLE_PLAIN, "%s ", number_rate(series_latest(ratio)).text);
    }
}
