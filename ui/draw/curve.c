#include "ui/draw/curve.h"

#include <stdlib.h>

enum { BLOCK_POINTS = 256, RAW = 0, SMOOTHED, FORMS };

typedef struct CurveBlock {
    Smoother before;
    Extent x[AXES];
    Band bands[FORMS];
} CurveBlock;

/* A value that is not finite passes through, and leaves the average as it was. */
static double smooth(Smoother *smoother, double smoothing, double value)
{
    if (!isfinite(value) || smoothing == 0)
        return value;
    smoother->sum = smoother->sum * smoothing + (1 - smoothing) * value;
    smoother->weight = smoother->weight * smoothing + (1 - smoothing);
    return smoother->sum / smoother->weight;
}

static void widen(Extent *extent, double value)
{
    extent->low = MIN(extent->low, value);
    extent->high = MAX(extent->high, value);
}

void curve_follow(Curve *curve, const Line *line, size_t revision, double smoothing)
{
    if (revision != curve->revision || smoothing != curve->smoothing || line->count < curve->points)
        *curve =
            (Curve){curve->blocks, curve->capacity, .revision = revision, .smoothing = smoothing};
    if (!RESERVE(curve->blocks, curve->capacity, CEIL_DIV(line->count, BLOCK_POINTS)))
        return;
    for (; curve->points < line->count; curve->points++) {
        const Point *point = &line->points[curve->points];
        CurveBlock *block = &curve->blocks[curve->points / BLOCK_POINTS];
        if (curve->points % BLOCK_POINTS == 0)
            *block = (CurveBlock){curve->smoother,
                                  {{INFINITY, -INFINITY}, {INFINITY, -INFINITY}},
                                  {band_empty(), band_empty()}};
        widen(&block->x[AXIS_STEP], (double)point->step);
        widen(&block->x[AXIS_TIME], point->time);
        band_add(&block->bands[RAW], point->value);
        band_add(&block->bands[SMOOTHED], smooth(&curve->smoother, smoothing, point->value));
    }
}

void curve_free(Curve *curve)
{
    free(curve->blocks);
    *curve = (Curve){0};
}

static Extent block_extent(const CurveBlock *block, Axis axis, double origin)
{
    double shift = axis == AXIS_TIME ? origin : 0;
    return (Extent){block->x[axis].low - shift, block->x[axis].high - shift};
}

Extent curve_extent(const Curve *curve, Axis axis, double origin)
{
    Extent whole = {INFINITY, -INFINITY};
    for (size_t i = 0; i < CEIL_DIV(curve->points, BLOCK_POINTS); i++) {
        Extent part = block_extent(&curve->blocks[i], axis, origin);
        widen(&whole, part.low);
        widen(&whole, part.high);
    }
    return whole;
}

Band curve_smoothed_range(const Curve *curve)
{
    Band all = band_empty();
    for (size_t i = 0; i < CEIL_DIV(curve->points, BLOCK_POINTS); i++) {
        const Band *band = &curve->blocks[i].bands[SMOOTHED];
        band_add(&all, band->first);
        band_add(&all, band->low);
        band_add(&all, band->high);
    }
    return all;
}

double window_x(const Window *window, const Point *point)
{
    return window->axis == AXIS_TIME ? point->time - window->origin : (double)point->step;
}

static double place_of(const Window *window, double x)
{
    return (x - window->x.low) / (window->x.high - window->x.low) * (window->columns - 1);
}

int window_column(const Window *window, double x)
{
    double place = place_of(window, x) + 0.5;
    return !(place >= 0) ? -1 : place >= window->columns ? window->columns : (int)place;
}

/* Traces one form of a line, raw or smoothed, across the window. */
typedef struct Pen {
    const Window *window;
    Band *bands;
    double x, value; /* of the previous point */
    int column;
} Pen;

static void pen_to(Pen *pen, double x, int column, double value)
{
    const Window *window = pen->window;
    if (column > pen->column + 1 && isfinite(value + pen->value)) {
        double from = place_of(window, pen->x), span = place_of(window, x) - from;
        bool geometric = window->logarithmic && value > 0 && pen->value > 0;
        for (int between = pen->column + 1; between < column; between++) {
            double share = (between - from) / span;
            band_add(&pen->bands[between], geometric ? pen->value * pow(value / pen->value, share)
                                                     : pen->value + share * (value - pen->value));
        }
    }
    if (column >= 0 && column < window->columns) {
        band_add(&pen->bands[column], value);
        pen->bands[column].measured = true;
    }
    *pen = (Pen){window, pen->bands, x, value, column};
}

void curve_reduce(const Curve *curve, const Line *line, const Window *window, Band *raw,
                  Band *smoothed)
{
    Pen pens[FORMS] = {{window, raw, 0, NAN, 0}, {window, smoothed, 0, NAN, 0}};
    for (int i = 0; i < window->columns; i++)
        raw[i] = smoothed[i] = band_empty();
    for (size_t start = 0; start < curve->points; start += BLOCK_POINTS) {
        const CurveBlock *block = &curve->blocks[start / BLOCK_POINTS];
        Extent extent = block_extent(block, window->axis, window->origin);
        int column = window_column(window, extent.low);
        if (column == window_column(window, extent.high) && !block->bands[RAW].nonfinite) {
            for (int form = 0; form < FORMS; form++) {
                const Band *band = &block->bands[form];
                const double values[] = {band->first, band->low, band->high, band->last};
                for (size_t i = 0; i < COUNT_OF(values); i++)
                    pen_to(&pens[form], i ? extent.high : extent.low, column, values[i]);
            }
            continue;
        }
        Smoother smoother = block->before;
        for (const Point *point = line->points + start;
             point < line->points + MIN(start + BLOCK_POINTS, curve->points); point++) {
            double x = window_x(window, point);
            column = window_column(window, x);
            pen_to(&pens[RAW], x, column, point->value);
            pen_to(&pens[SMOOTHED], x, column, smooth(&smoother, curve->smoothing, point->value));
        }
    }
}

Reading curve_read(const Curve *curve, const Line *line, const Window *window, double x)
{
    size_t nearest = 0;
    double least = INFINITY;
    for (size_t i = 0; i < CEIL_DIV(curve->points, BLOCK_POINTS); i++) {
        Extent extent = block_extent(&curve->blocks[i], window->axis, window->origin);
        double distance = fmax(0, fmax(extent.low - x, x - extent.high));
        nearest = distance <= least ? i : nearest;
        least = fmin(least, distance);
    }
    Reading reading = {0};
    Smoother smoother = curve->blocks[nearest].before;
    least = INFINITY;
    for (size_t i = nearest * BLOCK_POINTS; i < MIN((nearest + 1) * BLOCK_POINTS, curve->points);
         i++) {
        Reading candidate = {line->points[i],
                             smooth(&smoother, curve->smoothing, line->points[i].value)};
        double distance = fabs(window_x(window, &candidate.point) - x);
        reading = distance <= least ? candidate : reading;
        least = fmin(least, distance);
    }
    return reading;
}
