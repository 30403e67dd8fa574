/* Keys, and the requests that they stand for: declared once, with their help. */
#ifndef STOKER_UI_KEYS_H
#define STOKER_UI_KEYS_H

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/run/control/command.h"
#include "ui/base/key.h"

typedef enum Request {
    DO_NOTHING,
    /* A request for each key of each steering command: see DO_STEER. */
    DO_FIRST_STEERING,
    DO_LAST_STEERING = DO_FIRST_STEERING + COMMAND_KINDS * MOST_COMMAND_KEYS - 1,
    DO_GROUP,
    DO_FORK,
    DO_RESUME,
    /* about the current run */
    DO_COMMAND,
    DO_WHY,
    DO_APPLY,
    DO_ROWS,
    /* anywhere */
    DO_DETACH,
    DO_QUIT,
    DO_MENU,
    DO_HELP,
    DO_REPAINT,
    DO_FILTER,
    DO_NEXT_RUN,
    DO_OVERVIEW,
    DO_CURVES,
    DO_GRADIENTS,
    DO_METRICS,
    DO_LOG,
    DO_OUTPUT,
    /* charts */
    DO_LOG_AXIS,
    DO_SMOOTH_MORE,
    DO_SMOOTH_LESS,
    DO_ZOOM_IN,
    DO_ZOOM_OUT,
    DO_TIME_AXIS,
    /* each view's own */
    DO_UP,
    DO_DOWN,
    DO_LEFT,
    DO_RIGHT,
    DO_PAGE_UP,
    DO_PAGE_DOWN,
    DO_HOME,
    DO_END,
    DO_FOCUS_NEXT,
    DO_FOCUS_PREVIOUS,
    DO_OPEN,
    DO_BACK,
    DO_SELECT,
    DO_SORT,
    DO_RENAME,
    DO_NOTE,
    DO_DELETE,
    /* by the mouse alone, with a number */
    DO_PICK,
    DO_PICK_PANE,
    DO_POINT,
} Request;

/* The request of a steering command's first key. Those of its other keys follow that one. */
#define DO_STEER(kind) ((Request)(DO_FIRST_STEERING + (kind)*MOST_COMMAND_KEYS))

/* Returns the command that a request gives, or COMMAND_KINDS if it gives none. */
CommandKind keys_command(Request request);
/* Returns the key in the table of commands that makes the request, or NULL. */
const CommandKey *keys_command_key(Request request);

typedef enum KeyPlace { IN_RUN = 1, IN_MENU = 2, ANYWHERE = 3 } KeyPlace;

Request keys_request(int32_t code, KeyPlace place);
/* "space", "c" */
const char *keys_name(Request request, KeyPlace place);
/* Appends a line for each key. */
void keys_help(Buffer *text, KeyPlace place);

#endif
