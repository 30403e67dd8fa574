/* The dashboard's command line: the commands of `stoker ctl`, with completion. */
#ifndef STOKER_UI_ACTIONS_COMMAND_LINE_H
#define STOKER_UI_ACTIONS_COMMAND_LINE_H

#include "ui/app.h"

void command_line_open(App *app);
/* Call this for every key that leaves a dialog open. It completes the word, and lists what may
 * follow. */
void command_line_key(App *app, const Key *key);

#endif
