/* Where a run's time goes. Built-in runs and scripts count the seconds of the same phases, and this
 * turns them into the curves time/PHASE and the shares in the status. */
#ifndef STOKER_RUN_TIME_SHARES_H
#define STOKER_RUN_TIME_SHARES_H

#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/run/events.h"

#define TAG_TIME "time/%s"               /* in percent */
#define TAG_RANK_TIME "time/rank_%zu/%s" /* the same for each rank, if there are several */

/* The agent's timing/clock.py has those up to TIME_WAITING, in this order. */
typedef enum TimePhase {
    TIME_DATA,
    TIME_FORWARD,
    TIME_BACKWARD, /* in a script, this includes waiting for the other ranks' gradients */
    TIME_OPTIMIZER,
    TIME_VALIDATION,
    TIME_SAVING,
    TIME_OTHER,
    TIME_WAITING, /* for the other ranks; in a script, only in the collectives that it calls itself
                   */
    TIME_GPU, /* the engine queues a whole update at once, so there it stands for three phases */
    TIME_PHASES,
} TimePhase;

typedef struct PhaseTimes {
    double of[TIME_PHASES];
} PhaseTimes;

/* One rank's. Start from {0}. */
typedef struct TimeShares {
    PhaseTimes recent;   /* seconds, of which the older ones fade over some minutes */
    PhaseTimes unlogged; /* seconds since the curves' latest point */
    double seconds;      /* in all */
} TimeShares;

const char *time_phase_name(TimePhase phase);
double phase_times_total(const PhaseTimes *times);

void time_shares_add(TimeShares *shares, const PhaseTimes *seconds);
/* Of the recent time, from 0 to 1. All are 0 if there has been none. */
PhaseTimes time_shares_recent(const TimeShares *shares);
/* The seconds between two points of a curve that goes by the clock. They grow with the run. */
double time_between_points(double elapsed_seconds);

/* The next point of each of a rank's curves. The scalars point at the tags. */
typedef struct TimePoints {
    Label tags[2 * TIME_PHASES];
    Scalar scalars[2 * TIME_PHASES];
    size_t count;
} TimePoints;

/* Fills `points` and returns true if it is time for a point. A run that is too short for any gets
 * one at its last sample. Rank 0's curves are also the run's. */
bool time_shares_take(TimeShares *shares, size_t rank, size_t ranks, bool is_last,
                      TimePoints *points);

/* The form in the status: an object with each share that is not 0, or NULL if there is none. */
json_t *time_shares_to_json(const PhaseTimes *shares);
PhaseTimes time_shares_from_json(const json_t *object);

#endif
