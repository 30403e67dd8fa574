/* The log view: the machine and the time, the run's log, and its recipe or how several runs'
 * differ. */
#include <inttypes.h>

#include "engine/run/directory.h"
#include "ui/views/panes.h"

enum { PANE_LOG, PANE_RECIPE, WIDTH_FOR_BOTH = 100, CLOCK_AT = 11, CLOCK_WIDTH = 8 };

/* Gathers the log's lines that pass the filter, with their times but not their dates. For another
 * tool's log, it gathers the texts. */
static void gather_log(Buffer *text, Watched *run, const char *filter)
{
    for (const char *line = watched_log(run), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        const char *message = run_log_message(line);
        size_t before = text->length;
        buffer_printf(text, "%.*s%s%.*s\n", message > line ? CLOCK_WIDTH : 0,
                      message > line ? line + CLOCK_AT : line, message > line ? " " : "",
                      (int)(end - message), message);
        if (text->failed || !strcasestr(text->data + before, filter))
            buffer_truncate(text, before);
    }
    for (const Note *note = run->history.notes;
         !run->ours && note < run->history.notes + run->history.note_count; note++)
        if (strcasestr(note->text, filter) || strcasestr(note->tag, filter))
            buffer_printf(text, "step %" PRId64 ", %s: %s\n", note->step, note->tag, note->text);
}

static void draw_recipe(App *app, ViewState *state, Area area)
{
    bool focused = state->pane == PANE_RECIPE;
    Differences differences = differences_find(&app->watchlist);
    Table table = differences_table(&differences);
    Area inside = area_box(area,
                           table.rows           ? "settings that differ"
                           : app_run(app)->ours ? "recipe"
                                                : "settings",
                           focused, NULL);
    const char *recipe = watched_recipe(app_run(app));
    if (table.rows && focused) {
        state->count = table.rows;
        table.first_row = state->selected;
        table.skipped_columns = state->sideways = MIN(state->sideways, table.columns - 2);
    }
    if (table.rows)
        table_draw(inside, &table);
    else
        text_draw(inside,
                  *recipe == '#' && strchr(recipe, '\n') ? strchr(recipe, '\n') + 1 : recipe,
                  focused ? state : NULL, false);
    dictionary_free(&differences.keys);
}

static void draw_log(App *app, ViewState *state, Area area)
{
    Watched *run = app_run(app);
    bool has_recipe = run->ours || *watched_recipe(run);
    if (run->ours && !status_traits(&run->status)->has_trials && !state->opened)
        machine_draw(&area, run);
    bool both = has_recipe && !state->opened && area.width >= WIDTH_FOR_BOTH;
    Area recipe = area_take_right(&area, both                         ? area.width * 2 / 5
                                         : state->pane == PANE_RECIPE ? area.width
                                                                      : 0),
         edge;
    app_hotspot(app, area, DO_PICK_PANE, PANE_LOG);
    app_hotspot(app, recipe, DO_PICK_PANE, PANE_RECIPE);
    if (recipe.width)
        draw_recipe(app, state, recipe);
    if (!area.width)
        return;
    Buffer text = {0};
    gather_log(&text, run, state->filter);
    text_draw(area_box(area, "log", state->pane == PANE_LOG, &edge), text.data ? text.data : "",
              state->pane == PANE_LOG ? state : NULL, true);
    if (!both && has_recipe)
        area_offer_right(&edge, STYLE_FAINT, " tab: %s ", run->ours ? "recipe" : "settings");
    buffer_free(&text);
}

static bool handle_log(App *app, ViewState *state, Request request, int number)
{
    (void)app;
    if (request == DO_FOCUS_NEXT || request == DO_FOCUS_PREVIOUS || request == DO_PICK_PANE) {
        state->pane = request == DO_PICK_PANE ? number : !state->pane;
        state->selected = 0;
    } else if (request == DO_OPEN) {
        state->opened = !state->opened;
    } else if (request == DO_LEFT || request == DO_RIGHT) {
        state->sideways = request == DO_RIGHT ? state->sideways + 1 : MAX(state->sideways, 1) - 1;
    } else {
        return view_move(state, state->pane == PANE_LOG ? view_reversed(request) : request, number);
    }
    return true;
}

const View log_view = {
    "log", draw_log, handle_log,
    (const Hint[]){{DO_UP, "scroll"}, {DO_FOCUS_NEXT, "pane"}, {DO_FILTER, "filter"}, {0}},
    .filters = true};
