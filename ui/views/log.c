/* The log view: the machine's load, the run's log, and its recipe or how several runs' differ. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"
#include "ui/draw/plot.h"
#include "ui/views/panes.h"

enum {
    PANE_LOG,
    PANE_RECIPE,
    WIDTH_FOR_BOTH = 100,
    ROWS_FOR_SYSTEM = 14,
    RANK_WIDTH = 38,
    CLOCK_AT = 11,
    CLOCK_WIDTH = 8
};

static void draw_system(Area *area, Watched *run)
{
    static const struct {
        const char *name, *tag, *unit;
    } rows[] = {
        {"throughput", "speed/examples_per_second", "ex/s"},
        {"cpu", "system/cpu_percent", "%"},
        {"memory", "system/memory_mb", "MB"},
        {"gpu", "system/gpu_percent", "%"},
        {"gpu memory", "system/gpu_memory_mb", "MB"},
        {"gpu heat", "system/gpu_celsius", "C"},
        {"gpu power", "system/gpu_watts", "W"},
    };
    size_t count = text_starts_with(run->status.device, "cuda") ? COUNT_OF(rows) : 3;
    Area inside =
        area_box(area_take_top(area, 2 + (int)count),
                 text_label("%s on %s", run->status.device, run->status.host).text, false, NULL);
    for (size_t i = 0; i < count; i++) {
        const Series *series = history_find(&run->history, rows[i].tag);
        Area line = area_row(inside, (int)i);
        area_write(&line, STYLE_PLAIN, " %-10s %6s %-5s", rows[i].name,
                   series ? number_count(round(series_latest(series))).text : "-", rows[i].unit);
        plot_sparkline(line, run, series, style_of_series(i));
    }
}

/* Draws as many ranks as fit, in columns. */
static void draw_ranks(Area *area, Watched *run)
{
    int ranks = (int)MIN(run->status.ranks, INT16_MAX),
        columns = MAX(1, (area->width - 2) / RANK_WIDTH);
    int rows = MIN(CEIL_DIV(ranks, columns), area->height / 3);
    Area inside =
        area_box(area_take_top(area, 2 + rows), status_devices(&run->status).text, false, NULL);
    for (int rank = 0; rank < MIN(ranks, rows * columns); rank++) {
        Area line = area_row(inside, rank % rows);
        area_take_left(&line, rank / rows * RANK_WIDTH);
        const Series *speed =
                         history_find(&run->history, text_label(TAG_RANK_SPEED, (size_t)rank).text),
                     *waiting = history_find(&run->history,
                                             text_label(TAG_RANK_WAITING, (size_t)rank).text);
        area_write(&line, STYLE_PLAIN, " rank %-3d", rank);
        if (speed && waiting)
            area_write(&line, STYLE_PLAIN, "%6s ex/s %3.0f%% waiting",
                       number_count(round(series_latest(speed))).text, series_latest(waiting));
    }
}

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

/* Shows text, scrolled from its start or from its end. `state`, which may be NULL, gets the
 * scrolling limits. */
static void draw_text(Area inside, const char *text, ViewState *state, bool from_end)
{
    area_take_left(&inside, 1);
    int hidden = MAX(0, canvas_wrapped_lines(inside.canvas, text, inside.width) - inside.height),
        offset = 0;
    if (state) {
        state->count = (size_t)hidden + 1;
        state->page = (size_t)inside.height;
        state->selected = MIN(state->selected, (size_t)hidden);
        offset = (int)state->selected;
    }
    if (!*text)
        area_remark(inside, "nothing here");
    area_paragraph(&inside, STYLE_PLAIN, text, from_end ? hidden - offset : offset);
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
        draw_text(inside,
                  *recipe == '#' && strchr(recipe, '\n') ? strchr(recipe, '\n') + 1 : recipe,
                  focused ? state : NULL, false);
    dictionary_free(&differences.keys);
}

static void draw_log(App *app, ViewState *state, Area area)
{
    Watched *run = app_run(app);
    bool measured = run->ours && status_traits(&run->status)->measures_training,
         has_recipe = run->ours || *watched_recipe(run);
    if (measured && !state->opened && area.height >= ROWS_FOR_SYSTEM)
        draw_system(&area, run);
    if (measured && run->status.ranks > 1 && !state->opened)
        draw_ranks(&area, run);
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
    draw_text(area_box(area, "log", state->pane == PANE_LOG, &edge), text.data ? text.data : "",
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
    (const Hint[]){{DO_UP, "scroll"}, {DO_FOCUS_NEXT, "pane"}, {DO_FILTER, "filter"}, {0}}, true};
