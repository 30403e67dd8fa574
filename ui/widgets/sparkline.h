/* One-row pictures: a sparkline and a progress bar. */
#ifndef STOKER_UI_WIDGETS_SPARKLINE_H
#define STOKER_UI_WIDGETS_SPARKLINE_H

#include "ui/base/canvas.h"

/* If there are more values than cells, each cell shows its largest. NaN leaves a gap, and infinity
 * shows as "!". */
void sparkline_draw(Area line, const double *values, size_t count, Style style);

/* `share` is from 0 to 1. */
void progress_bar_draw(Area line, double share, Style style);

#endif
