/* A line chart with its axes. */
#ifndef STOKER_UI_WIDGETS_CHART_H
#define STOKER_UI_WIDGETS_CHART_H

#include "ui/base/canvas.h"
#include "ui/widgets/band.h"

typedef enum TraceKind {
    TRACE_BACKGROUND, /* a line whose gaps are not marked */
    TRACE_LINE,
    TRACE_POINTS,
} TraceKind;

/* A later trace takes the cells that it shares with an earlier one. */
typedef struct Trace {
    const Band *bands; /* one per column */
    TraceKind kind;
    Style style;
} Trace;

/* A sign under a column. */
typedef struct Mark {
    int column;
    char32_t sign;
    Style style;
} Mark;

typedef struct Chart {
    const Trace *traces;
    size_t trace_count;
    double x_low, x_high;
    bool timed; /* x is seconds */
    bool logarithmic;
    int cursor; /* a column, or -1 */
} Chart;

/* Returns the part of `area` where the traces go. Its width is their number of columns. */
Area chart_plot(Area area);
int chart_columns(Area area);
void chart_draw(Area area, const Chart *chart);
/* Draws the marks on a row beneath the chart's area, such as its box's lower edge. */
void chart_draw_marks(Area row, Area area, const Mark *marks, size_t count);

#endif
