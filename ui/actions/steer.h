/* The keys that steer a run. Each sends a command, which shows as pending until it is answered. */
#ifndef STOKER_UI_ACTIONS_STEER_H
#define STOKER_UI_ACTIONS_STEER_H

#include "ui/app.h"

/* Returns whether the request was a steering one. */
bool steer_handle(App *app, Request request);
/* Why the run would refuse what the request asks of it, or "". */
const char *steer_refusal(const RunStatus *status, Request request);
/* Sends a command of `stoker ctl` to the current run. */
void steer_send(App *app, const char *command);
/* Shows the answers that have arrived. */
void steer_poll(App *app);
/* Adds a run's checkpoints to a dialog, the newest first. */
void steer_offer_checkpoints(Dialog *dialog, const char *run, const RunStatus *status);

#endif
