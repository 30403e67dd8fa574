/* One frame: the heading, the current view, the footer, and any dialog over them. */
#ifndef STOKER_UI_DRAW_FRAME_H
#define STOKER_UI_DRAW_FRAME_H

#include "ui/app.h"

void app_draw(App *app, Area screen);

#endif
