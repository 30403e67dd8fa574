/* The user's lines by time, in all of a script's processes. A signal makes each start a sampler
 * (the agent's timing/profile.py), which connects and sends rows until it is told to stop. A row
 * has:
 *
 *     file, line, source   the user's innermost line, or where a library's transform was made
 *     seconds, phase       the phase is a TimePhase
 *     callee               the library's function that the line has called, or the transform's
 * class is_transform, is_in_loop   the latter if the line is in the training loop's own function
 *     waits_for            "ranks", "process" or ""
 *
 * The host adds `rank` and `is_worker`. */
#ifndef STOKER_SCRIPT_WATCH_PROFILE_H
#define STOKER_SCRIPT_WATCH_PROFILE_H

#include "engine/run/control/command.h"
#include "engine/script/link/agents.h"
#include "engine/script/watch/signals.h"

enum { MOST_PROFILED = 128, ANY_PHASE = -1 };

/* Start from {0}. */
typedef struct Profile {
    double began_at, seconds, searched_at; /* `seconds` is 0 unless it is running */
    Processes processes;
    pid_t signalled[MOST_PROFILED];
    size_t signalled_count;
    json_t *rows;  /* an object; they stay after the end */
    Command asker; /* its `reply` is -1 if the profile is for a finding */
} Profile;

/* Which rows are meant. */
typedef struct RowFilter {
    int rank;
    bool of_workers;
    int phase;         /* a TimePhase, or ANY_PHASE */
    bool with_waiting; /* also the rows that wait for a worker, for work, or for the other ranks */
} RowFilter;

/* The handler of `profile`. `worker` is a Script. */
bool profile_command(void *worker, const Command *command, Error *outcome);
void profile_start(Script *script, double seconds);
void profile_hear(Script *script, Agent *agent, const json_t *message);
/* Signals new workers, and ends the profile when its time is over. */
void profile_watch(Script *script);
/* The first answers whoever asked, and the second also drops the rows. */
void profile_end(Script *script);
void profile_abandon(Script *script);

double profile_seconds(const Profile *profile, RowFilter filter);
/* Sums the rows by line. Returns a new array of rows, the longest first, each like the longest of
 * its line. */
json_t *profile_lines(const Profile *profile, RowFilter filter);

#endif
