/* The validation metrics, as a table over time or as their latest values. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"

static void add_matching(Scores *scores, const char *start)
{
    const History *history = &scores->run->history;
    for (size_t i = 0; i < history->tags.count && scores->count + 2 < TABLE_COLUMNS; i++)
        if (history->series[i].line.count && text_starts_with(history->series[i].tag, start))
            scores->series[scores->count++] = &history->series[i];
}

static void put_headline_first(Scores *scores)
{
    for (size_t i = 0; i < scores->count; i++) {
        const Series *series = scores->series[i];
        if (!text_equal(strchrnul(series->tag, '/'),
                        text_label("/%s", scores->run->status.headline).text))
            continue;
        for (; i > 0; i--)
            scores->series[i] = scores->series[i - 1];
        scores->headline = scores->series[0] = series;
        return;
    }
}

Scores scores_find(const Watched *run, bool with_training)
{
    Scores scores = {.run = run, .title = "validation"};
    add_matching(&scores, "val");
    add_matching(&scores, "eval");
    if (!scores.count && run->ours && status_traits(&run->status)->has_own_tags) {
        add_matching(&scores, "test/");
        scores.title = scores.count ? "test" : scores.title;
    }
    if (run->ours && status_traits(&run->status)->has_own_tags)
        put_headline_first(&scores);
    if (!scores.count && (!run->ours || history_find(&run->history, "epoch/train_loss")))
        scores.title = run->ours ? "training" : run->name.text;
    if (run->ours && (with_training || !scores.count))
        add_matching(&scores, "epoch/");
    if (status_traits(&run->status)->has_own_tags && !scores.count) {
        add_matching(&scores, "script/");
        scores.title = scores.count ? "script" : scores.title;
    }
    if (!run->ours && !scores.count)
        add_matching(&scores, "");
    scores.shown = scores.count ? scores.series[0]->line.count : 0;
    return scores;
}

static const char *short_name(const Scores *scores, const Series *series)
{
    return scores->run->ours && strchr(series->tag, '/') ? strchr(series->tag, '/') + 1
                                                         : series->tag;
}

static const char *unit_of(const Scores *scores, const Series *series)
{
    const Metric *metric = metrics_find(&scores->run->status.metrics, short_name(scores, series));
    return metric ? metric->unit : "";
}

static Label heading_of(const Scores *scores, const Series *series)
{
    const char *unit = unit_of(scores, series);
    return text_label("%s%s%s", short_name(scores, series), *unit ? " " : "", unit);
}

/* Returns "" if the metric has no baseline. */
static Label baseline_of(const Scores *scores, const Series *series)
{
    const Metric *metric =
        text_starts_with(series->tag, "valid/")
            ? metrics_find(&scores->run->status.baselines, short_name(scores, series))
            : NULL;
    return metric && isfinite(metric->value)
               ? number_brief(fabs(metric->value) < 1e-4 ? 0 : metric->value)
               : (Label){""};
}

static bool has_baselines(const Scores *scores)
{
    return scores->count && *baseline_of(scores, scores->series[0]).text;
}

static TableCell score_cell(const void *context, size_t row, size_t column)
{
    const Scores *scores = context;
    const Series *series = column && column <= scores->count ? scores->series[column - 1] : NULL;
    if (row == TABLE_HEADING)
        return (TableCell){.text = series ? heading_of(scores, series)
                                          : text_label("%s", column ? "" : "step")};
    if (row == scores->shown)
        return (TableCell){series ? baseline_of(scores, series)
                                  : text_label("%s", column ? "" : "baseline"),
                           STYLE_FAINT, false};
    const Point *own = &scores->series[0]->line.points[scores->first + row];
    const RunStatus *status = &scores->run->status;
    /* Without a monitor, a run of ours keeps no best weights. */
    bool best = scores->run->ours && own->step == status->best_step && status_keeps_best(status);
    TableCell cell = {.style = best ? STYLE_GOOD : STYLE_PLAIN};
    if (!series) {
        cell.text =
            column ? text_label("%-4s", best ? "best" : "") : text_label("%" PRId64, own->step);
        return cell;
    }
    const Point *point =
        column == 1 ? own : &series->line.points[line_index_at(&series->line, own->step)];
    if (point->step == own->step)
        cell.text = number_logged(point->value);
    return cell;
}

Table scores_table(const Scores *scores)
{
    return (Table){.rows = scores->shown + has_baselines(scores),
                   .columns = scores->count + 2,
                   .cell = score_cell,
                   .context = scores};
}

size_t scores_kept_row(const Scores *scores)
{
    int64_t kept = scores->run->ours ? status_kept_step(&scores->run->status) : 0;
    return !scores->count ? 0
           : kept         ? line_index_at(&scores->series[0]->line, kept)
                          : scores->series[0]->line.count - 1;
}

Table scores_window(Scores *scores, size_t validation, int rows)
{
    size_t all = scores->count ? scores->series[0]->line.count : 0;
    scores->shown = MIN(all, (size_t)MAX(rows - has_baselines(scores), 1));
    scores->first = table_scroll(validation - MIN(validation, scores->shown / 2), validation, all,
                                 (int)scores->shown);
    return scores_table(scores);
}

void scores_draw_latest(Area inside, Watched *run, const Scores *scores)
{
    enum { VALUE_WIDTH = 8, LEAST_SPARK = 4 };
    int name_width = 0, unit_width = 0;
    for (size_t i = 0; i < scores->count; i++) {
        name_width = MAX(name_width,
                         canvas_text_width(inside.canvas, short_name(scores, scores->series[i])));
        unit_width =
            MAX(unit_width, canvas_text_width(inside.canvas, unit_of(scores, scores->series[i])));
    }
    int64_t step = scores->series[0]->line.points[scores_kept_row(scores)].step;
    bool kept = run->ours && status_kept_step(&run->status);
    Area heading = area_take_top(&inside, 1);
    area_write(&heading, STYLE_FAINT, " at step %" PRId64 "%s", step, kept ? ", kept" : "");
    Area names = area_take_left(&inside, MIN(name_width + 1, inside.width - VALUE_WIDTH - 1));
    Area values =
        area_take_left(&inside, VALUE_WIDTH + (inside.width > VALUE_WIDTH + 1 + unit_width));
    Area units = area_take_left(&inside, unit_width + 2);
    Area baselines = area_take_left(
        &inside, has_baselines(scores) && inside.width >= VALUE_WIDTH ? VALUE_WIDTH : 0);
    area_take_right(&heading, inside.width);
    if (baselines.width)
        area_offer_right(&heading, STYLE_FAINT, "baseline");
    area_take_left(&inside, baselines.width > 0);
    for (int y = 0; y < (int)scores->count; y++) {
        const Series *series = scores->series[y];
        Area name = area_row(names, y), value = area_row(values, y), unit = area_row(units, y);
        area_write(&name, STYLE_PLAIN, " %s", short_name(scores, series));
        area_offer_right(
            &value, STYLE_BOLD, "%s",
            number_logged(kept ? series->line.points[line_index_at(&series->line, step)].value
                               : series_latest(series))
                .text);
        Area baseline = area_row(baselines, y);
        area_offer_right(&baseline, STYLE_FAINT, "%s", baseline_of(scores, series).text);
        area_offer(&unit, STYLE_PLAIN, " %s", unit_of(scores, series));
        if (inside.width >= LEAST_SPARK)
            plot_sparkline(area_row(inside, y), run, series, style_of_series(1));
    }
}

void scores_draw_headline(Area inside, Watched *run, const Scores *scores)
{
    const RunStatus *status = &run->status;
    Area line = area_take_top(&inside, 1);
    area_write(&line, STYLE_BOLD, " %s %s", status->headline,
               number_logged(series_latest(scores->headline)).text);
    if (status->best_step)
        area_offer(&line, STYLE_GOOD, "  best %s", number_logged(status->best_headline).text);
    plot_sparkline(area_centred(inside, inside.width - 2, 1), run, scores->headline,
                   style_of_series(1));
}
