/* The console view: a Python prompt in the script, and the answers of `stack` and `profile`. The
 * view's `opened` means that keys go to the prompt. */
#include <unistd.h>

#include "ui/actions/steer.h"
#include "ui/views/panes.h"

enum { MOST_BYTES = 1 << 18 };

void console_add(App *app, const char *text)
{
    Buffer *all = &app->console.text;
    if (all->length > MOST_BYTES) {
        const char *kept = strchrnul(all->data + MOST_BYTES / 2, '\n');
        memmove(all->data, kept, strlen(kept));
        buffer_truncate(all, all->length - (size_t)(kept - all->data));
    }
    buffer_printf(all, "%s%s", text, *text ? "\n" : "");
    app->states[VIEW_CONSOLE].selected = 0;
}

void console_open(App *app, bool types)
{
    app->states[VIEW_CONSOLE].opened = types;
    app->message_until = 0;
    app_show(app, VIEW_CONSOLE);
}

static void draw_console(App *app, ViewState *state, Area area)
{
    const Console *console = &app->console;
    const char *text = console->text.length
                           ? console->text.data
                           : "This runs Python in the script's own frame, as in: loss.item()";
    Area inside = area_box(area, "inside the script", true, NULL);
    Area line = area_take_bottom(&inside, state->opened);
    text_draw(inside, text, state, true);
    area_write(&line, STYLE_BOLD, " >>");
    dialog_draw_input(line, console->input);
}

/* Closing the connection is what interrupts the code. Returns whether any was running. */
static bool interrupt(App *app)
{
    size_t kept = 0, count = app->pending_count;
    for (size_t i = 0; i < count; i++) {
        if (app->pending[i].kind == COMMAND_PY)
            close(app->pending[i].connection);
        else
            app->pending[kept++] = app->pending[i];
    }
    app->pending_count = kept;
    console_add(app, kept < count ? "interrupted" : "");
    return kept < count;
}

static void enter(App *app)
{
    Console *console = &app->console;
    if (!*text_trim(console->input))
        return;
    console_add(app, path_format(">>> %s", console->input).text);
    steer_send(app, path_format("%s %s", command_name(COMMAND_PY), console->input).text);
    dictionary_add(&console->history, console->input);
    console->recalled = 0;
    console->input[0] = '\0';
}

static void recall(Console *console, bool goes_back)
{
    size_t count = console->history.count;
    console->recalled =
        goes_back ? MIN(console->recalled + 1, count) : MAX(console->recalled, 1) - 1;
    TEXT_COPY(console->input,
              console->recalled ? console->history.words[count - console->recalled] : "");
}

static bool type(App *app, ViewState *state, const Key *key)
{
    if (!state->opened || key->code > PRESS_DOWN)
        return false;
    if (key->code == PRESS_ESCAPE && !interrupt(app))
        app_show(app, VIEW_OVERVIEW);
    else if (key->code == PRESS_ENTER)
        enter(app);
    else if (key->code == PRESS_UP || key->code == PRESS_DOWN)
        recall(&app->console, key->code == PRESS_UP);
    else
        dialog_type(app->console.input, key->code);
    return true;
}

static bool handle_console(App *app, ViewState *state, Request request, int number)
{
    (void)app;
    return view_move(state, view_reversed(request), number);
}

const View console_view = {
    "console", draw_console, handle_console,
    (const Hint[]){{DO_UP, "scroll"}, {DO_STEER(COMMAND_PY), "python"}, {DO_BACK, "back"}, {0}},
    .type = type};
