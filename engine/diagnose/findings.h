/* Why a run is going wrong, and what to do about it. The diagnosis reads only the run's events and
 * status, so it also serves scripts and other tools' logs, as far as their curves allow. */
#ifndef STOKER_DIAGNOSE_FINDINGS_H
#define STOKER_DIAGNOSE_FINDINGS_H

#include "engine/run/read/stored_findings.h"
#include "engine/run/status.h"

/* Start from {0}. The order is: how the run died or halted, why a script is stuck or out of memory,
 * its mistakes, the other causes with the likeliest first, and why it is slow. */
typedef struct Findings {
    FindingList list;
    size_t ending_count; /* of the first findings, which only say how the run died or halted */
    char verdict[2048];  /* for a run with no findings: what was checked, and what could not be */
} Findings;

/* Replaces the findings. `run` is the folder. `status` is NULL for another tool's log. */
void findings_make(Findings *findings, const char *run, const History *history,
                   const RunStatus *status);
/* Reads the folder, and makes its findings. Free them whether or not this succeeds. */
bool findings_read(Findings *findings, const char *folder, Error *error);
void findings_free(Findings *findings);

/* The first finding that says more than how the run died or halted, or NULL. */
const Finding *findings_first_cause(const Findings *findings);
/* Whether an event is a warning that is only a symptom of one of the findings. */
bool findings_explain(const Findings *findings, const Note *note);

/* Reads which mistakes a script's agent has looked for: an object that has, for each id, "" or
 * why it has not. It is NULL for any other run, and the caller frees it. */
json_t *findings_read_checks(const char *run);
/* Appends a line for each reason, as in "Not checked: a and b, because the model is compiled." */
void findings_append_unchecked(char *out, size_t size, const json_t *checks);

/* Makes a status's `trouble` the finding's evidence. */
void finding_quote_trouble(Finding *finding, const char *trouble);

#endif
