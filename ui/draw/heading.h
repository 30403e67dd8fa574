/* The top of the screen: which run, in what state, how far and how fast. */
#ifndef STOKER_UI_DRAW_HEADING_H
#define STOKER_UI_DRAW_HEADING_H

#include "ui/app.h"

Style state_style(RunState state);
/* Draws the heading, and removes its rows from the top of the area. */
void heading_draw(App *app, Area *area);

#endif
