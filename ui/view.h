/* A view is one screen of the dashboard. Each is a file in ui/views. */
#ifndef STOKER_UI_VIEW_H
#define STOKER_UI_VIEW_H

#include "ui/keys.h"
#include "ui/widgets/dialog.h"

typedef struct App App;

typedef enum ViewName {
    VIEW_OVERVIEW,
    VIEW_CURVES,
    VIEW_GRADIENTS,
    VIEW_METRICS,
    VIEW_LOG,
    VIEW_OUTPUT, /* only for a run that has output */
    VIEW_RATES,  /* this one and the next three have no tab: a command opens them */
    VIEW_ROWS,
    VIEW_BATCH,
    VIEW_CONSOLE,
    VIEW_SWEEP, /* replaces the overview for a run that has trials */
    VIEW_MENU,
    VIEW_COUNT
} ViewName;

typedef struct ViewState {
    int pane; /* the pane that has the focus */
    size_t selected, first, sideways;
    size_t count, page; /* rows in the focused list, and rows on screen, as last drawn */
    bool opened;        /* the selection fills the screen */
    bool moved;         /* the user has moved the selection */
    unsigned panes;     /* a bit for each pane that has something to show */
    char filter[DIALOG_INPUT_BYTES];
} ViewState;

/* A key that the footer suggests. */
typedef struct Hint {
    Request request;
    const char *word;
} Hint;

typedef struct View {
    const char *name;
    void (*draw)(App *app, ViewState *state, Area area);
    /* Returns whether the view handled the request. */
    bool (*handle)(App *app, ViewState *state, Request request, int number);
    const Hint *hints; /* ends at a hint with no word */
    bool filters;
    /* Gets each key before it becomes a request, and returns whether it has used it. May be NULL.
     */
    bool (*type)(App *app, ViewState *state, const Key *key);
} View;

extern const View overview_view, curves_view, gradients_view, metrics_view, log_view, output_view,
    rates_view, rows_view, batch_view, console_view, sweep_view, menu_view;

/* Shows a stored batch of the current run. `step` is as for batches_read. */
void batch_open(App *app, int64_t step);
/* Asks the run for its latest batch or, if it cannot give one, shows the newest that it has kept.
 */
void batch_ask(App *app);
/* With `types`, keys go to the Python prompt. */
void console_open(App *app, bool types);
void console_add(App *app, const char *text);

/* Moves a view's selection for an arrow, page, home or end key, or to a clicked row. Returns false
 * for any other request. */
bool view_move(ViewState *state, Request request, int number);
/* Returns the opposite move, for a list that is counted from its end. */
Request view_reversed(Request request);

#endif
