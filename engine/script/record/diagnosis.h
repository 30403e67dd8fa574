/* What is wrong with a script: the findings and warnings that its agents send, and the alarms that
 * its updates set off.
 *
 * Any process of the script may send these two messages:
 *
 *     {"warning": TEXT, "id": "check-retired"}
 *     {"finding": {"id": "no-zero-grad", "step": 20, "summary": TEXT, "evidence": TEXT,
 *                  "fix": TEXT, "file": "train.py", "line": 41, "source": TEXT,
 *                  "explains": ["cut-short"]}}
 *
 * A finding needs only its id and summary. The run keeps the first one for each id, file and line.
 * `explains` lists the curve findings that `stoker why` should then leave out. It defaults to
 * lr-too-low, no-signal and cut-short. A finding that has no bearing on learning gives []. */
#ifndef STOKER_SCRIPT_RECORD_DIAGNOSIS_H
#define STOKER_SCRIPT_RECORD_DIAGNOSIS_H

#include "engine/run/host/alarms.h"
#include "engine/script/record/recorder.h"

/* The alarms of one optimizer. */
typedef struct OptimizerWatch {
    Alarms alarms;
    GradientWatch gradient;
    bool has_loss;
    bool has_signed_loss; /* it has been 0 or below, so its ratios mean nothing */
    Dictionary layer_names;
    GradientWatch *layers; /* one per name */
    size_t capacity;
} OptimizerWatch;

/* Start from {0}. */
typedef struct Diagnosis {
    Dictionary found;                       /* see finding_is_new */
    OptimizerWatch optimizers[MOST_GROUPS]; /* in the order of the status's groups */
    size_t tags_seen;                       /* how many of the recorder's have been looked at */
    bool has_rewards;                       /* one of them shows reinforcement learning */
} Diagnosis;

/* Takes a `finding` or a `warning`. Returns false for any other message. */
bool diagnosis_hear(Diagnosis *diagnosis, Recorder *recorder, const json_t *message);
/* Feeds the alarms with an update, after recorder_add_update has had it. */
void diagnosis_watch_update(Diagnosis *diagnosis, Recorder *recorder, const json_t *update);
/* Starts the alarms afresh, for another model or after a rollback. Findings stay. */
void diagnosis_restart_alarms(Diagnosis *diagnosis);
/* Learns which findings the previous host has stored, so that none is told twice. */
void diagnosis_take_over(Diagnosis *diagnosis, const char *run);
void diagnosis_free(Diagnosis *diagnosis);

#endif
