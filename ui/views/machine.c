/* The machine beside a run, and where each rank's time goes. */
#include "engine/base/number.h"
#include "engine/run/events.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"
#include "ui/widgets/time_bar.h"

enum { ROWS_FOR_LOG = 5, MOST_GPUS = 16, MOST_RANKS = 256, RECENT_POINTS = 30, GAUGE_WIDTH = 38 };

static const struct {
    const char *name, *tag, *unit;
} gauges[] = {
    {"throughput", "speed/examples_per_second", "ex/s"},
    {"cpu", "system/cpu_percent", "%"},
    {"memory", "system/memory_mb", "MB"},
    {"disk read", "system/disk_read_mb_per_second", "MB/s"},
    {"disk write", "system/disk_write_mb_per_second", "MB/s"},
    {"gpu", "system/gpu_percent", "%"},
    {"gpu memory", "system/gpu_memory_mb", "MB"},
    {"gpu heat", "system/gpu_celsius", "C"},
    {"gpu power", "system/gpu_watts", "W"},
};

static const Series *of_gpu(const Watched *run, size_t gpu, const char *gauge)
{
    return history_find(&run->history, text_label(TAG_ONE_OF_GPUS, gpu, gauge).text);
}

static void draw_gpu(Area line, const Watched *run, size_t gpu)
{
    static const char *const parts[][2] = {
        {"percent", "%"}, {"memory_mb", " MB"}, {"watts", " W"}, {"celsius", " C"}};
    area_write(&line, STYLE_PLAIN, " gpu %-3zu", gpu);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (of_gpu(run, gpu, parts[i][0]))
            area_offer(&line, STYLE_PLAIN, " %*s%s", i == 1 ? 5 : 3,
                       number_count(round(series_latest(of_gpu(run, gpu, parts[i][0])))).text,
                       parts[i][1]);
}

/* More than three gauges stand in columns. */
static void draw_gauges(Area *area, Watched *run, int most_rows)
{
    size_t shown[COUNT_OF(gauges)], count = 0, gpus = 0;
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        if (history_find(&run->history, gauges[i].tag))
            shown[count++] = i;
    while (gpus < MOST_GPUS && of_gpu(run, gpus, "percent"))
        gpus++;
    int all = (int)(count + gpus),
        columns = all > 3 ? CLAMP((area->width - 2) / GAUGE_WIDTH, 1, 4) : 1;
    int rows = MIN(CEIL_DIV(all, columns), most_rows);
    if (rows <= 0)
        return;
    const RunStatus *status = &run->status;
    Area inside = area_box(
        area_take_top(area, 2 + rows),
        text_label("%s%s%s", status->device, *status->device ? " on " : "", status->host).text,
        false, NULL);
    for (int i = 0; i < MIN(all, rows * columns); i++) {
        Area line = area_row(inside, i / columns);
        area_take_left(&line, i % columns * (inside.width / columns));
        line = area_take_left(&line, inside.width / columns);
        if ((size_t)i >= count) {
            draw_gpu(line, run, (size_t)i - count);
            continue;
        }
        const Series *series = history_find(&run->history, gauges[shown[i]].tag);
        area_write(&line, STYLE_PLAIN, " %-10s %6s %-5s", gauges[shown[i]].name,
                   number_count(round(series_latest(series))).text, gauges[shown[i]].unit);
        plot_sparkline(line, run, series, style_of_series((size_t)i));
    }
}

/* A curve that has begun late had a share of 0 before. */
static PhaseTimes times_of_rank(const Watched *run, size_t rank)
{
    PhaseTimes times = {0};
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++) {
        const Series *series = history_find(
            &run->history, text_label(TAG_RANK_TIME, rank, time_phase_name(phase)).text);
        for (size_t i = 0; series && i < MIN(series->line.count, RECENT_POINTS); i++)
            times.of[phase] +=
                fmin(100, fmax(0, series->line.points[series->line.count - 1 - i].value));
    }
    return times;
}

static void draw_shares(Area line, const PhaseTimes *shares)
{
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++)
        if (shares->of[phase] >= 0.005)
            area_offer(&line, time_phase_style(phase), " %s %.0f%% ", time_phase_name(phase),
                       100 * shares->of[phase]);
}

static void draw_times(Area *area, const Watched *run, int most_rows)
{
    const RunStatus *status = &run->status;
    int ranks = (int)CLAMP(status->ranks, 1, MOST_RANKS), rows = MIN(ranks, most_rows);
    if (rows <= 0 || (ranks == 1 && phase_times_total(&status->time) == 0))
        return;
    Area inside = area_box(area_take_top(area, 2 + rows),
                           ranks > 1 ? status_devices(status).text : "time", false, NULL);
    if (ranks == 1)
        draw_shares(inside, &status->time);
    for (int rank = 0; ranks > 1 && rank < rows; rank++) {
        Area line = area_row(inside, rank);
        const PhaseTimes times = times_of_rank(run, (size_t)rank);
        const Series *speed =
            history_find(&run->history, text_label(TAG_RANK_SPEED, (size_t)rank).text);
        area_write(&line, STYLE_PLAIN, " rank %-3d", rank);
        if (speed)
            area_write(&line, STYLE_PLAIN, "%6s ex/s  ",
                       number_count(round(series_latest(speed))).text);
        time_bar_draw(line, &times);
    }
}

void machine_draw(Area *area, Watched *run)
{
    draw_gauges(area, run, (area->height - ROWS_FOR_LOG) / 2 - 1);
    draw_times(area, run, area->height - ROWS_FOR_LOG - 2);
}
