#include "ui/draw/frame.h"

#include "engine/base/machine.h"
#include "ui/actions/steer.h"
#include "ui/draw/heading.h"
#include "ui/draw/plot.h"
#include "ui/menu_list.h"

enum { ROWS_FOR_HINTS = 6, ROWS_FOR_TABS = 16 };

static void draw_hint(App *app, Area *line, Hint hint, bool at_right)
{
    const char *key = keys_name(hint.request, app->view == VIEW_MENU ? IN_MENU : IN_RUN);
    int width = (int)(strlen(key) + strlen(hint.word)) + 3;
    if (width > line->width)
        return;
    Area place = at_right ? area_take_right(line, width) : area_take_left(line, width);
    app_hotspot(app, place, hint.request, 0);
    area_write(&place, STYLE_BOLD, " %s", key);
    area_write(&place, STYLE_FAINT, " %s", hint.word);
}

/* In the menu, a hint is about the selected run. Elsewhere it is about the current one. */
static bool would_take(const App *app, Request request)
{
    const Watched *run = app_run(app);
    if (app->view == VIEW_MENU) {
        const RunStatus *selected = menu_selected_status(app);
        if (selected && request == DO_DELETE && app->menu.marked.count)
            return !menu_has_live_mark(&app->menu);
        if (request == DO_RENAME || request == DO_DELETE)
            return selected && !state_is_live(selected->state);
        return selected ? !*steer_refusal(selected, request)
                        : request != DO_RESUME && request != DO_FORK;
    }
    if (!run || !run->ours)
        return true;
    /* Outside the menu, DO_DELETE drops a row of the data. */
    return !*(request == DO_DELETE ? status_refusal(&run->status, COMMAND_DROP)
                                   : steer_refusal(&run->status, request));
}

static void draw_hints(App *app, Area line)
{
    static const Hint ended[] = {{DO_RESUME, "resume"}, {DO_FORK, "fork"}, {DO_MENU, "menu"}, {0}};
    const Watched *run = app_run(app);
    bool paused = run && run->status.state == RUN_PAUSED, live = run && watched_is_live(run);
    static const Hint of_running[] = {{DO_STEER(COMMAND_PAUSE), "pause"},
                                      {DO_STEER(COMMAND_LR), "lr"},
                                      {DO_STEER(COMMAND_CHECKPOINT), "checkpoint"},
                                      {DO_DETACH, "detach"},
                                      {DO_COMMAND, "command"},
                                      {0}},
                      of_paused[] = {{DO_STEER(COMMAND_PAUSE), "continue"},
                                     {DO_STEER(COMMAND_ROLLBACK), "rollback"},
                                     {DO_STEER(COMMAND_TRY_LR), "try rates"},
                                     {DO_COMMAND, "command"},
                                     {DO_STEER(COMMAND_BATCH), "batch"},
                                     {DO_STEER(COMMAND_PY), "python"},
                                     {DO_STEER(COMMAND_LR), "lr"},
                                     {0}},
                      of_cursor[] = {
                          {DO_OPEN, "rows"}, {DO_ZOOM_IN, "zoom"}, {DO_BACK, "back"}, {0}};
    static const Hint of_crashed[] = {{DO_STEER(COMMAND_PY), "python"},
                                      {DO_STEER(COMMAND_BATCH), "batch"},
                                      {DO_OUTPUT, "traceback"},
                                      {DO_STEER(COMMAND_PAUSE), "let it end"},
                                      {0}};
    if (app->view == VIEW_CONSOLE && app->states[VIEW_CONSOLE].opened) {
        draw_hint(app, &line, (Hint){DO_OPEN, "run"}, false);
        draw_hint(app, &line, (Hint){DO_UP, "earlier lines"}, false);
        draw_hint(app, &line, (Hint){DO_BACK, app->pending_count ? "interrupt" : "back"}, false);
        return;
    }
    draw_hint(app, &line, (Hint){DO_QUIT, "quit"}, true);
    draw_hint(app, &line, (Hint){DO_HELP, "help"}, true);
    bool points = app->view == VIEW_OVERVIEW && plot_offers_rows(app);
    const Hint *own = points ? of_cursor : app_view(app->view)->hints;
    bool own_first = points || app->view != VIEW_OVERVIEW;
    const Hint *of_run = app->view == VIEW_MENU || !run || !run->ours          ? NULL
                         : live && run->status.trouble_kind == TROUBLE_CRASHED ? of_crashed
                         : live ? paused ? of_paused : of_running
                                : ended;
    const Hint *lists[] = {own_first ? own : of_run, own_first ? of_run : own};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const Hint *hint = lists[i]; hint && hint->word; hint++)
            if (would_take(app, hint->request))
                draw_hint(app, &line, *hint, false);
}

/* Writes the pending commands, or else the latest message. Returns whether there is anything to
 * show. */
static bool news(const App *app, char *text, size_t size, Style *style)
{
    *style = app->pending_count || app->spawn.pid ? STYLE_WARNING : app->message_style;
    text_format(text, size, "%s",
                app->spawn.pid
                    ? app->spawn.lists_rows ? "reading the rows..." : "starting the run..."
                : app->pending_count ? "pending:"
                                     : "");
    for (size_t i = 0; i < app->pending_count; i++)
        text_append(text, size, "%s %s", i ? "," : "", app->pending[i].command.text);
    if (!*text && machine_clock() < app->message_until)
        text_format(text, size, "%s", app->message);
    return *text;
}

static void draw_tabs(App *app, Area *line)
{
    for (ViewName view = 0; app->view != VIEW_MENU && view < VIEW_MENU && app_has_view(app, view);
         view++) {
        Area tab = *line;
        area_offer(line,
                   view == (app->view == VIEW_SWEEP ? VIEW_OVERVIEW : app->view) ? STYLE_SELECTED
                                                                                 : STYLE_FAINT,
                   " %d %s ", view + 1, app_view(view)->name);
        tab.width -= line->width;
        app_hotspot(app, tab, (Request)(DO_OVERVIEW + view), 0);
    }
    const char *filter = app->states[app->view].filter;
    if (*filter)
        area_offer(line, STYLE_WARNING, " /%s", text_excerpt(filter).text);
}

static void draw_footer(App *app, Area *area)
{
    bool roomy = area->height >= ROWS_FOR_TABS;
    Area hints = area_take_bottom(area, area->height >= ROWS_FOR_HINTS),
         tabs = area_take_bottom(area, roomy);
    char text[sizeof app->message];
    Style style;
    bool any = news(app, text, sizeof text, &style);
    if (roomy || !any)
        draw_hints(app, hints);
    Area line = roomy ? tabs : hints, rest = line;
    if (roomy)
        draw_tabs(app, &rest);
    if (any && !(roomy && app->view != VIEW_MENU && area_offer_right(&rest, style, " %s ", text))) {
        area_fill(line, ' ', STYLE_PLAIN);
        area_write(&line, style, " %s", text);
    }
}

void app_draw(App *app, Area screen)
{
    Area area = screen;
    app->hotspot_count = 0;
    heading_draw(app, &area);
    draw_footer(app, &area);
    if (app->view == VIEW_MENU || app_run(app))
        app_view(app->view)->draw(app, &app->states[app->view], area);
    else
        area_remark(
            area,
            path_format("waiting for a run or a log in %s", app->watchlist.roots.words[0]).text);
    if (app->asking)
        dialog_draw(screen, &app->dialog);
}
