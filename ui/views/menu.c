/* The menu: live and past runs, and recipes to start. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/formats/run_files.h"
#include "engine/run/list/removal.h"
#include "engine/run/list/user_notes.h"
#include "ui/actions/spawn.h"
#include "ui/draw/heading.h"
#include "ui/menu_list.h"
#include "ui/widgets/sparkline.h"
#include "ui/widgets/table.h"

enum { ROWS_FOR_RECIPES = 12, MOST_RECIPE_ROWS = 5 };
enum {
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_STEP,
    COLUMN_AGE,
    COLUMN_SCORE,
    COLUMN_SETTINGS,
    COLUMN_LOSS = COLUMN_SETTINGS + MENU_SETTINGS,
    COLUMN_NOTE,
    COLUMNS
};

static TableCell run_cell(const void *context, size_t row, size_t column)
{
    static const char *const headings[COLUMNS] = {
        "  run", "state", "step", "age", "score", [COLUMN_LOSS] = "loss            ", "note"};
    const Menu *menu = context;
    TableCell cell = {.left = column != COLUMN_STEP && column != COLUMN_AGE};
    const CatalogEntry *entry = run_list_entry(&menu->list, row);
    const Dictionary *keys = &menu->list.differing;
    if (column >= COLUMN_SETTINGS && column < COLUMN_LOSS) {
        size_t key = column - COLUMN_SETTINGS;
        if (key < keys->count)
            cell.text = entry ? run_settings_value(entry->settings, keys->words[key], false)
                              : text_label("%s", run_settings_heading(keys, key));
        return cell;
    }
    if (!entry) {
        cell.text = text_label("%s", headings[column]);
        return cell;
    }
    const RunStatus *status = &entry->status;
    if (column == COLUMN_NAME) {
        bool marked = menu_is_marked(menu, entry->path);
        const char *name = run_list_name(entry);
        cell.text = text_label("%c %s%s", marked ? '*' : ' ', entry->here ? "" : "elsewhere: ",
                               !entry->here || strlen(name) > 30 ? path_name(name).text : name);
        cell.style = marked ? STYLE_WARNING : entry->here ? STYLE_BOLD : STYLE_FAINT;
    } else if (column == COLUMN_STATE) {
        cell.text = status_state_text(status);
        cell.style =
            state_style(status->state) == STYLE_BOLD ? STYLE_PLAIN : state_style(status->state);
    } else if (column == COLUMN_STEP) {
        cell.text = status->state == RUN_FINISHED ? text_label("%" PRId64, status->step)
                                                  : status_steps(status);
    } else if (column == COLUMN_AGE) {
        cell.text = number_age(machine_time() - status->created);
    } else if (column == COLUMN_SCORE) {
        cell.text = status_headline(status);
    } else if (column == COLUMN_NOTE && !entry->here) {
        cell.text = text_label("in %s", path_folder(entry->path).text);
        cell.style = STYLE_FAINT;
    } else if (column == COLUMN_NOTE) {
        cell.text =
            text_label("%s%s%s%s", *entry->tags ? "[" : "", entry->tags, *entry->tags ? "] " : "",
                       *status->trouble ? status->trouble : status->note);
        cell.style = STYLE_FAINT;
    }
    return cell;
}

static void draw_runs(App *app, ViewState *state, Area area)
{
    const Menu *menu = &app->menu;
    size_t here = menu->list.shown_here, elsewhere = menu->list.shown - here;
    Label title = text_label("%zu run%s", here, text_plural(here));
    if (elsewhere)
        text_append(title.text, sizeof title.text, " here, %zu elsewhere", elsewhere);
    Area edge, inside = area_box(area, title.text, false, &edge);
    area_offer_right(&edge, STYLE_FAINT, " %s%s ", *menu->sort.text ? "by " : "newest first",
                     menu->sort.text);
    if (!menu->list.shown) {
        area_remark(inside, *state->filter ? "no run passes the filter; esc clears it"
                                           : "no runs yet: enter starts the demo");
        return;
    }
    state->page = (size_t)MAX(inside.height - 1, 1);
    state->first = table_scroll(state->first, state->selected, menu->list.shown, (int)state->page);
    Table table = {menu->list.shown, COLUMNS,
                   run_cell,         menu,
                   state->first,     .widest = MAX(24, inside.width / 2)};
    TableLayout layout = table_draw(inside, &table);
    for (size_t row = state->first; row < MIN(menu->list.shown, state->first + state->page);
         row++) {
        const RunStatus *status = &run_list_entry(&menu->list, row)->status;
        int y = (int)(row - state->first) + 1;
        sparkline_draw(area_row(layout.columns[COLUMN_LOSS], y), status->spark, status->spark_count,
                       STYLE_SERIES);
        app_hotspot(app, area_row(inside, y), DO_PICK, (int)row);
        if (row == state->selected && state->pane == MENU_RUNS)
            area_restyle(area_row(layout.columns[COLUMN_NAME], y), STYLE_SELECTED);
    }
}

static void draw_recipes(App *app, const ViewState *state, Area area)
{
    const Menu *menu = &app->menu;
    Area inside = area_box(area, "start a recipe", state->pane == MENU_RECIPES, NULL);
    for (size_t i = table_scroll(0, menu->recipe, menu->recipes.count, inside.height);
         i < menu->recipes.count && inside.height; i++) {
        Area line = area_take_top(&inside, 1);
        app_hotspot(app, line, DO_PICK_PANE, (int)i);
        area_take_left(&line, 2);
        area_write(&line,
                   i == menu->recipe && state->pane == MENU_RECIPES ? STYLE_SELECTED : STYLE_PLAIN,
                   " %s ", menu->recipes.words[i]);
        area_offer(&line, STYLE_FAINT, "%s", i ? "" : " simulated data, about a minute");
    }
}

static void draw_menu(App *app, ViewState *state, Area area)
{
    Menu *menu = &app->menu;
    menu_arrange(menu, state->filter);
    menu->is_drawn = true;
    state->count = menu->list.shown;
    state->selected = MIN(state->selected, MAX(menu->list.shown, 1) - 1);
    menu->recipe = MIN(menu->recipe, MAX(menu->recipes.count, 1) - 1);
    if (!menu->list.catalog.count)
        state->pane = MENU_RECIPES;
    if (area.height >= ROWS_FOR_RECIPES || state->pane == MENU_RECIPES)
        draw_recipes(app, state,
                     area_take_bottom(&area, 2 + (int)MIN(menu->recipes.count, MOST_RECIPE_ROWS)));
    draw_runs(app, state, area);
}

static void changed(App *app, bool ok, const Error *error)
{
    app->menu.stale_at = 0;
    dictionary_free(&app->menu.marked);
    for (size_t i = 0; i < app->watchlist.count; i++)
        if (app->watchlist.runs[i]->ours && !run_exists(app->watchlist.runs[i]->path))
            app_open(app, NULL, 0);
    if (!ok)
        app_say(app, STYLE_BAD, "%s", error->message);
}

static void rename_typed(App *app, const Dialog *dialog)
{
    Error error;
    changed(app, removal_rename(app->subject.text, dialog->input, &error), &error);
}

static void note_typed(App *app, const Dialog *dialog)
{
    Error error;
    changed(app, user_notes_add(app->subject.text, dialog->input, &error), &error);
}

static void delete_answered(App *app, const Dialog *dialog)
{
    const Dictionary *marked = &app->menu.marked;
    Error error;
    if (!dialog->choices[dialog->chosen].value)
        return;
    Buffer remarks = {0};
    const char *subject = app->subject.text;
    bool ok = removal_delete(marked->count ? marked->words : &subject, MAX(marked->count, 1),
                             RUN_WHOLE, &remarks, &error);
    if (remarks.length)
        app_say(app, STYLE_WARNING, "%.*s", (int)strcspn(remarks.data, "\n"), remarks.data);
    buffer_free(&remarks);
    changed(app, ok, &error);
}

static void ask_delete(App *app, const CatalogEntry *entry)
{
    const Dictionary *marked = &app->menu.marked;
    char text[1024] = "Delete ";
    for (size_t i = 0; i < MIN(marked->count, 8); i++)
        text_append(text, sizeof text, "%s%s", i ? ", " : "", marked->words[i]);
    text_append(text, sizeof text, "%s, checkpoints and all? This cannot be undone.",
                !marked->count      ? run_list_name(entry)
                : marked->count > 8 ? text_label(" and %zu more", marked->count - 8).text
                                    : "");
    Dialog *dialog = app_ask(app, "delete", text, delete_answered);
    dialog_add_choice(dialog, 'n', false, "no, keep");
    dialog_add_choice(dialog, 'y', true, "yes, delete");
}

static bool handle_run(App *app, ViewState *state, const CatalogEntry *entry, Request request)
{
    Menu *menu = &app->menu;
    app->subject = path_format("%s", entry->path);
    if (request == DO_OPEN) {
        const char *path = entry->path;
        app_open(app, menu->marked.count ? menu->marked.words : &path, MAX(menu->marked.count, 1));
        dictionary_free(&menu->marked);
    } else if (request == DO_SELECT) {
        menu_toggle_mark(menu, entry->path);
        view_move(state, DO_DOWN, 0);
    } else if (request == DO_RESUME || request == DO_FORK) {
        (request == DO_FORK ? spawn_fork : spawn_resume)(app, entry->path, &entry->status);
    } else if (request == DO_RENAME) {
        app_ask(app, "rename", path_format("A new name for %s:", run_list_name(entry)).text,
                rename_typed)
            ->typing = true;
    } else if (request == DO_NOTE) {
        app_ask(app, "note", path_format("A note on %s:", run_list_name(entry)).text, note_typed)
            ->typing = true;
    } else if (request == DO_DELETE) {
        ask_delete(app, entry);
    } else {
        return false;
    }
    return true;
}

static bool handle_recipes(App *app, Request request)
{
    Menu *menu = &app->menu;
    ViewState list = {
        .selected = menu->recipe, .count = menu->recipes.count, .page = MOST_RECIPE_ROWS};
    if (request == DO_OPEN && menu->recipe < menu->recipes.count)
        spawn_recipe(app, menu->recipe ? menu->recipes.words[menu->recipe] : NULL);
    bool moved = view_move(&list, request, 0);
    menu->recipe = list.selected;
    return moved || request == DO_OPEN;
}

static bool handle_menu(App *app, ViewState *state, Request request, int number)
{
    Menu *menu = &app->menu;
    if (request == DO_PICK || request == DO_PICK_PANE) { /* a second click opens */
        int pane = request == DO_PICK ? MENU_RUNS : MENU_RECIPES;
        size_t *selected = request == DO_PICK ? &state->selected : &menu->recipe;
        request = state->pane == pane && *selected == (size_t)number ? DO_OPEN : DO_NOTHING;
        state->pane = pane;
        *selected = (size_t)number;
    }
    const CatalogEntry *entry = run_list_entry(&menu->list, state->selected);
    if (request == DO_FOCUS_NEXT || request == DO_FOCUS_PREVIOUS) {
        state->pane = !state->pane;
    } else if (request == DO_SORT) {
        menu_sort_by_next(menu);
        state->selected = 0;
    } else if (request == DO_BACK && menu->marked.count) {
        dictionary_free(&menu->marked);
    } else if (state->pane == MENU_RECIPES
                   ? !handle_recipes(app, request)
                   : !view_move(state, request, number) &&
                         !(entry && handle_run(app, state, entry, request))) {
        return request == DO_FORK ||
               request == DO_RESUME; /* these keys must not reach the run behind the menu */
    }
    return true;
}

const View menu_view = {"menu", draw_menu, handle_menu,
                        (const Hint[]){{DO_OPEN, "open"},
                                       {DO_SELECT, "select"},
                                       {DO_RESUME, "resume"},
                                       {DO_FORK, "fork"},
                                       {DO_FILTER, "filter"},
                                       {DO_SORT, "sort"},
                                       {DO_RENAME, "rename"},
                                       {DO_DELETE, "delete"},
                                       {DO_FOCUS_NEXT, "recipes"},
                                       {DO_NOTE, "note"},
                                       {0}},
                        .filters = true};
