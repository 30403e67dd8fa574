/* Where the time goes, as one line. */
#ifndef STOKER_UI_WIDGETS_TIME_BAR_H
#define STOKER_UI_WIDGETS_TIME_BAR_H

#include "engine/run/time_shares.h"
#include "ui/base/canvas.h"

/* Each phase gets its share of the line, and is named there if it has room. */
void time_bar_draw(Area line, const PhaseTimes *shares);
Style time_phase_style(TimePhase phase);

#endif
