/* Each layer's latest gradient histogram, norm and update-to-weight ratio. */
#include "engine/base/number.h"
#include "engine/run/events.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"
#include "ui/widgets/histogram.h"

enum { NUMBER_WIDTH = 10, RATIO_WIDTH = 15, LEAST_NAME = 11, WIDEST_HISTOGRAM = 121 };

void layers_find(LayerList *list, const Watched *run, const char *filter)
{
    const History *history = &run->history;
    list->count = 0;
    for (size_t i = 0; i < history->tags.count && list->count < MOST_LAYERS; i++) {
        const Series *series = &history->series[i];
        bool never_had_gradient =
            series->line.count && text_starts_with(series->tag, TAG_NO_GRADIENT) &&
            !history_find(history, path_format("grad/%s", layer_name(series)).text);
        if ((series->snapshot_count || never_had_gradient) && strcasestr(series->tag, filter))
            list->series[list->count++] = series;
    }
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
    bool is_ours =
        text_starts_with(series->tag, "grad/") || text_starts_with(series->tag, TAG_NO_GRADIENT);
    return is_ours ? strchr(series->tag, '/') + 1 : series->tag;
}

Path layer_label(const Watched *run, const Series *series)
{
    const char *name = layer_name(series);
    Label row = text_label("\n|%s|", name);
    for (size_t i = 0;
         strchr("0123456789", name[strlen(name) - (*name != '\0')]) && i < run->history.note_count;
         i++) {
        const Note *note = &run->history.notes[i];
        const char *found =
            text_equal(note->tag, TAG_LAYER_TYPES) ? strstr(note->text, row.text) : NULL;
        if (found)
            return path_format("%s %.*s", name, (int)strcspn(found + strlen(row.text), "|\n"),
                               found + strlen(row.text));
    }
    return path_format("%s", name);
}

static bool lacks_gradient(const Watched *run, const Series *series)
{
    const Series *lack =
        history_find(&run->history, path_format(TAG_NO_GRADIENT "%s", layer_name(series)).text);
    return !series->snapshot_count || (lack && lack->line.count &&
                                       lack->line.points[lack->line.count - 1].step >
                                           series->snapshots[series->snapshot_count - 1].step);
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
    bool has_histograms = false;
    for (size_t i = 0; i < list->count; i++) {
        name_width =
            MAX(name_width,
                canvas_text_width(inside.canvas, layer_label(run, list->series[i]).text) + 2);
        has_histograms |= list->series[i]->snapshot_count > 0;
        if (list->series[i]->snapshot_count)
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
    if (headings[2].width == bars.width && has_histograms)
        histogram_draw_axis(headings[2], top);
    for (int y = 0; y < inside.height && first + (size_t)y < list->count; y++) {
        const Series *series = list->series[first + (size_t)y];
        const Series *ratio = layer_ratio(run, series);
        Area name = area_row(names, y), norm = area_row(norms, y), moved = area_row(ratios, y);
        area_write(&name, STYLE_PLAIN, " %s", layer_label(run, series).text);
        if (lacks_gradient(run, series)) {
            Area bar = area_row(bars, y);
            area_write(&bar, STYLE_WARNING, "no gradient");
            continue;
        }
        histogram_draw(area_row(bars, y), latest(series), top, style_of_series(y % 2 ? 4 : 0));
        area_offer_right(&norm, STYLE_PLAIN, "%s ", number_logged(latest(series)->norm).text);
        if (ratio)
            area_offer_right(&moved, STYLE_PLAIN, "%s ", number_rate(series_latest(ratio)).text);
    }
}
