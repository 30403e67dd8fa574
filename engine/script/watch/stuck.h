/* The finding `stuck`: no update, batch or output for far longer than the run has ever taken.
 *
 * Silence alone proves nothing, since a validation or a compiler may be silent for long. So after
 * train.stuck_seconds the stacks are read, and what the processes are doing decides how much longer
 * to wait: docs/inside.md has the table. */
#ifndef STOKER_SCRIPT_WATCH_STUCK_H
#define STOKER_SCRIPT_WATCH_STUCK_H

#include <stdbool.h>
#include <stdint.h>

#include "engine/script/process/process_tree.h"

typedef struct Script Script;

/* Start from {0}. All times are by the clock. */
typedef struct Silence {
    double began_at, watched_at;
    uint64_t progress;  /* a sum of counters, which changes when anything happens */
    double longest[2];  /* of the earlier silences: in usual work, and in work that may take long */
    bool may_take_long; /* this one is of the second kind */
    double look_after;  /* its length at the next look; 0 before the first */
    Processes earlier;  /* at `earlier_at`, to tell which of them compute */
    double earlier_at, earlier_io;
    bool has_beaten; /* it began after the first update, and is not a part of the start-up */
    bool is_stuck;
    char refusal[160]; /* for the commands that need a barrier */
} Silence;

/* Call it at each turn of the host's loop, after listening. */
void stuck_watch(Script *script);
/* The script goes on, or is started again. */
void stuck_forget(Script *script);

#endif
