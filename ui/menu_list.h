/* What the menu lists: runs, filtered and sorted, and recipes. */
#ifndef STOKER_UI_MENU_LIST_H
#define STOKER_UI_MENU_LIST_H

#include "ui/app.h"

enum { MENU_RUNS, MENU_RECIPES }; /* its panes */
enum { MENU_SETTINGS = 6 };       /* the most columns of settings */

/* Reads the runs and recipes again, if the list is stale. */
void menu_poll(App *app);
void menu_free(Menu *menu);
/* The status of the run that the menu's keys act on, or NULL if no run is selected. */
const RunStatus *menu_selected_status(const App *app);
/* Whether a marked run is live. Deleting acts on the marked runs, if there are any. */
bool menu_has_live_mark(const Menu *menu);

/* Brings the list's order up to date. A word of the filter with =, < or > in it is a condition. */
void menu_arrange(Menu *menu, const char *filter);
void menu_sort_by_next(Menu *menu);

bool menu_is_marked(const Menu *menu, const char *path);
void menu_toggle_mark(Menu *menu, const char *path);

#endif
