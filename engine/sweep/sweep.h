/* A sweep, as it is stored in its folder. It is a run whose work is other runs: its trials, in
 * trial-N/.
 *
 * sweep.json is its plan, written once: "trials" has each one's settings, and the rest says what
 * they are given to. trials.json has what the trials' own folders cannot say, such as their scores
 * at earlier rungs. Everything else is read from those folders, so a kill loses nothing. */
#ifndef STOKER_SWEEP_SWEEP_H
#define STOKER_SWEEP_SWEEP_H

#include "engine/run/status.h"
#include "engine/sweep/space.h"

enum { MOST_RUNGS = 3 };

typedef struct Trial {
    Label name;
    const json_t *settings;
    bool exists; /* the trial has a folder, and `status` is from there */
    RunStatus status;

    /* The remaining members are stored in trials.json. */
    double rung_scores[MOST_RUNGS];
    size_t rungs_passed;
    double script_score;
    bool pruned;
    char trouble[256]; /* why it has failed for good, or "" */
} Trial;

/* Start from {0}. */
typedef struct Sweep {
    Path folder;
    json_t *plan;
    Trial *trials;
    size_t count, rungs;
    Dictionary keys; /* the keys that are varied */
    bool of_script;
    Label monitor; /* this and `maximise` define the score */
    bool maximise;
    char files_note[768]; /* in trials.json: where a script's files have been put, or "" */
} Sweep;

/* Returns NULL if the folder has no plan that this version can read. */
json_t *sweep_read_plan(const char *folder, Error *error);
/* If `plan` is NULL, the folder's own plan is read. Close the sweep even on failure. */
bool sweep_open(Sweep *sweep, const char *folder, json_t *plan, Error *error);
void sweep_close(Sweep *sweep);
/* sweep_refresh reads trials.json and every trial's status again. sweep_refresh_trial reads one
 * trial's status. */
void sweep_refresh(Sweep *sweep);
void sweep_refresh_trial(Sweep *sweep, Trial *trial);
bool sweep_write_trials(const Sweep *sweep, Error *error);

Path trial_folder(const Sweep *sweep, const Trial *trial);
/* The file that a worker locks while it has the trial. */
Path trial_lock_path(const Sweep *sweep, const Trial *trial);
bool trial_is_live(const Trial *trial);
bool trial_has_finished(const Trial *trial);
/* Whether a signal from outside has ended its script, which is no fault of its settings. */
bool trial_was_killed(const Trial *trial);
/* A pruned trial that someone has resumed no longer counts as pruned. */
bool trial_is_pruned(const Trial *trial);
/* A run's state, or "waiting", "pruned" or "diverged". */
const char *trial_state(const Trial *trial);
/* Returns the score so far, or NaN for a trial that has failed. */
double trial_score(const Sweep *sweep, const Trial *trial);
/* Whether the first score is the better. NaN is the worst. */
bool sweep_prefers(const Sweep *sweep, double score, double other);

/* ranking.c */

/* Returns the best trial, preferring finished ones, or NULL if none has a score. With several
 * seeds, it is the best trial of the settings that have the best mean. */
const Trial *sweep_best(const Sweep *sweep);
/* Returns the sweep's own metrics: the best trial's or, with folds, the mean over that trial's
 * folds. */
Metrics sweep_metrics(const Sweep *sweep, const Trial *best);
/* Returns the closing remarks, or "". With several seeds or folds, they give the winner's mean,
 * spread and lead. For a script, they say where its files are. */
Path sweep_verdict(const Sweep *sweep);
/* Returns an object with "sweep", "best" and "trials". With seeds or folds, it also has the "mean"
 * and "spread" of the winner's metrics. */
json_t *sweep_report(const Sweep *sweep);
/* Finds a run as catalog_find does, but gives a sweep's best trial in place of the sweep. */
bool sweep_find_model(const char *name, Path *run, Error *error);

/* The table of trials has these columns, then one for each varied key, and with seeds the mean. */
enum { TRIAL_NAME, TRIAL_STATE, TRIAL_SCORE, TRIAL_STEP, TRIAL_SETTINGS };
size_t sweep_columns(const Sweep *sweep);
/* Returns a cell as printable text. A NULL trial gives the column's heading. */
Label sweep_cell(const Sweep *sweep, const Trial *trial, size_t column);
/* Fills `order` with the trials' indices. By score, those that have finished come first. */
void sweep_sort(const Sweep *sweep, size_t column, size_t *order);

#endif
