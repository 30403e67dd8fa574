/* What the menu lists: runs, filtered and sorted, and recipes. */
#ifndef STOKER_UI_VIEWS_MENU_LIST_H
#define STOKER_UI_VIEWS_MENU_LIST_H

#include "ui/app.h"

enum { MENU_SETTINGS = 6 };

/* Brings the list's order up to date. A word of the filter with =, < or > in it is a condition. */
void menu_arrange(Menu *menu, const char *filter);
void menu_sort_by_next(Menu *menu);

bool menu_is_marked(const Menu *menu, const char *path);
void menu_toggle_mark(Menu *menu, const char *path);

#endif
