/* The terminal: canvases out, keys in. This is the only code that knows curses. */
#ifndef STOKER_UI_SCREEN_H
#define STOKER_UI_SCREEN_H

#include "ui/base/canvas.h"
#include "ui/keys.h"

typedef struct Screen Screen;

/* Also sets the canvas's glyphs: those named, if the terminal has them. Returns NULL on failure. */
Screen *screen_open(int output, const char *glyphs, Canvas *canvas);
void screen_close(Screen *screen);

/* Begins a frame at the terminal's present size. */
Area screen_begin(Screen *screen, Canvas *canvas);
/* Sends what differs from the previous frame. Returns about how many bytes that took. */
size_t screen_show(Screen *screen, const Canvas *canvas);
/* Makes the next frame be sent whole. */
void screen_repaint(Screen *screen);
/* Stops the process, as Ctrl-Z does, and restores the terminal until it continues. */
void screen_suspend(Screen *screen);

/* These two take printable text. The window gets its own title back when the screen closes. */
void screen_set_title(Screen *screen, const char *title);
/* Rings the bell, and has the terminal show a notification. */
void screen_alert(Screen *screen, const char *text);

/* Reads a key if one is waiting. It never blocks. */
bool screen_key(Screen *screen, Key *key);

#endif
