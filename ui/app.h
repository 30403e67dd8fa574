/* The dashboard's state, which all its parts share. None of them knows the terminal: a frame is
 * drawn on a canvas, and keys are handed in. */
#ifndef STOKER_UI_APP_H
#define STOKER_UI_APP_H

#include <sys/types.h>

#include "engine/run/batches.h"
#include "engine/run/list/run_list.h"
#include "ui/ui.h"
#include "ui/view.h"
#include "ui/watched.h"

enum { MOST_PENDING = 32, MOST_HOTSPOTS = 512 };

/* How all charts are shown. */
typedef struct ChartOptions {
    enum { SCALE_SUITED, SCALE_LINEAR, SCALE_LOG } scale;
    int smoothing; /* a level, or -1 to suit each curve */
    Axis axis;
    int zoom;      /* halvings of the width */
    double centre; /* NaN follows the end */
    double cursor; /* NaN for none */
    Window window; /* this and the next two lines describe the focused chart, as last drawn */
    Extent whole;
    int cells, level;
} ChartOptions;

/* A command that has been sent and not yet answered. */
typedef struct Pending {
    int connection;
    CommandKind kind;
    Label command;
} Pending;

/* A place that a click turns into a request. */
typedef struct Hotspot {
    Area area;
    Request request;
    int number; /* for DO_POINT, the cell's column is added */
} Hotspot;

typedef struct Menu {
    RunList list;
    double stale_at;
    bool is_drawn, is_described; /* a long list's settings are read only after the first frame */
    Label sort;                  /* a key, or "" for the newest first */
    bool is_arranged;
    char arranged_for[DIALOG_INPUT_BYTES]; /* the filter that the list was arranged for */
    Dictionary marked;                     /* the paths of the selected runs */
    Dictionary recipes;                    /* the demo, and then paths */
    size_t recipe;                         /* the selected recipe */
} Menu;

/* A `stoker ... --json` that is starting a run, or listing rows. */
typedef struct Spawn {
    pid_t pid; /* 0 for none */
    int pipe;
    Buffer output;
    bool lists_rows;
} Spawn;

/* What `stoker rows` has listed. */
typedef struct RowList {
    json_t *rows;
    int64_t step;       /* 0 for the whole run */
    Dictionary dropped; /* the lines that have been dropped from this view */
} RowList;

typedef struct ShownBatch {
    json_t *shown;
    int64_t step; /* as for batches_read */
    KeptBatches kept;
    int zoom;
    size_t across; /* rows side by side, as last drawn */
} ShownBatch;

typedef struct Console {
    Buffer text;
    char input[DIALOG_INPUT_BYTES];
    Dictionary history;
    size_t recalled; /* how far back in the history the input is from; 0 for a new one */
    bool has_shown_crash;
} Console;

typedef void (*DialogAction)(App *app, const Dialog *dialog);

struct App {
    const UiOptions *options;
    bool hosting; /* the hosted run has not ended */
    bool leaving;
    UiExit exit;

    Watchlist watchlist;
    size_t current;
    Label group;        /* the group that the rate keys act on; "" for all */
    bool needs_reading; /* the output view has been opened for the script's failure or question */
    int watch;          /* a connection that tells the current run that it is watched, or -1 */

    ViewName view, previous_view;
    ViewState states[VIEW_COUNT];
    ChartOptions charts;
    Menu menu;

    bool asking;
    Dialog dialog;
    DialogAction accept;
    Path subject; /* the run that the dialog is about */
    int64_t subject_step;
    CommandKind subject_command; /* the command whose arguments the dialog asks for */

    Pending pending[MOST_PENDING];
    size_t pending_count;
    Spawn spawn;
    RowList rows;
    ShownBatch batch;
    Console console;
    char message[512];
    Style message_style;
    double message_until;
    Hotspot hotspots[MOST_HOTSPOTS];
    size_t hotspot_count;
};

void app_init(App *app, const UiOptions *options);
void app_free(App *app);
/* Reads what is new. Returns whether more is waiting. */
bool app_poll(App *app);
/* Whether nothing on show has changed lately, so that frames can be rare. */
bool app_is_quiet(const App *app);
void app_key(App *app, const Key *key);
void app_leave(App *app, UiExit exit);

const View *app_view(ViewName name);
/* Whether the current run has that view. */
bool app_has_view(const App *app, ViewName view);
void app_show(App *app, ViewName view);
/* Replaces the open runs. */
void app_open(App *app, const char *const *paths, size_t count);
/* Makes one of the open runs the current one. */
void app_turn_to(App *app, size_t run);
/* Returns the current run, or NULL if no run is open. */
Watched *app_run(const App *app);
/* Whether the current run is a trial that was opened from its sweep. */
bool app_shows_trial(const App *app);

void app_say(App *app, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Opens a dialog for the caller to fill. `accept` may be NULL. */
Dialog *app_ask(App *app, const char *title, const char *text, DialogAction accept);
void app_hotspot(App *app, Area area, Request request, int number);

#endif
