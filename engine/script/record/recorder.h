/* Turning what a script's agent reports, and what the script prints, into its run's events and
 * status. */
#ifndef STOKER_SCRIPT_RECORD_RECORDER_H
#define STOKER_SCRIPT_RECORD_RECORDER_H

#include "engine/base/dictionary.h"
#include "engine/run/host/telling.h"
#include "engine/run/spark.h"
#include "engine/script/printed/steps.h"
#include "engine/script/record/forecast.h"
#include "engine/script/record/score.h"

enum { MOST_HELD = 2 };

typedef struct RecordedPoint {
    int64_t step;
    double value;
} RecordedPoint;

/* One of the script's own metrics. */
typedef struct Recorded {
    size_t points;
    RecordedPoint latest;
    bool is_logged;  /* the agent logs its exact values, so printed ones are only repeats */
    double flood_at; /* by the clock: the time of its latest point, once it has too many */

    /* The other members are about printed points. */
    RecordedPoint held[MOST_HELD]; /* the first points of an unfamiliar name, until it recurs */
    size_t held_count;
    bool held_may_be_settings; /* if so, only a line with the same words can confirm them */
    double first_value, first_rounding;
    int64_t epoch;                /* of the latest point */
    size_t line_points;           /* points from plain lines, and not from tables or JSON blocks */
    Label full_tag;               /* of the phrase that the curve belongs to */
    double rounding;              /* of the latest point, held or not */
    uint64_t shape, moves, block; /* the line's shape and the reader's counts at the latest point */
} Recorded;

typedef struct Recorder {
    LiveRun *run;
    int64_t step;
    int64_t first_step; /* 0, or the step that the run was resumed at */
    int64_t cooldown_start,
        finish_at; /* the agent decays the rate between these steps; 0 without a `finish` */
    bool is_muted; /* the script is in a run-up or a trial, of which nothing is recorded */
    bool has_points;
    bool has_updates;   /* an agent counts the steps; otherwise printed lines do */
    bool has_framework; /* Trainer or Lightning, whose progress bars only repeat what it logs */
    bool has_curve;     /* a metric has had two points */
    bool has_torch;     /* the script has imported torch */
    bool warned_of_flood;
    Dictionary tags;
    Recorded *metrics; /* one per tag */
    size_t capacity;
    Label loss_tag;          /* without updates, the printed metric that is taken as the loss */
    double first_group_loss; /* of the latest update */
    Spark spark;
    int64_t losses;
    Forecast forecast;
    Score score;

    PrintedReader reader;
    PrintedSteps printed_steps;
    uint64_t recap_shape;              /* the shape of the lines that repeat the history, or 0 */
    bool has_layer_types[MOST_GROUPS]; /* they have been logged for that group */
} Recorder;

/* Returns a recorder that goes on from the run's status. */
Recorder recorder_start(LiveRun *run);
void recorder_free(Recorder *recorder);

/* From here on an agent counts the steps. Steps that were counted from earlier printed lines are
 * dropped. */
void recorder_follow_updates(Recorder *recorder);
/* Whether the printed lines show a training that no optimizer reports. Once torch is imported, only
 * a printed loss shows that, because other numbers may come from loading the data. */
bool recorder_follows_printing(const Recorder *recorder);
/* These two take an agent's messages `group` and `metrics`. */
void recorder_add_update(Recorder *recorder, const json_t *update);
void recorder_add_metrics(Recorder *recorder, const json_t *message);
/* `step` is the agent's step when the line was printed. */
void recorder_add_line(Recorder *recorder, const char *line, int64_t step);
/* Returns the status's group of that name, adding it if it is new. Returns NULL if there are too
 * many groups. */
GroupRate *recorder_group(Recorder *recorder, const char *name);
/* Brings the rest of the status up to date. */
void recorder_show(Recorder *recorder);

/* Reads a whole number from an agent's message, clamped between 0 and a size that is safe to
 * compute with. */
int64_t recorder_count_at(const json_t *object, const char *key);

#endif
