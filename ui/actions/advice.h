/* What is wrong with the current run, and the keys that put it right. */
#ifndef STOKER_UI_ACTIONS_ADVICE_H
#define STOKER_UI_ACTIONS_ADVICE_H

#include "ui/app.h"

/* Returns whether the request was about findings, their fixes, or suspect rows. */
bool advice_handle(App *app, Request request);
/* The first finding's fix, if that starts with a rollback; or NULL. */
const Remedy *advice_rollback(Watched *run);
/* Draws the first finding as one line, and removes that line from the top of the area. */
void advice_draw(App *app, Area *area);

#endif
