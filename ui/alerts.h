/* Calls a user who is looking at another window: the bell, the terminal's notification, and the
 * window's title. */
#ifndef STOKER_UI_ALERTS_H
#define STOKER_UI_ALERTS_H

#include "engine/diagnose/news.h"
#include "ui/app.h"
#include "ui/screen.h"

/* Start from {0}. */
typedef struct Alerts {
    Path run; /* the run that `watch` is about */
    NewsWatch watch;
    Label title;
} Alerts;

/* Call this with each frame. */
void alerts_update(Alerts *alerts, const App *app, Screen *screen);
void alerts_free(Alerts *alerts);

#endif
