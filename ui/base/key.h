/* A key or a click, as the terminal reports it. */
#ifndef STOKER_UI_BASE_KEY_H
#define STOKER_UI_BASE_KEY_H

#include <stdint.h>

/* A key's code is its character, or one of these. */
enum {
    PRESS_TAB = '\t',
    PRESS_REPAINT = 'L' & 0x1F,
    PRESS_ENTER = '\r',
    PRESS_ERASE_LINE = 'U' & 0x1F,
    PRESS_ESCAPE = 0x1B,
    PRESS_BACKSPACE = 0x7F,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_DELETE,
    PRESS_BACK_TAB,
    PRESS_CLICK,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
};

typedef struct Key {
    int32_t code;
    int x, y; /* of a click or the wheel */
} Key;

#endif
