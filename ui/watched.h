/* The runs on show: ours, live or not, and other tools' log folders, all read in the same way. */
#ifndef STOKER_UI_WATCHED_H
#define STOKER_UI_WATCHED_H

#include "engine/diagnose/findings.h"
#include "engine/run/read/transcript.h"
#include "engine/sweep/sweep.h"
#include "ui/curve.h"

typedef struct CurvePair {
    Curve surviving, abandoned;
} CurvePair;

typedef struct Watched {
    const char *path; /* the reader's folder, which follows a live run that is moved */
    Label name;
    bool ours; /* it has a status */
    RunStatus status;
    History history;
    bool loading;
    double looked_for_at; /* by the clock: when it was last found missing */
    double folder_time;   /* at the last read */
    CurvePair *curves;    /* by series, as far as they have been drawn */
    size_t curve_count, curve_capacity;
    Buffer recipe, log; /* the log's end */
    double recipe_time, log_time;
    Transcript output;
    Sweep sweep;                             /* if it is one */
    double sweep_rests_until, sweep_updated; /* by the clock; its status's time when last read */
    Findings findings;
    struct {
        size_t records;
        double updated, rests_until; /* the status's time; by the clock */
        RunState state;
    } diagnosed;
} Watched;

/* Start from {0}. */
typedef struct Watchlist {
    Dictionary roots; /* as they were named; new folders within them are picked up */
    Dictionary paths;
    Watched **runs; /* one per path */
    size_t count, capacity;
    double search_at; /* by the clock */
    size_t turn;      /* the next quiet run to look at */
    double active_at; /* by the clock: when a run last was live, or had news */
} Watchlist;

void watchlist_add(Watchlist *list, const char *root);
void watchlist_free(Watchlist *list);
/* Reads what is new, for a few hundredths of a second at most. Returns whether more is waiting.
 * Quiet runs other than `current` take turns, so that any number of them costs next to nothing. */
bool watchlist_poll(Watchlist *list, size_t current);

static inline bool watched_is_live(const Watched *run)
{
    return run->ours && state_is_live(run->status.state);
}

/* A series' curves, up to date. NULL when memory is out. */
const CurvePair *watched_curves(Watched *run, const Series *series, double smoothing);
/* The text of recipe.cfg, or another tool's hyperparameters in its form; and the end of run.log. */
const char *watched_recipe(Watched *run);
const char *watched_log(Watched *run);
/* These two are no more than a moment old. The first is NULL for a run that is no sweep. */
const Sweep *watched_sweep(Watched *run);
const Findings *watched_findings(Watched *run);
/* A script's, up to date. */
const Transcript *watched_output(Watched *run);

#endif
