/* Why a run is going wrong, and what to do about it. It reads only the run's events and status, so
 * it also serves scripts and other tools' logs, with the findings that their curves allow. */
#ifndef STOKER_DIAGNOSE_FINDINGS_H
#define STOKER_DIAGNOSE_FINDINGS_H

#include "engine/diagnose/symptoms.h"

/* In the order in which they are reported: one explains away those after it more often than the
 * reverse. */
typedef enum Cause {
    CAUSE_LR_TOO_HIGH,
    CAUSE_BAD_ROWS,
    CAUSE_LABEL_LEAK,
    CAUSE_SPLIT_OVERLAP,
    CAUSE_LR_TOO_LOW,
    CAUSE_NO_SIGNAL,
    CAUSE_OVERFITTING,
    CAUSE_CUT_SHORT,
    CAUSE_WAITING,
    CAUSES
} Cause;

enum { REMEDY_WORDS = 2, REMEDY_WORD_BYTES = 288 };

typedef enum RemedyKind {
    REMEDY_ADVICE, /* nothing that a command could do */
    REMEDY_STEER,  /* commands of `ctl` */
    REMEDY_RESUME, /* these three: with settings */
    REMEDY_FORK,
    REMEDY_RETRAIN, /* a new run of the run's own recipe */
} RemedyKind;

typedef struct Remedy {
    RemedyKind kind;
    char words[REMEDY_WORDS][REMEDY_WORD_BYTES]; /* commands, or settings; "" for none */
    int64_t from;                                /* a fork's checkpoint */
    char advice[200];                            /* what it does: "roll back and try rates" */
} Remedy;

typedef struct Finding {
    Cause cause;
    int64_t step; /* at which it began */
    char summary[160], evidence[400];
    Remedy remedy;
} Finding;

typedef struct Findings {
    Finding items[CAUSES]; /* the likeliest first */
    size_t count;
} Findings;

/* `status` is NULL for another tool's log. */
void findings_make(Findings *findings, const char *run, const History *history,
                   const RunStatus *status);
/* The same, reading the folder first. */
bool findings_read(Findings *findings, const char *folder, Error *error);
/* "lr-too-high" */
const char *cause_name(Cause cause);
/* Whether a warning is only a symptom of the finding. */
bool finding_explains(const Finding *finding, const char *warning);
/* The remedy as a shell's command line for the run of that name, or else its advice. */
Path finding_fix(const Finding *finding, const char *name, const char *run);

/* For the rules of this folder. Each fills the finding but for its cause, or returns false. */
typedef bool (*Rule)(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_lr_too_high(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_lr_too_low(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_bad_rows(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_label_leak(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_split_overlap(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_no_signal(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_overfitting(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_cut_short(Finding *finding, const Symptoms *symptoms, const char *run);
bool rule_waiting(Finding *finding, const Symptoms *symptoms, const char *run);

#define FINDING_WRITE(field, ...) text_format((field), sizeof(field), __VA_ARGS__)
Remedy remedy_make(RemedyKind kind, const char *advice, const char *first, const char *second);

static inline bool symptoms_are_live(const Symptoms *symptoms)
{
    return symptoms->status && state_is_live(symptoms->status->state);
}

#endif
