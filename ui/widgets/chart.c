#include "ui/widgets/chart.h"

#include <stdlib.h>

#include "engine/base/number.h"

enum { LABEL_WIDTH = 7, ROWS_PER_TICK = 2, CELLS_PER_TICK = 10, FEWEST_FOR_SPIKES = 8 };
#define SPIKE_SPREADS 2
#define FARTHEST 1e300

/* The vertical axis, in powers of ten if it is logarithmic. */
typedef struct Scale {
    double low, high, tick;
    bool logarithmic;
} Scale;

Area chart_plot(Area area)
{
    area_take_bottom(&area, area.height >= 4);
    area_take_left(&area, area.width >= 3 * LABEL_WIDTH ? LABEL_WIDTH : 0);
    return area;
}

int chart_columns(Area area)
{
    return chart_plot(area).width * area.canvas->glyphs->dots_across;
}

/* The least of 1, 2 and 5 times a power of ten that is at least `rough`. */
static double round_tick(double rough)
{
    double power = pow(10, floor(log10(rough))), digit = rough / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static double scaled(const Scale *scale, double value)
{
    return !scale->logarithmic ? CLAMP(value, -FARTHEST, FARTHEST)
           : value > 0         ? log10(value)
                               : -INFINITY;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool sets_scale(const Trace *trace, const Band *band)
{
    /* An abandoned stretch that blew up must not flatten the line that survived. */
    return trace->kind != TRACE_BACKGROUND && band_has_values(band) &&
           (band->measured || trace->kind == TRACE_LINE);
}

/* Returns the range outside which a trace's values are spikes. It holds the bulk of the values,
 * with a wide margin, and the trace's start, from which a loss falls steeply. */
static Band bulk_of(const Trace *trace, int columns, const Scale *scale)
{
    Band bulk = {-INFINITY, INFINITY, .measured = false};
    double *levels = malloc((size_t)columns * sizeof *levels);
    size_t count = 0;
    for (const Band *band = trace->bands; levels && band < trace->bands + columns; band++) {
        levels[count] = scaled(scale, count ? band->last : band->first);
        count += sets_scale(trace, band);
    }
    if (count >= FEWEST_FOR_SPIKES) {
        double start = levels[0];
        qsort(levels, count, sizeof *levels, ascending);
        double low = fmin(levels[count / 4], start), high = fmax(levels[count * 3 / 4], start);
        double margin = fmax(SPIKE_SPREADS * (high - low), fabs(high) * 1e-3);
        if (high > low)
            bulk = (Band){low - margin, high + margin, .measured = false};
    }
    free(levels);
    return bulk;
}

/* Returns the range of the values, without spikes. */
static Band range_of(const Chart *chart, int columns, const Scale *scale)
{
    Band all = band_empty();
    for (const Trace *trace = chart->traces; trace < chart->traces + chart->trace_count; trace++) {
        Band bulk = bulk_of(trace, columns, scale), own = band_empty();
        bool is_after_spike = false;
        for (const Band *band = trace->bands; band < trace->bands + columns; band++) {
            double low = scaled(scale, band->low), high = scaled(scale, band->high);
            if (!sets_scale(trace, band))
                continue;
            /* A smoothed spike fades slowly. It lasts until the trace is below its earlier top. */
            is_after_spike = low < bulk.low || high > bulk.high ||
                             (is_after_spike && high > own.high && band->last < band->first);
            if (is_after_spike)
                continue;
            band_add(&own, low);
            band_add(&own, high);
        }
        band_add(&all, own.low);
        band_add(&all, own.high);
    }
    return all;
}

/* The ends are round, so that the picture holds still while points arrive. Ticks are a whole number
 * of rows apart, so that they are evenly spaced. Of the ticks that allow this, the scale takes the
 * one that wastes the least room. */
static Scale choose_scale(const Chart *chart, Area plot, bool logarithmic)
{
    const Glyphs *glyphs = plot.canvas->glyphs;
    Scale scale = {.logarithmic = logarithmic};
    Band all = range_of(chart, plot.width * glyphs->dots_across, &scale);
    if (!band_has_values(&all))
        return logarithmic ? choose_scale(chart, plot, false) : scale;
    double size = fmax(fabs(all.low), fabs(all.high));
    double margin = all.high - all.low > fmax(size * 1e-6, 1e-290) ? 0
                    : size > 1e-280                                ? size / 10
                                                                   : 1;
    double low = all.low - margin, high = all.high + margin;
    double rows = MAX(1, plot.height * glyphs->dots_down - 1) / (double)glyphs->dots_down;
    double tick = round_tick((high - low) / MAX(2, plot.height / ROWS_PER_TICK));
    for (int tries = 0; tries < 2; tries++) {
        /* One label would give no scale, so a short range is widened to whole ticks. */
        bool has_two_ticks = floor(high / tick + 1e-6) > ceil(low / tick - 1e-6);
        double grain = has_two_ticks ? tick / 4 : tick, bottom = floor(low / grain + 1e-6) * grain;
        double needed = (ceil(high / grain - 1e-6) * grain - bottom) / tick;
        double ticks = rows / needed < 1 ? needed : rows / floor(rows / needed + 1e-6);
        if (!tries || (needed >= 2 && ticks * tick < 0.85 * (scale.high - scale.low)))
            scale = (Scale){bottom, bottom + ticks * tick, tick, logarithmic};
        tick = round_tick(1.5 * tick);
    }
    return scale;
}

/* Returns the height of a level, counted from 0 at the top. */
static int height_of(const Scale *scale, double level, int heights)
{
    double share = (scale->high - level) / (scale->high - scale->low);
    return (int)lround(CLAMP(share, 0, 1) * (heights - 1) + 1e-6);
}

/* "10k", not "10.0k". */
static Label count_label(double value)
{
    Label label = number_count(value);
    char *zero = strstr(label.text, ".0");
    if (zero)
        memmove(zero, zero + 2, strlen(zero + 2) + 1);
    return label;
}

static Label tick_label(const Scale *scale, double level)
{
    double value = scale->logarithmic ? pow(10, level) : level;
    double gap = scale->logarithmic ? value * scale->tick : scale->tick;
    if (fabs(value) >= 1e4 && fabs(value) < 1e15 && gap * 100 > fabs(value))
        return count_label(value);
    int digits = (int)CLAMP(floor(log10(fabs(value) + gap)) - floor(log10(gap)) + 1, 2, 6);
    if (scale->logarithmic && scale->tick >= 0.5)
        digits = 1;
    if (fabs(value) >= 10 && fabs(value) < 1e6)
        digits = MAX(digits, (int)log10(fabs(value)) + 1);
    Label label = text_label("%.*g", digits, value);
    if (strlen(label.text) >= LABEL_WIDTH && (fabs(value) < 1e-3 || fabs(value) >= 1e6)) {
        int exponent = (int)floor(log10(fabs(value)) + 1e-9);
        label = text_label("%.2ge%d", value / pow(10, exponent), exponent);
    }
    return label;
}

static void draw_y_axis(Area area, Area plot, const Scale *scale)
{
    int down = plot.canvas->glyphs->dots_down;
    Area labels = area_take_left(&area, plot.x - area.x);
    for (int64_t i = (int64_t)ceil(scale->low / scale->tick - 1e-6);
         (double)i <= scale->high / scale->tick + 1e-6; i++) {
        double level = (double)i * scale->tick;
        Area line = area_row(labels, height_of(scale, level, plot.height * down) / down);
        Label label = tick_label(scale, level);
        area_fill(line, ' ', STYLE_PLAIN);
        if (!area_offer_right(&line, STYLE_FAINT, "%s ", label.text))
            area_offer_right(&line, STYLE_FAINT, "%s", label.text);
    }
}

static double time_tick(double rough)
{
    static const double ticks[] = {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800};
    for (size_t i = 0; i < COUNT_OF(ticks); i++)
        if (ticks[i] >= rough)
            return ticks[i];
    return 3600 * round_tick(rough / 3600);
}

static void draw_x_axis(Area line, const Chart *chart)
{
    int free_from = 0;
    double span = chart->x_high - chart->x_low,
           rough = fmax(1, span / MAX(1, line.width / CELLS_PER_TICK));
    double tick = chart->timed ? time_tick(rough) : round_tick(rough);
    for (int i = 0; i <= line.width && (ceil(chart->x_low / tick) + i) * tick <= chart->x_high;
         i++) {
        double x = (ceil(chart->x_low / tick) + i) * tick + 0.0; /* never -0 */
        Label label = chart->timed                                   ? number_duration(x)
                      : chart->x_high >= 1e4 && tick * 100 > fabs(x) ? count_label(x)
                                                                     : text_label("%.0f", x);
        int width = (int)strlen(label.text);
        int start =
            CLAMP((int)((x - chart->x_low) / span * line.width) - width / 2, 0, line.width - width);
        Area place = line;
        area_take_left(&place, start);
        if (start >= free_from && area_offer(&place, STYLE_FAINT, "%s", label.text))
            free_from = start + width + 1;
    }
}

/* The span of a column's line: its own values, and half way to each neighbour. */
static void line_span(const Band *bands, int column, int columns, const Scale *scale, int heights,
                      int span[2])
{
    const Band *band = &bands[column];
    span[0] = height_of(scale, scaled(scale, band->high), heights);
    span[1] = height_of(scale, scaled(scale, band->low), heights);
    for (int side = -1; side <= 1; side += 2) {
        if (column + side < 0 || column + side >= columns || !band_has_values(band + side))
            continue;
        int own = height_of(scale, scaled(scale, side < 0 ? band->first : band->last), heights);
        int other =
            height_of(scale, scaled(scale, side < 0 ? band[-1].last : band[1].first), heights);
        span[0] = MIN(span[0], own + (other - own) / 2);
        span[1] = MAX(span[1], own + (other - own) / 2);
    }
}

static void draw_line(Area plot, const Trace *trace, const Scale *scale, uint8_t *dots)
{
    const Glyphs *glyphs = plot.canvas->glyphs;
    int across = glyphs->dots_across, down = glyphs->dots_down;
    for (int x = 0; x < plot.width; x++) {
        memset(dots, 0, (size_t)plot.height);
        for (int column = x * across; column < (x + 1) * across; column++) {
            int span[2] = {0, -1};
            if (band_has_values(&trace->bands[column]))
                line_span(trace->bands, column, plot.width * across, scale, plot.height * down,
                          span);
            for (int y = span[0]; y <= span[1]; y++)
                dots[y / down] |= (uint8_t)(1U << (y % down * across + column % across));
        }
        for (int y = 0; y < plot.height; y++)
            if (dots[y])
                area_put(plot, x, y, glyphs->dots(dots[y]), trace->style);
    }
}

static void draw_points(Area plot, const Trace *trace, const Scale *scale)
{
    const Glyphs *glyphs = plot.canvas->glyphs;
    for (int column = 0; column < plot.width * glyphs->dots_across; column++) {
        const Band *band = &trace->bands[column];
        for (int end = 0; band->measured && band_has_values(band) && end < 2; end++) {
            int y = height_of(scale, scaled(scale, end ? band->low : band->high),
                              plot.height * glyphs->dots_down);
            area_put(plot, column / glyphs->dots_across, y / glyphs->dots_down, glyphs->point,
                     trace->style);
        }
    }
}

static void mark_what_is_left_out(Area plot, const Trace *trace, const Scale *scale)
{
    int across = plot.canvas->glyphs->dots_across;
    double slack = 1e-3 * scale->tick;
    for (int column = 0; scale->tick > 0 && column < plot.width * across; column++) {
        const Band *band = &trace->bands[column];
        if (sets_scale(trace, band) && scaled(scale, band->high) > scale->high + slack)
            area_put(plot, column / across, 0, '^', STYLE_WARNING);
        if (sets_scale(trace, band) && scaled(scale, band->low) < scale->low - slack)
            area_put(plot, column / across, plot.height - 1, 'v', STYLE_WARNING);
    }
    for (int column = 0; trace->kind != TRACE_BACKGROUND && column < plot.width * across; column++)
        if (trace->bands[column].nonfinite)
            area_put(plot, column / across, 0, '!', STYLE_BAD);
}

void chart_draw(Area area, const Chart *chart)
{
    Area plot = chart_plot(area);
    const Glyphs *glyphs = area.canvas->glyphs;
    int columns = chart_columns(area);
    uint8_t *dots = columns && plot.height ? malloc((size_t)plot.height) : NULL;
    if (!dots)
        return;
    Scale scale = choose_scale(chart, plot, chart->logarithmic);
    for (int y = 0; chart->cursor >= 0 && y < plot.height; y++)
        area_put(plot, chart->cursor / glyphs->dots_across, y, glyphs->box[1], STYLE_PLAIN);
    if (scale.tick > 0)
        draw_y_axis(area, plot, &scale);
    else
        area_remark(plot, "no finite values");
    for (const Trace *trace = chart->traces; trace < chart->traces + chart->trace_count; trace++) {
        if (scale.tick > 0 && trace->kind == TRACE_POINTS)
            draw_points(plot, trace, &scale);
        else if (scale.tick > 0)
            draw_line(plot, trace, &scale, dots);
        mark_what_is_left_out(plot, trace, &scale);
    }
    Area axis = area_row(area, plot.height);
    area_take_left(&axis, plot.x - area.x);
    draw_x_axis(axis, chart);
    free(dots);
}

void chart_draw_marks(Area row, Area area, const Mark *marks, size_t count)
{
    area_take_left(&row, chart_plot(area).x - row.x);
    for (const Mark *mark = marks; mark < marks + count; mark++)
        area_put(row, mark->column / row.canvas->glyphs->dots_across, 0, mark->sign, mark->style);
}
