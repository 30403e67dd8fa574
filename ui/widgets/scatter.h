/* Scores against one setting, a point each. */
#ifndef STOKER_UI_WIDGETS_SCATTER_H
#define STOKER_UI_WIDGETS_SCATTER_H

#include "ui/base/canvas.h"

typedef struct ScatterPoint {
    const char *x; /* numbers lie on an axis; if any value is not one, they are set side by side */
    double y;      /* NaN leaves the point out */
    Style style;   /* a faint point is hidden by any other in its cell */
} ScatterPoint;

/* The worst few points are drawn on the edge, so that they do not flatten the rest. */
void scatter_draw(Area area, const ScatterPoint *points, size_t count, bool high_is_good);

#endif
