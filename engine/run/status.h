/* status.json: all that a list of runs or a dashboard's heading shows. */
#ifndef STOKER_RUN_STATUS_H
#define STOKER_RUN_STATUS_H

#include "engine/base/metrics.h"
#include "engine/run/control/command.h"
#include "engine/run/time_shares.h"

enum { MOST_GROUPS = 16, SPARK_POINTS = 32 };

typedef enum RunState {
    RUN_STARTING,
    RUN_QUEUED,
    RUN_RUNNING,
    RUN_PAUSED,
    RUN_FINISHED,
    RUN_STOPPED,
    RUN_FAILED,
    RUN_LOST,
} RunState;

/* A parameter group's rate for the next update: lr = scheduled x manual. */
typedef struct GroupRate {
    char name[48];
    double lr, scheduled, manual;
} GroupRate;

/* An ability is something that a run may refuse: a command of any CommandKind, or one of these. */
enum { ABILITY_RESUME = COMMAND_KINDS, ABILITY_FORK, ABILITIES };

/* What a run's `trouble` is about, for code that must act on it. */
typedef enum TroubleKind {
    TROUBLE_OTHER,
    TROUBLE_NONFINITE,         /* a loss or gradient that was caught before the update */
    TROUBLE_NONFINITE_WEIGHTS, /* a loss or gradient that has reached the weights */
    TROUBLE_NO_ROOM,
    TROUBLE_OUT_OF_MEMORY, /* a script ran out of memory, or was killed as if it had */
    TROUBLE_USAGE,         /* a script has refused its arguments */
    TROUBLE_STUCK,         /* a live script has stopped making progress */
    TROUBLE_CRASHED,       /* a script has raised an exception, and waits at the Python prompt */
    TROUBLE_KINDS,
} TroubleKind;

/* The part of the status that only `stoker run` fills in. For other runs it is all empty. */
typedef struct ScriptStatus {
    char command[256];  /* the start of the command line, for display */
    double exit_status; /* NaN until the script has ended */
    double steps_per_second;
    bool wants_input;
    bool keeps_last;     /* the script ends on its last weights, so its score is the latest */
    int64_t output_read; /* bytes of output.log: a new host goes on from there */
} ScriptStatus;

/* Whether a script that was started again is on the course that it had before. */
typedef struct ResumeStatus {
    bool is_resumed;
    int64_t from;     /* the checkpoint's step */
    int64_t compared; /* repeated updates whose losses were the same */
    enum { EXACTNESS_UNKNOWN, EXACTNESS_EXACT, EXACTNESS_DIFFERS } exactness;
    char detail[384]; /* the verdict in words, or "" until there is one */
} ResumeStatus;

/* What a trainer knows that can help to explain its curves. A number is NaN if it is unknown. */
typedef struct RunFacts {
    bool pretrained, can_split_by, has_patience, is_language_model;
    double dropout;
    char leak[256];    /* columns that give the target away, as a list for a setting; or "" */
    char ignored[256]; /* data.ignore with those columns added */
    char dropped[256]; /* data.drop, or as much as fits */
    /* The error of predicting from those columns alone, over the baseline's error. */
    double leak_error;
    double overlap; /* the share of validation rows that are in training, if it is suspect */
    /* Unpaused time, and the parts of it that were not spent computing updates. */
    double seconds, data_seconds, validation_seconds, saving_seconds, preempted_seconds;
} RunFacts;

/* All text that is read from the file is made printable. */
typedef struct RunStatus {
    RunState state;
    char name[96], note[256];
    char phase[96];    /* what is going on besides updates: "reading a.csv", "validating" */
    char trouble[512]; /* why the run failed, or paused by itself */
    TroubleKind trouble_kind;
    char former_name[96]; /* the folder's name before it was renamed or deleted while live */
    char host[96], slurm_job[24]; /* the job is "" outside Slurm */
    int64_t pid;
    /* When the run began, its latest process began, and this was written. */
    double created, started, updated;

    int64_t step, steps, epoch, epochs, epoch_steps, examples;
    int64_t epoch_offset; /* added to the step, to place it in its epoch */
    bool by_epochs;       /* train.epochs, and not train.max_steps, sets the length */
    double train_seconds, elapsed_seconds, examples_per_second, tokens_per_second, eta_seconds;
    double flops_per_example; /* of matmuls, not counting those within attention */
    int64_t saved_step;
    double saved_time; /* NaN before the first checkpoint */

    char model[96], device[96], instruction_set[96], build[96];
    int64_t parameters, threads, ranks; /* `threads` is for each rank */
    bool own_ranks;                     /* started by --ranks, not by a launcher */
    double waiting_share;               /* the share of update time that the ranks spend waiting */
    double memory_bytes, cpu_percent;   /* of the host, or of all of a script's processes */
    PhaseTimes time;                    /* rank 0's shares of the last few minutes */

    double loss;
    double spark[SPARK_POINTS]; /* the training loss over the whole run */
    size_t spark_count;
    GroupRate groups[MOST_GROUPS];
    size_t group_count;
    Metrics metrics, test_metrics;
    Metrics baselines; /* the validation metrics of the baseline, which ignores the inputs */
    RunFacts facts;
    /* `headline` names the metric that is shown as the run's score. */
    char monitor[96], headline[48];
    int64_t best_step; /* 0: none */
    double best_headline;
    bool higher_is_better;
    double score; /* the monitor's value for `metrics`, which ranks a sweep's trials */
    bool score_rises;
    double rung;   /* the share of its length at which a trial has stopped itself, or NaN */
    bool is_sweep; /* a sweep's steps are its trials, and its metrics are its best trial's */

    ScriptStatus script;
    ResumeStatus resume;
    char refusals[ABILITIES][160]; /* why the host refuses each ability, or "" */

    bool elsewhere; /* the run is live on another machine; this is not stored */
} RunStatus;

const char *state_name(RunState state);

static inline bool state_is_live(RunState state)
{
    return state <= RUN_PAUSED;
}

static inline bool status_is_script(const RunStatus *status)
{
    return *status->script.command;
}

static inline const RunTraits *status_traits(const RunStatus *status)
{
    return run_traits(status->is_sweep           ? SWEEP_RUN
                      : status_is_script(status) ? SCRIPT_RUN
                                                 : BUILT_IN_RUN);
}

/* Whether the run keeps the weights of its best step. */
static inline bool status_keeps_best(const RunStatus *status)
{
    return *status->monitor || status_traits(status)->chooses_monitor;
}

static inline bool status_has_diverged(const RunStatus *status)
{
    return status->trouble_kind == TROUBLE_NONFINITE ||
           status->trouble_kind == TROUBLE_NONFINITE_WEIGHTS;
}

/* Why the run would refuse that ability now, or "". Besides what its host has published, this
 * covers a run that has ended, is still live, or is on another machine. */
const char *status_refusal(const RunStatus *status, int ability);

/* Returns the best step if the run has ended and kept its best weights, and otherwise 0. */
static inline int64_t status_kept_step(const RunStatus *status)
{
    bool ended = status->state == RUN_FINISHED || status->state == RUN_STOPPED;
    return ended && *status->monitor && !status_is_script(status) ? status->best_step : 0;
}

/* Fails for a script's run, because Stoker has no model to `verb`. */
bool status_needs_model(const char *run, const RunStatus *status, const char *verb, Error *error);
/* "12/400", or "12" if the length is not known. */
Label status_steps(const RunStatus *status);

/* Returns the status of a new run that this process is starting. */
RunStatus status_fresh(const char *name);
void status_claim(RunStatus *status);

/* A run that the file calls live, but whose process is gone, reads as lost. A script that has
 * outlived its host is still live: see engine/script/relay.h. */
bool status_read(const char *run, RunStatus *status, Error *error);
/* Whether the run is unfinished, and does not refuse a resume. */
bool status_may_resume(const RunStatus *status);
bool status_write(const char *run, const RunStatus *status, Durability durability, Error *error);
/* What `--json` prints. */
json_t *status_report(const char *run, const RunStatus *status);
/* "running on node7" */
Label status_state_text(const RunStatus *status);

/* "cpu x8", "4 ranks of cpu x2" */
Label status_devices(const RunStatus *status);
/* Returns the headline metric of the weights that the run would end with now. It is NaN before the
 * first validation. */
double status_kept_score(const RunStatus *status);
/* The same as text, such as "accuracy 0.8970", or "". */
Label status_headline(const RunStatus *status);

#endif
