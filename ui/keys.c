#include "ui/keys.h"

typedef struct Binding {
    KeyPlace place;
    Request request;
    int32_t codes[2];
    const char *name;
    const char *help; /* NULL if the line above covers this key */
} Binding;

/* The keys that steer a run are in the table of commands. These are all the others. */
static const Binding bindings[] = {
    {IN_RUN, DO_GROUP, {'g'}, "g", "choose the parameter group"},
    {IN_RUN, DO_COMMAND, {':'}, ":", "type a command; tab completes"},
    {IN_RUN, DO_WHY, {'w'}, "w/a", "what is wrong; apply its fix"},
    {IN_RUN, DO_APPLY, {'a'}, "a", NULL},
    {IN_RUN, DO_ROWS, {'o'}, "o", "rows likely mislabelled"},
    {IN_MENU, DO_OPEN, {PRESS_ENTER}, "enter", "open, compare, or start"},
    {IN_MENU, DO_SELECT, {' '}, "space", "select, to compare"},
    {IN_MENU, DO_SORT, {'s'}, "s", "sort by the next column"},
    {IN_MENU, DO_RESUME, {'r', 'R'}, "r", "resume"},
    {ANYWHERE, DO_FORK, {'f'}, "f", "fork from a checkpoint"},
    {IN_RUN, DO_RESUME, {'R'}, "R", "resume a run that has ended"},
    {IN_MENU, DO_RENAME, {'n'}, "n", "rename"},
    {IN_MENU, DO_NOTE, {'N'}, "N", "add a note"},
    {IN_MENU, DO_DELETE, {'x', PRESS_DELETE}, "x", "delete"},
    {IN_RUN, DO_DELETE, {'x', PRESS_DELETE}, "x", NULL},
    {ANYWHERE, DO_DETACH, {'d'}, "d", "detach: training goes on"},
    {ANYWHERE, DO_QUIT, {'q'}, "q", "quit"},
    {IN_RUN, DO_MENU, {'m'}, "m", "the menu of runs"},
    {ANYWHERE, DO_HELP, {'?'}, "?", "this help"},
    {IN_RUN, DO_OVERVIEW, {'1'}, "1-6", "views; 6 is a script's output"},
    {IN_RUN, DO_CURVES, {'2'}, "2", NULL},
    {IN_RUN, DO_GRADIENTS, {'3'}, "3", NULL},
    {IN_RUN, DO_METRICS, {'4'}, "4", NULL},
    {IN_RUN, DO_LOG, {'5'}, "5", NULL},
    {IN_RUN, DO_OUTPUT, {'6'}, "6", NULL},
    {IN_RUN, DO_NEXT_RUN, {'n'}, "n", "the next of several runs"},
    {ANYWHERE, DO_FOCUS_NEXT, {PRESS_TAB}, "tab", "the next pane or chart"},
    {ANYWHERE, DO_FOCUS_PREVIOUS, {PRESS_BACK_TAB}, "shift-tab", NULL},
    {IN_RUN, DO_OPEN, {PRESS_ENTER}, "enter", "open it full screen"},
    {ANYWHERE, DO_BACK, {PRESS_ESCAPE}, "esc", "back"},
    {ANYWHERE, DO_UP, {PRESS_UP, 'k'}, "arrows", "choose, scroll, or read values"},
    {ANYWHERE, DO_DOWN, {PRESS_DOWN, 'j'}, "down", NULL},
    {ANYWHERE, DO_LEFT, {PRESS_LEFT}, "left", NULL},
    {ANYWHERE, DO_RIGHT, {PRESS_RIGHT}, "right", NULL},
    {ANYWHERE, DO_PAGE_UP, {PRESS_PAGE_UP}, "page up", NULL},
    {ANYWHERE, DO_PAGE_DOWN, {PRESS_PAGE_DOWN}, "page down", NULL},
    {ANYWHERE, DO_HOME, {PRESS_HOME}, "home", NULL},
    {ANYWHERE, DO_END, {PRESS_END}, "end", NULL},
    {IN_RUN, DO_LOG_AXIS, {'l'}, "l", "log axis"},
    {IN_RUN, DO_SMOOTH_MORE, {'s'}, "s/S", "smooth more, less"},
    {IN_RUN, DO_SMOOTH_LESS, {'S'}, "S", NULL},
    {IN_RUN, DO_ZOOM_IN, {'z'}, "z/Z", "zoom in, out"},
    {IN_RUN, DO_ZOOM_OUT, {'Z'}, "Z", NULL},
    {IN_RUN, DO_TIME_AXIS, {'t'}, "t", "steps or time"},
    {ANYWHERE, DO_FILTER, {'/'}, "/", "filter"},
    {ANYWHERE, DO_REPAINT, {PRESS_REPAINT}, "ctrl-l", "repaint"},
};

CommandKind keys_command(Request request)
{
    return request >= DO_FIRST_STEERING && request <= DO_LAST_STEERING
               ? (CommandKind)((request - DO_FIRST_STEERING) / MOST_COMMAND_KEYS)
               : COMMAND_KINDS;
}

const CommandKey *keys_command_key(Request request)
{
    CommandKind kind = keys_command(request);
    const CommandKey *key =
        kind < COMMAND_KINDS ? &command_spec(kind)->keys[request - DO_STEER(kind)] : NULL;
    return key && key->characters ? key : NULL;
}

Request keys_request(int32_t code, KeyPlace place)
{
    bool may_steer = (place & IN_RUN) && code > 0 && code <= '~';
    for (Request request = DO_FIRST_STEERING; may_steer && request <= DO_LAST_STEERING; request++)
        if (keys_command_key(request) && strchr(keys_command_key(request)->characters, code))
            return request;
    for (const Binding *b = bindings; code && b < bindings + COUNT_OF(bindings); b++)
        if ((b->place & place) && (b->codes[0] == code || b->codes[1] == code))
            return b->request;
    return DO_NOTHING;
}

const char *keys_name(Request request, KeyPlace place)
{
    if (keys_command_key(request))
        return keys_command_key(request)->label;
    for (const Binding *b = bindings; b < bindings + COUNT_OF(bindings); b++)
        if ((b->place & place) && b->request == request)
            return b->name;
    return "";
}

void keys_help(Buffer *text, KeyPlace place)
{
    for (Request request = DO_FIRST_STEERING; (place & IN_RUN) && request <= DO_LAST_STEERING;
         request++) {
        const CommandKey *key = keys_command_key(request);
        if (key && key->help)
            buffer_printf(text, "%-7s%s\n", key->label, key->help);
    }
    for (const Binding *b = bindings; b < bindings + COUNT_OF(bindings); b++)
        if ((b->place & place) && b->help)
            buffer_printf(text, "%-7s%s\n", b->name, b->help);
}
