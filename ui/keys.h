/* Keys, and the requests that they stand for: declared once, with their help. */
#ifndef STOKER_UI_KEYS_H
#define STOKER_UI_KEYS_H

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "ui/base/key.h"

typedef enum Request {
    DO_NOTHING,
    /* steering */
    DO_PAUSE,
    DO_CHECKPOINT,
    DO_EVAL,
    DO_LR_UP,
    DO_LR_DOWN,
    DO_LR_TYPE,
    DO_LR_UNDO,
    DO_GROUP,
    DO_LENGTHEN,
    DO_ROLLBACK,
    DO_INPUT,
    DO_TRY_RATES,
    DO_FINISH,
    DO_FORK,
    DO_RESUME,
    /* about the run on show */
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
    DO_DELETE,
    /* by the mouse alone, with a number */
    DO_PICK,
    DO_PICK_PANE,
    DO_POINT,
} Request;

typedef enum KeyPlace { IN_RUN = 1, IN_MENU = 2, ANYWHERE = 3 } KeyPlace;

Request keys_request(int32_t code, KeyPlace place);
/* "space", "c" */
const char *keys_name(Request request, KeyPlace place);
/* Appends a line for each key. */
void keys_help(Buffer *text, KeyPlace place);

#endif
