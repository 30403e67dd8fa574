/* The runs that the dashboard shows. Stoker's runs, live or not, and other tools' log folders are
 * all read in the same way. */
#ifndef STOKER_UI_WATCHED_H
#define STOKER_UI_WATCHED_H

#include "engine/diagnose/findings.h"
#include "engine/run/read/transcript.h"
#include "engine/sweep/sweep.h"
#include "ui/draw/curve.h"

typedef struct CurvePair {
    Curve surviving, abandoned;
} CurvePair;

typedef struct Watched {
    const char *path; /* the reader's folder, which follows a live run that is moved */
    Label name;
    bool ours; /* it is one of Stoker's runs, so it has a status */
    RunStatus status;
    History history;
    bool loading;
    double looked_for_at; /* clock time when its folder was last found missing */
    double folder_time;   /* the folder's modification time at the last read */
    CurvePair *curves;    /* one per series, up to the last that has been drawn */
    size_t curve_count, curve_capacity;
    Buffer recipe, log; /* the recipe, and the end of run.log */
    double recipe_time, log_time;
    Transcript output;
    Sweep sweep; /* used only if the run is a sweep */
    /* clock time of the next read; the status's time at the last */
    double sweep_rests_until, sweep_updated;
    Findings findings;
    struct {
        size_t records;
        double updated, rests_until; /* the status's time then; clock time of the next diagnosis */
        RunState state;
    } diagnosed;
} Watched;

/* Start from {0}. */
typedef struct Watchlist {
    Dictionary roots; /* as they were named; new folders within them are picked up */
    Dictionary paths;
    Watched **runs; /* one per path */
    size_t count, capacity;
    double search_at; /* clock time of the next search for new folders */
    size_t turn;      /* the next quiet run to look at */
    double active_at; /* clock time when any run was last live, or changed */
} Watchlist;

void watchlist_add(Watchlist *list, const char *root);
void watchlist_free(Watchlist *list);
/* Reads what is new, for at most a few hundredths of a second. Returns whether more is waiting.
 * Idle runs other than `current` take turns, so that any number of them costs almost nothing. */
bool watchlist_poll(Watchlist *list, size_t current);

static inline bool watched_is_live(const Watched *run)
{
    return run->ours && state_is_live(run->status.state);
}

/* A series' curves, up to date. NULL when memory is out. */
const CurvePair *watched_curves(Watched *run, const Series *series, double smoothing);
/* The first returns the text of recipe.cfg, or another tool's hyperparameters in the same form. The
 * second returns the end of run.log. */
const char *watched_recipe(Watched *run);
const char *watched_log(Watched *run);
/* These two are cached for a moment. The first returns NULL for a run that is not a sweep. */
const Sweep *watched_sweep(Watched *run);
const Findings *watched_findings(Watched *run);
/* A script's output, up to date. */
const Transcript *watched_output(Watched *run);

#endif
