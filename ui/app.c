#include "ui/app.h"

#include <poll.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/run/control/control.h"
#include "ui/actions/advice.h"
#include "ui/actions/command_line.h"
#include "ui/actions/spawn.h"
#include "ui/actions/steer.h"
#include "ui/menu_list.h"

#define MESSAGE_SECONDS 4.0
#define QUIET_AFTER_SECONDS 2.0

const View *app_view(ViewName name)
{
    static const View *const views[VIEW_COUNT] = {
        &overview_view, &curves_view, &gradients_view, &metrics_view, &log_view,   &output_view,
        &rates_view,    &rows_view,   &batch_view,     &console_view, &sweep_view, &menu_view};
    return views[name];
}

Watched *app_run(const App *app)
{
    return app->current < app->watchlist.count ? app->watchlist.runs[app->current] : NULL;
}

bool app_shows_trial(const App *app)
{
    return app->current && status_traits(&app->watchlist.runs[0]->status)->has_trials;
}

static void stop_watching(App *app)
{
    if (app->watch >= 0)
        close(app->watch);
    app->watch = -1;
    app->group = (Label){""};
}

bool app_has_view(const App *app, ViewName view)
{
    const Watched *run = app_run(app);
    return view < VIEW_OUTPUT ||
           (view == VIEW_OUTPUT && run && status_traits(&run->status)->has_output);
}

void app_show(App *app, ViewName view)
{
    if (view == VIEW_MENU && app->view != VIEW_MENU) {
        app->previous_view = app->view;
        app->menu.stale_at = 0;
    }
    const Watched *run = app_run(app);
    app->view =
        view == VIEW_OVERVIEW && run && status_traits(&run->status)->has_trials ? VIEW_SWEEP : view;
}

void app_turn_to(App *app, size_t run)
{
    stop_watching(app);
    app->current = run;
    if (app->view == VIEW_OVERVIEW || !app_has_view(app, app->view))
        app_show(app, VIEW_OVERVIEW);
}

static ViewName first_view(const Watchlist *list)
{
    return !list->roots.count ? VIEW_MENU
           : (list->count == 1 && list->runs[0]->ours) ||
                   (list->count && list->roots.count == 1 &&
                    status_traits(&list->runs[0]->status)->has_trials)
               ? VIEW_OVERVIEW
               : VIEW_CURVES;
}

void app_open(App *app, const char *const *paths, size_t count)
{
    Watchlist opened = {0};
    for (size_t i = 0; i < count; i++)
        watchlist_add(&opened, paths[i]);
    watchlist_poll(&opened, 0);
    stop_watching(app);
    watchlist_free(&app->watchlist);
    app->watchlist = opened;
    app->current = 0;
    memset(app->states, 0, VIEW_MENU * sizeof *app->states);
    app->charts.zoom = 0;
    app->charts.centre = app->charts.cursor = NAN;
    app->needs_reading = false;
    app_show(app, first_view(&opened));
}

void app_init(App *app, const UiOptions *options)
{
    *app = (App){.options = options,
                 .hosting = options->hosted != NULL,
                 .watch = -1,
                 .charts.smoothing = -1};
    app_open(app, options->paths, options->path_count);
}

void app_free(App *app)
{
    stop_watching(app);
    for (size_t i = 0; i < app->pending_count; i++)
        close(app->pending[i].connection);
    if (app->spawn.pid)
        close(app->spawn.pipe);
    buffer_free(&app->spawn.output);
    json_decref(app->rows.rows);
    dictionary_free(&app->rows.dropped);
    json_decref(app->batch.shown);
    buffer_free(&app->console.text);
    dictionary_free(&app->console.history);
    watchlist_free(&app->watchlist);
    menu_free(&app->menu);
}

/* A traceback or a question would go unseen on the overview. */
static void show_urgent_output(App *app, const Watched *run)
{
    const RunStatus *status = &run->status;
    bool urgent =
        status_traits(status)->has_output &&
        (status->state == RUN_FAILED || (watched_is_live(run) && status->script.wants_input));
    if (urgent && !app->needs_reading && app->view == VIEW_OVERVIEW)
        app_show(app, VIEW_OUTPUT);
    app->needs_reading = urgent;
}

/* The prompt opens when the script crashes, and closes when it has ended. */
static void follow_crash(App *app, const Watched *run)
{
    bool has_crashed = watched_is_live(run) && run->status.trouble_kind == TROUBLE_CRASHED;
    if (has_crashed && !app->console.has_shown_crash) {
        console_add(app, run->status.trouble);
        if (app->view == VIEW_OVERVIEW && !app->asking)
            console_open(app, true);
    }
    if (app->view == VIEW_CONSOLE && app->states[VIEW_CONSOLE].opened && !watched_is_live(run))
        app->states[VIEW_CONSOLE].opened = false;
    app->console.has_shown_crash = has_crashed;
}

bool app_poll(App *app)
{
    steer_poll(app);
    spawn_poll(app);
    if (app->view == VIEW_MENU) {
        menu_poll(app);
        return false;
    }
    bool waited = !app_run(app), more = watchlist_poll(&app->watchlist, app->current);
    const Watched *run = app_run(app);
    if (run && waited)
        app_show(app, first_view(&app->watchlist));
    if (run) {
        show_urgent_output(app, run);
        follow_crash(app, run);
    }
    if (app->watch >= 0 && poll(&(struct pollfd){app->watch, POLLIN, 0}, 1, 0) > 0)
        stop_watching(app);
    if (app->watch < 0 && run && watched_is_live(run) && !run->status.elsewhere)
        app->watch = control_send(run->path, CONTROL_WATCH, &(Error){0});
    return more;
}

bool app_is_quiet(const App *app)
{
    double since = machine_clock() - QUIET_AFTER_SECONDS;
    return app->view != VIEW_MENU && !app->spawn.pid && app->watchlist.active_at < since &&
           app->message_until < since;
}

void app_say(App *app, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(app->message, sizeof app->message, format, arguments);
    va_end(arguments);
    app->message_style = style;
    app->message_until = machine_clock() + MESSAGE_SECONDS * (style == STYLE_BAD ? 2 : 1);
}

Dialog *app_ask(App *app, const char *title, const char *text, DialogAction accept)
{
    app->asking = true;
    app->accept = accept;
    app->dialog = (Dialog){.title = text_label("%s", title)};
    TEXT_COPY(app->dialog.text, text);
    return &app->dialog;
}

void app_hotspot(App *app, Area area, Request request, int number)
{
    if (app->hotspot_count < MOST_HOTSPOTS)
        app->hotspots[app->hotspot_count++] = (Hotspot){area, request, number};
}

void app_leave(App *app, UiExit exit)
{
    app->leaving = true;
    app->exit = exit;
}

static void answer_quit(App *app, const Dialog *dialog)
{
    int64_t choice = dialog->choices[dialog->chosen].value;
    const Watched *run = app_run(app);
    if (choice == UI_QUIT && !app->hosting && run) {
        Error error;
        int connection = control_send(run->path, "stop", &error);
        if (connection < 0) {
            app_say(app, STYLE_BAD, "%s", error.message);
            return;
        }
        close(connection);
    }
    if (choice >= 0)
        app_leave(app, (UiExit)choice);
}

static void quit(App *app)
{
    const Watched *run = app_run(app);
    if (!app->hosting &&
        !(app->view != VIEW_MENU && run && watched_is_live(run) && app->watch >= 0)) {
        app_leave(app, UI_QUIT);
        return;
    }
    if (run && watched_is_live(run) && run->status.trouble_kind == TROUBLE_CRASHED) {
        app_leave(app, UI_QUIT); /* the script then ends */
        return;
    }
    Dialog *dialog =
        app_ask(app, "quit",
                path_format("%s %s.", app->hosting ? app->options->hosted : run->name.text,
                            run && run->status.trouble_kind == TROUBLE_STUCK ? "is stuck"
                                                                             : "is still training")
                    .text,
                answer_quit);
    bool saves =
        !run || !watched_is_live(run) || !*status_refusal(&run->status, COMMAND_CHECKPOINT);
    dialog_add_choice(dialog, 's', UI_QUIT,
                      saves                                       ? "save and stop"
                      : run->status.trouble_kind == TROUBLE_STUCK ? "interrupt it, and stop"
                                                                  : "stop; nothing can be saved");
    dialog_add_choice(dialog, 'd', UI_DETACH, "detach, and leave it training");
    dialog_add_choice(dialog, 'c', -1, "cancel");
    dialog->chosen = !app->hosting; /* a stray Enter must not stop a run that was only looked at */
}

static KeyPlace place_of(const App *app)
{
    return app->view == VIEW_MENU ? IN_MENU : IN_RUN;
}

static void help(App *app)
{
    Buffer text = {0};
    keys_help(&text, place_of(app));
    app_ask(app, "keys", text.data ? text.data : "", NULL)->columns = true;
    buffer_free(&text);
}

static void set_filter(App *app, const Dialog *dialog)
{
    ViewState *state = &app->states[app->view];
    TEXT_COPY(state->filter, dialog->input);
    state->selected = 0;
}

static void ask_filter(App *app)
{
    if (!app_view(app->view)->filters)
        app_show(app, VIEW_CURVES);
    Dialog *dialog = app_ask(app, "filter", "Show only what contains:", set_filter);
    dialog->typing = true;
    TEXT_COPY(dialog->input, app->states[app->view].filter);
}

static void go_back(App *app)
{
    ViewState *state = &app->states[app->view];
    if (state->opened)
        state->opened = false;
    else if (*state->filter)
        state->filter[0] = '\0';
    else if (app->view == VIEW_OVERVIEW && app_shows_trial(app))
        app_turn_to(app, 0);
    else if (app->watchlist.roots.count)
        app_show(app, app->view == VIEW_MENU ? app->previous_view : VIEW_OVERVIEW);
}

static void handle(App *app, Request request, int number)
{
    bool drawn = app->view == VIEW_MENU || app_run(app);
    if ((drawn && app_view(app->view)->handle(app, &app->states[app->view], request, number)) ||
        steer_handle(app, request) || advice_handle(app, request))
        return;
    if (request == DO_OUTPUT && !app_has_view(app, VIEW_OUTPUT)) {
        app_say(app, STYLE_PLAIN, "only a script under `stoker run` has output; 5 shows the log");
    } else if (request >= DO_OVERVIEW && request <= DO_OUTPUT) {
        app_show(app, (ViewName)(request - DO_OVERVIEW));
    } else if (request == DO_NEXT_RUN && app->watchlist.count > 1) {
        app_turn_to(app, (app->current + 1) % app->watchlist.count);
    } else if (request == DO_COMMAND && app_run(app)) {
        command_line_open(app);
    } else if (request == DO_MENU) {
        app_show(app, VIEW_MENU);
    } else if (request == DO_DETACH) {
        app_leave(app, UI_DETACH);
    } else if (request == DO_QUIT) {
        quit(app);
    } else if (request == DO_HELP) {
        help(app);
    } else if (request == DO_FILTER) {
        ask_filter(app);
    } else if (request == DO_BACK) {
        go_back(app);
    }
}

/* Returns the topmost hotspot under the pointer, or one whose request is DO_NOTHING. */
static Hotspot hotspot_at(const App *app, const Key *key)
{
    for (size_t i = app->hotspot_count; i-- > 0;) {
        Hotspot spot = app->hotspots[i];
        int x = key->x - spot.area.x, y = key->y - spot.area.y;
        spot.number += spot.request == DO_POINT ? x : 0;
        if (x >= 0 && y >= 0 && x < spot.area.width && y < spot.area.height)
            return spot;
    }
    return (Hotspot){.request = DO_NOTHING};
}

/* Over a chart that is not one of a grid, the wheel zooms about the pointer. Elsewhere it scrolls.
 */
static void turn_wheel(App *app, const Key *key)
{
    Hotspot spot = hotspot_at(app, key);
    bool up = key->code == PRESS_WHEEL_UP;
    if (spot.request == DO_POINT && (app->view == VIEW_OVERVIEW || app->states[app->view].opened)) {
        handle(app, DO_POINT, spot.number);
        handle(app, up ? DO_ZOOM_IN : DO_ZOOM_OUT, 0);
    } else {
        handle(app, up ? DO_UP : DO_DOWN, 0);
    }
}

static void answer(App *app, const Key *key)
{
    Key plain = *key;
    plain.code = key->code == PRESS_WHEEL_UP     ? PRESS_UP
                 : key->code == PRESS_WHEEL_DOWN ? PRESS_DOWN
                                                 : key->code;
    DialogOutcome outcome = dialog_key(&app->dialog, &plain);
    app->asking = outcome == DIALOG_OPEN;
    if (app->asking) {
        command_line_key(app, key);
    } else if (outcome == DIALOG_ACCEPTED && app->accept) {
        Dialog answered = app->dialog; /* the action may ask again */
        app->accept(app, &answered);
    }
}

void app_key(App *app, const Key *key)
{
    const View *view = app_view(app->view);
    if (app->asking)
        answer(app, key);
    else if (view->type && view->type(app, &app->states[app->view], key))
        return;
    else if (key->code == PRESS_CLICK)
        handle(app, hotspot_at(app, key).request, hotspot_at(app, key).number);
    else if (key->code == PRESS_WHEEL_UP || key->code == PRESS_WHEEL_DOWN)
        turn_wheel(app, key);
    else
        handle(app, keys_request(key->code, place_of(app)), 0);
}
