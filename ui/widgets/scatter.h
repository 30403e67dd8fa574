/* Scores against one setting, a point each. */
#ifndef STOKER_UI_WIDGETS_SCATTER_H
#define STOKER_UI_WIDGETS_SCATTER_H

#include "ui/base/canvas.h"

typedef struct ScatterPoint {
    const char *x; /* if all are numbers they lie on an axis, and otherwise side by side */
    double y;      /* NaN leaves the point out */
    Style style;   /* a faint one gives way to any other */
} ScatterPoint;

/* The worst few lie on the edge, so that they do not flatten the rest. */
void scatter_draw(Area area, const ScatterPoint *points, size_t count, bool high_is_good);

#endif
