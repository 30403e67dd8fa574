/* Histograms on a signed logarithmic axis: negative sizes, all that is near 0 in the middle cell,
 * then positive sizes. */
#ifndef STOKER_UI_WIDGETS_HISTOGRAM_H
#define STOKER_UI_WIDGETS_HISTOGRAM_H

#include "engine/run/read/snapshot.h"
#include "ui/base/canvas.h"

/* Returns the least `top` that holds the histogram. The axis reaches 10^top in both directions. */
int histogram_top(const Snapshot *snapshot);

void histogram_draw(Area line, const Snapshot *snapshot, int top, Style style);
/* Draws the axis labels along a box's edge. */
void histogram_draw_axis(Area line, int top);
/* Time runs across and the axis upward, with labels at the left and steps below. */
void histogram_draw_history(Area area, const Snapshot *snapshots, size_t count, Style style);

#endif
