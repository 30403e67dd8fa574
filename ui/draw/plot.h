/* Draws series of watched runs in a boxed chart, following the chart options. */
#ifndef STOKER_UI_DRAW_PLOT_H
#define STOKER_UI_DRAW_PLOT_H

#include "ui/app.h"

enum { MOST_PLOTTED = 24 };

typedef struct Plotted {
    Watched *run;
    const Series *series;
    Style style;
    const char *label; /* may be "", or NULL to leave it out of the legend */
    bool points;       /* draw only the points, with no line through them */
} Plotted;

/* The focused chart is the one that the cursor keys and the mouse act on. */
void plot_draw(App *app, Area area, const char *title, bool focused, const Plotted *plotted,
               size_t count);
/* A series' whole run as a sparkline. */
void plot_sparkline(Area line, Watched *run, const Series *series, Style style);
/* Returns whether the request was about charts. */
bool plot_handle(App *app, Request request, int number);

/* Whether Enter would open the rows of the highest loss under the cursor. */
bool plot_offers_rows(const App *app);

/* Returns the last value, or NaN if the series is NULL or empty. */
double series_latest(const Series *series);

#endif
