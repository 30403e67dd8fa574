/* From a line of any length to a chart's columns: smoothed first, by a debiased moving average, and
 * then reduced to each column's extremes, so that no spike is lost. A curve keeps a summary of
 * every block of points, so a frame costs little even for millions of them. */
#ifndef STOKER_UI_CURVE_H
#define STOKER_UI_CURVE_H

#include "engine/run/read/history.h"
#include "ui/widgets/band.h"

typedef enum Axis { AXIS_STEP, AXIS_TIME, AXES } Axis;

typedef struct Extent {
    double low, high; /* low > high when empty */
} Extent;

/* What a chart shows of the horizontal axis. */
typedef struct Window {
    Axis axis;
    double origin; /* of time */
    Extent x;
    int columns;
    bool logarithmic; /* how far-apart points are joined */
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

/* Takes in the line's new points; all of them if its revision or the smoothing has changed. */
void curve_follow(Curve *curve, const Line *line, size_t revision, double smoothing);
void curve_free(Curve *curve);

Extent curve_extent(const Curve *curve, Axis axis, double origin);
Band curve_smoothed_range(const Curve *curve);
/* Fills a band per column for the raw values and one for the smoothed. */
void curve_reduce(const Curve *curve, const Line *line, const Window *window, Band *raw,
                  Band *smoothed);
/* The point nearest to `x`, the latest of equals. The curve must have one. */
Reading curve_read(const Curve *curve, const Line *line, const Window *window, double x);

/* The column of `x`: -1 or `columns` outside the window. */
int window_column(const Window *window, double x);
double window_x(const Window *window, const Point *point);

#endif
