/* Turns a line of any length into a chart's columns. The line is first smoothed by a debiased
 * moving average. It is then reduced to each column's extremes, so that no spike is lost. A curve
 * keeps a summary of every block of points, so a frame costs little even with millions of them. */
#ifndef STOKER_UI_DRAW_CURVE_H
#define STOKER_UI_DRAW_CURVE_H

#include "engine/run/read/history.h"
#include "ui/widgets/band.h"

typedef enum Axis { AXIS_STEP, AXIS_TIME, AXES } Axis;

typedef struct Extent {
    double low, high; /* low > high when empty */
} Extent;

/* What a chart shows of the horizontal axis. */
typedef struct Window {
    Axis axis;
    double origin; /* the time at which the time axis starts */
    Extent x;
    int columns;
    bool logarithmic; /* decides how far-apart points are joined */
} Window;

typedef struct Smoother {
    double sum, weight;
} Smoother;

/* Start from {0}. */
typedef struct Curve {
    struct CurveBlock *blocks;
    size_t capacity, points, revision;
    double smoothing;
    Smoother smoother;
} Curve;

typedef struct Reading {
    Point point;
    double smoothed;
} Reading;

/* Takes in the line's new points. It starts again if the line's revision or the smoothing has
 * changed. */
void curve_follow(Curve *curve, const Line *line, size_t revision, double smoothing);
void curve_free(Curve *curve);

Extent curve_extent(const Curve *curve, Axis axis, double origin);
Band curve_smoothed_range(const Curve *curve);
/* Fills a band per column for the raw values and one for the smoothed. */
void curve_reduce(const Curve *curve, const Line *line, const Window *window, Band *raw,
                  Band *smoothed);
/* Returns the point nearest to `x`, or the latest if several are as near. The curve must not be
 * empty. */
Reading curve_read(const Curve *curve, const Line *line, const Window *window, double x);

/* Returns the column of `x`. Outside the window, that is -1 or `columns`. */
int window_column(const Window *window, double x);
double window_x(const Window *window, const Point *point);

#endif
