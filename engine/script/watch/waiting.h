/* The finding `waiting`, for a script. The phases' shares (timing.h) tell that much of the time
 * goes to something other than training. A profile of a few seconds then finds the line. */
#ifndef STOKER_SCRIPT_WATCH_WAITING_H
#define STOKER_SCRIPT_WATCH_WAITING_H

#include <stdbool.h>

typedef struct Script Script;

typedef enum Slowness {
    SLOW_RANK,
    SLOW_VALIDATION,
    SLOW_SAVING,
    SLOW_DATA,
    SLOW_OTHER,
    SLOW_DEVICE,
    SLOW_KINDS
} Slowness;

/* Start from {0}. */
typedef struct Waiting {
    bool is_raised[SLOW_KINDS];
    bool is_profiling;
    /* Of timed seconds: when to profile again, after a profile that has shown nothing. */
    double rests_until;
} Waiting;

void waiting_watch(Script *script);

#endif
