#include "ui/draw/plot.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/run/events.h"
#include "engine/run/marks.h"
#include "ui/actions/spawn.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/sparkline.h"

enum { POINTS_PER_SPAN = 60, CELLS_PER_POINT = 4, MOST_MARKS = 256, MOST_SPARK = 300 };
enum { BANDS_ABANDONED, BANDS_RAW, BANDS_SMOOTHED, BANDS_EACH };
#define NARROWEST_WINDOW 4.0
#define STEEP_RATIO 25

static const double smoothings[] = {0, 0.6, 0.9, 0.97, 0.99, 0.997, 0.999};

double series_latest(const Series *series)
{
    return series && series->line.count ? series->line.points[series->line.count - 1].value : NAN;
}

/* Unless the user has chosen, the average reaches over about a hundredth of the curve. */
static int smoothing_level(const ChartOptions *options, const Plotted *plotted)
{
    const char *tag = plotted->series->tag;
    if (plotted->points || strstr(tag, "/lr") || strstr(tag, "learning_rate"))
        return 0;
    int level = 0;
    while (level + 1 < (int)COUNT_OF(smoothings) &&
           (double)plotted->series->line.count * (1 - smoothings[level + 1]) >= POINTS_PER_SPAN)
        level++;
    return options->smoothing >= 0 ? options->smoothing : level;
}

static double smoothing_for(const ChartOptions *options, const Plotted *plotted)
{
    return smoothings[smoothing_level(options, plotted)];
}

/* Rounds up to 1, 1.5, 2, 3, 4, 6 or 8 times a power of ten. */
static double round_end(double x)
{
    static const double ends[] = {1, 1.5, 2, 3, 4, 6, 8, 10};
    double power = pow(10, floor(log10(fmax(x, 1))));
    size_t i = 0;
    while (i + 1 < COUNT_OF(ends) && ends[i] * power < x)
        i++;
    return ends[i] * power;
}

static Extent extent_of(const ChartOptions *options, const Plotted *plotted,
                        const CurvePair *curves)
{
    const Watched *run = plotted->run;
    Extent own = curve_extent(&curves->surviving, options->axis, run->history.first_time);
    Extent lost = curve_extent(&curves->abandoned, options->axis, run->history.first_time);
    Extent extent = {fmin(own.low, lost.low), fmax(own.high, lost.high)};
    if (run->ours) {
        extent.low = fmin(extent.low, 0);
        extent.high =
            fmax(extent.high, options->axis == AXIS_STEP ? (double)run->history.last_step : 0);
    }
    /* The axis grows in jumps, so that between them only the line's tip is sent again. */
    if (watched_is_live(run) && !options->zoom) {
        double planned =
            options->axis == AXIS_STEP ? fmax(extent.high, (double)run->status.steps) : INFINITY;
        extent.high = fmin(round_end(extent.high), planned);
    }
    return extent;
}

/* A loss that has fallen this far would be a flat line on a linear axis. */
static bool is_steep(const Plotted *plotted, const CurvePair *curves)
{
    Band all = curve_smoothed_range(&curves->surviving);
    return strcasestr(plotted->series->tag, "loss") && all.low > 0 &&
           all.first > STEEP_RATIO * all.low;
}

static Extent zoomed(const ChartOptions *options, Extent whole)
{
    if (!(whole.high > whole.low))
        return isfinite(whole.low) ? (Extent){whole.low - 1, whole.low + 1} : (Extent){0, 1};
    double width = whole.high - whole.low;
    if (!options->zoom)
        return whole;
    double span = fmin(width, fmax(round_end(ldexp(width, -options->zoom)), NARROWEST_WINDOW));
    double high = isnan(options->centre)
                      ? ceil(whole.high / (span / 4)) * (span / 4)
                      : CLAMP(options->centre + span / 2, whole.low + span, whole.high);
    return (Extent){high - span, high};
}

static size_t find_marks(Mark *marks, const Watched *run, Window window, const Glyphs *glyphs)
{
    size_t count = 0;
    window.origin = run->history.first_time;
    for (size_t i = run->history.note_count; i-- > 0 && count < MOST_MARKS;) {
        const Note *note = &run->history.notes[i];
        Mark mark = {window_column(&window, window_x(&window, &(Point){note->step, note->time, 0})),
                     0, STYLE_WARNING};
        if (text_equal(note->tag, TAG_RATE))
            mark.sign = glyphs->mark;
        else if (text_equal(note->tag, TAG_ROLLBACK))
            mark.sign = 'r';
        else if (text_equal(note->tag, TAG_WARNING) && note->step)
            mark = (Mark){mark.column, '!', STYLE_BAD};
        else if (text_equal(note->tag, TAG_CHECKPOINT) && note_has(note, MARK_KEPT))
            mark = (Mark){mark.column, 'c', STYLE_GOOD};
        if (mark.sign && !note->abandoned && mark.column >= 0 && mark.column < window.columns)
            marks[count++] = mark;
    }
    return count;
}

/* The legend shows the values under the cursor, if there is one. Otherwise it shows those of the
 * weights that the run has kept, or the latest. */
static void draw_legend(const ChartOptions *options, Area edge, Window window,
                        const Plotted *plotted, size_t count)
{
    bool reading = !isnan(options->cursor), placed = false;
    for (const Plotted *p = plotted; p < plotted + count; p++) {
        const CurvePair *curves = watched_curves(p->run, p->series, smoothing_for(options, p));
        if (!curves || !curves->surviving.points || !p->label)
            continue;
        window.origin = p->run->history.first_time;
        const Line *line = &p->series->line;
        int64_t kept = p->run->ours ? status_kept_step(&p->run->status) : 0;
        const Point *shown = &line->points[kept ? line_index_at(line, kept) : line->count - 1];
        Reading at = curve_read(&curves->surviving, line, &window,
                                reading ? options->cursor : window_x(&window, shown));
        if (!reading && !placed && kept && kept != p->run->status.step &&
            p->run == plotted[count - 1].run)
            placed = area_offer(&edge, STYLE_FAINT, " at %" PRId64 ":", kept);
        if (reading && !placed)
            placed = area_offer(
                &edge, STYLE_BOLD, " step %" PRId64 "%s%s ", at.point.step,
                window.axis == AXIS_TIME ? " at " : "",
                window.axis == AXIS_TIME ? number_duration(window_x(&window, &at.point)).text : "");
        double value = reading || (kept && text_starts_with(p->series->tag, "valid/"))
                           ? at.point.value
                           : at.smoothed;
        area_offer(&edge, p->style, " %s%s%s ", p->label, *p->label ? " " : "",
                   number_logged(value).text);
        if (reading && curves->surviving.smoothing > 0 && count <= 2)
            area_offer(&edge, STYLE_FAINT, "(smoothed %s) ", number_logged(at.smoothed).text);
    }
    if (window.logarithmic)
        area_offer_right(&edge, STYLE_FAINT, " log ");
    if (options->zoom)
        area_offer_right(&edge, STYLE_FAINT, " zoom x%.0f ", ldexp(1, options->zoom));
}

/* Fills the traces of one series. They are stored in layers, so this series has traces[layer *
 * count]. */
static void trace_series(const ChartOptions *options, const Plotted *p, Window window, int cells,
                         Band *bands, Trace *traces, size_t count)
{
    const CurvePair *curves = watched_curves(p->run, p->series, smoothing_for(options, p));
    Band *abandoned = bands, *raw = abandoned + window.columns, *smoothed = raw + window.columns;
    window.origin = p->run->history.first_time;
    curve_reduce(&curves->abandoned, &p->series->abandoned, &window, abandoned, smoothed);
    curve_reduce(&curves->surviving, &p->series->line, &window, raw, smoothed);
    int measured = 0;
    for (int i = 0; i < window.columns; i++)
        measured += raw[i].measured;
    bool sparse = measured * CELLS_PER_POINT <= cells && curves->surviving.smoothing == 0;
    TraceKind kind = p->points ? TRACE_POINTS : TRACE_LINE;
    traces[0] = (Trace){p->points ? raw : abandoned, p->points ? TRACE_POINTS : TRACE_BACKGROUND,
                        STYLE_FAINT};
    traces[count] = (Trace){raw, kind, STYLE_FAINT};
    traces[2 * count] = (Trace){smoothed, kind, p->style};
    traces[3 * count] = (Trace){smoothed, sparse ? TRACE_POINTS : kind, p->style};
}

void plot_draw(App *app, Area area, const char *title, bool focused, const Plotted *plotted,
               size_t count)
{
    enum { LAYERS = 4 };
    ChartOptions *options = &app->charts;
    Area edge, inside = area_box(area, title, focused && app->view != VIEW_OVERVIEW, &edge),
               plot = chart_plot(inside);
    Extent whole = {INFINITY, -INFINITY};
    size_t points = 0;
    bool steep = false;
    for (const Plotted *p = plotted; p < plotted + count; p++) {
        const CurvePair *curves = watched_curves(p->run, p->series, smoothing_for(options, p));
        if (!curves)
            return;
        Extent extent = extent_of(options, p, curves);
        whole = (Extent){fmin(whole.low, extent.low), fmax(whole.high, extent.high)};
        points += p->series->line.count;
        steep |= is_steep(p, curves);
    }
    if (options->axis == AXIS_TIME && count == 1 && plotted->run->history.texts_read.writer) {
        area_remark(inside, "this log has no times; t: steps");
        return;
    }
    Window window = {options->axis, 0, zoomed(options, whole), chart_columns(inside),
                     options->scale == SCALE_SUITED ? steep : options->scale == SCALE_LOG};
    Band *bands = count && points && window.columns
                      ? malloc(count * BANDS_EACH * (size_t)window.columns * sizeof *bands)
                      : NULL;
    if (!bands) {
        area_remark(inside, "no points yet");
        return;
    }
    Trace traces[LAYERS * MOST_PLOTTED];
    for (size_t i = 0; i < count; i++)
        trace_series(options, &plotted[i], window, plot.width,
                     bands + i * BANDS_EACH * (size_t)window.columns, traces + i, count);
    Mark marks[MOST_MARKS];
    int cursor = isnan(options->cursor) ? -1 : window_column(&window, options->cursor);
    chart_draw(inside, &(Chart){traces, LAYERS * count, window.x.low, window.x.high,
                                window.axis == AXIS_TIME, window.logarithmic,
                                cursor < window.columns ? cursor : -1});
    chart_draw_marks(area_row(area, area.height - 1), inside, marks,
                     find_marks(marks, app_run(app), window, area.canvas->glyphs));
    draw_legend(options, edge, window, plotted, count);
    free(bands);
    if (focused) {
        options->window = window;
        options->whole = whole;
        options->cells = plot.width;
        options->level = smoothing_level(options, plotted);
        app_hotspot(app, plot, DO_POINT, 0);
    }
}

void plot_sparkline(Area line, Watched *run, const Series *series, Style style)
{
    size_t index = series ? (size_t)(series - run->history.series) : 0;
    /* Only raw values are needed here, so the curve keeps whatever smoothing a chart has given
     * it. */
    const CurvePair *curves =
        series
            ? watched_curves(run, series,
                             index < run->curve_count ? run->curves[index].surviving.smoothing : 0)
            : NULL;
    if (!curves)
        return;
    Band raw[MOST_SPARK], smoothed[MOST_SPARK];
    double tops[MOST_SPARK];
    Window window = {AXIS_STEP, 0, curve_extent(&curves->surviving, AXIS_STEP, 0),
                     (int)MIN(series->line.count, (size_t)MIN(line.width, MOST_SPARK)), false};
    window.x.high = fmax(window.x.high, window.x.low + 1);
    curve_reduce(&curves->surviving, &series->line, &window, raw, smoothed);
    for (int i = 0; i < window.columns; i++)
        tops[i] = raw[i].nonfinite ? INFINITY : band_has_values(&raw[i]) ? raw[i].high : NAN;
    sparkline_draw(line, tops, (size_t)window.columns, style);
}

static void move_cursor(App *app, Request request, int cell)
{
    ChartOptions *options = &app->charts;
    const History *history = &app_run(app)->history;
    Extent shown = options->window.x;
    double stride = (shown.high - shown.low) / MAX(options->cells, 1);
    double latest = options->axis == AXIS_STEP ? (double)history->last_step
                                               : history->last_time - history->first_time;
    if (request == DO_POINT)
        options->cursor = shown.low + (cell + 0.5) * stride;
    else if (request == DO_HOME || request == DO_END)
        options->cursor = request == DO_HOME ? options->whole.low : options->whole.high;
    else if (isnan(options->cursor))
        options->cursor = CLAMP(latest, shown.low, shown.high);
    else
        options->cursor += (request == DO_LEFT ? -1 : 1) * fmax(stride, options->axis == AXIS_STEP);
    options->cursor = CLAMP(options->cursor, options->whole.low, options->whole.high);
    if (options->cursor < shown.low || options->cursor > shown.high)
        options->centre = options->cursor;
}

static void change_smoothing(App *app, int change)
{
    int *level = &app->charts.smoothing;
    *level =
        CLAMP((*level < 0 ? app->charts.level : *level) + change, 0, (int)COUNT_OF(smoothings) - 1);
    app_say(app, STYLE_PLAIN, "smoothing %g", smoothings[*level]);
}

bool plot_offers_rows(const App *app)
{
    const Watched *run = app_run(app);
    return run && run->ours && status_traits(&run->status)->has_rows &&
           !isnan(app->charts.cursor) && history_find(&run->history, "train/loss");
}

/* A cell covers many steps, and the cursor need only be beside the spike. */
static void open_rows(App *app)
{
    const ChartOptions *options = &app->charts;
    const Watched *run = app_run(app);
    const Line *line = &history_find(&run->history, "train/loss")->line;
    Window window = options->window;
    window.origin = run->history.first_time;
    double reach = fmax(0.5, (window.x.high - window.x.low) / MAX(options->cells, 1));
    const Point *worst = NULL;
    for (const Point *point = line->points; point < line->points + line->count; point++)
        if (fabs(window_x(&window, point) - options->cursor) <= reach &&
            (!worst || (isfinite(worst->value) && !(point->value <= worst->value))))
            worst = point;
    if (worst)
        spawn_rows(app, run->path, worst->step);
}

bool plot_handle(App *app, Request request, int number)
{
    ChartOptions *options = &app->charts;
    if (request == DO_LEFT || request == DO_RIGHT || request == DO_POINT || request == DO_HOME ||
        request == DO_END) {
        move_cursor(app, request, number);
    } else if (request == DO_OPEN && plot_offers_rows(app)) {
        open_rows(app);
    } else if (request == DO_ZOOM_IN || request == DO_ZOOM_OUT) {
        bool room = options->window.x.high - options->window.x.low > NARROWEST_WINDOW;
        options->zoom = MAX(0, options->zoom + (request == DO_ZOOM_OUT ? -1 : room));
        options->centre = options->cursor;
    } else if (request == DO_SMOOTH_MORE || request == DO_SMOOTH_LESS) {
        change_smoothing(app, request == DO_SMOOTH_MORE ? 1 : -1);
    } else if (request == DO_LOG_AXIS) {
        options->scale = options->window.logarithmic ? SCALE_LINEAR : SCALE_LOG;
    } else if (request == DO_TIME_AXIS ||
               (request == DO_BACK && (options->zoom || !isnan(options->cursor)))) {
        if (request == DO_TIME_AXIS)
            options->axis = options->axis == AXIS_STEP ? AXIS_TIME : AXIS_STEP;
        options->zoom = 0;
        options->centre = options->cursor = NAN;
    } else {
        return false;
    }
    return true;
}
