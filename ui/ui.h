/* The dashboard. It only reads run directories and sends commands to their sockets. */
#ifndef STOKER_UI_UI_H
#define STOKER_UI_UI_H

#include <stdbool.h>
#include <stddef.h>

/* A notice is a signal's number, or one of these two about the hosted run. */
enum { NOTICE_ENDED = 200, NOTICE_NOT_BEGUN };

typedef struct UiOptions {
    const char *const
        *paths; /* runs, or folders with event files in or under them; none for the menu */
    size_t path_count;
    const char *hosted;  /* the run that this process trains, or NULL */
    int output;          /* the terminal; keys come from standard input */
    int notices;         /* a descriptor that yields a byte for each notice */
    const char *glyphs;  /* "braille", "block", "ascii", or NULL to suit the terminal */
    const char *program; /* the `stoker` that it starts, or NULL for this process's */
} UiOptions;

typedef enum UiExit {
    UI_QUIT,   /* a hosted run is to stop, if it has not */
    UI_DETACH, /* a hosted run is to go on */
} UiExit;

/* Whether this process is in the foreground of a terminal that can show a dashboard. */
bool ui_is_possible(void);
/* Returns with the terminal as it was. */
UiExit ui_run(const UiOptions *options);

#endif
