/* Work that the dashboard leaves to another process. It starts a run as `stoker ... --detach`, and
 * then attaches to it. It lists rows with `stoker rows`, which has to read the data. */
#ifndef STOKER_UI_ACTIONS_SPAWN_H
#define STOKER_UI_ACTIONS_SPAWN_H

#include "ui/app.h"

/* Starts the recipe, or the demo if `path` is NULL. */
void spawn_recipe(App *app, const char *path);
void spawn_resume(App *app, const char *run, const RunStatus *status);
void spawn_fork(App *app, const char *run, const RunStatus *status);
/* Applies a remedy that starts a process. */
void spawn_remedy(App *app, const char *run, const Remedy *remedy);
/* Lists the rows of that update, or of the whole run if `step` is 0. */
void spawn_rows(App *app, const char *run, int64_t step);
void spawn_poll(App *app);

#endif
