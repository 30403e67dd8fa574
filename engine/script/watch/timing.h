/* The seconds that each rank spends in each phase, from the agents' message
 *
 *     {"time": [SECONDS, ...], "step": 120, "places": {"loader": ..., "validation": ..., "saving":
 * ...}}
 *
 * Each of the places has a line. The training's loader also has its `workers`, and the
 * `start_seconds` that the first batches of its passes have taken. The other two have the `count`
 * of steps at which the script has done that, from `first_step` to `step`. Validations at an
 * epoch's end are not counted. */
#ifndef STOKER_SCRIPT_WATCH_TIMING_H
#define STOKER_SCRIPT_WATCH_TIMING_H

#include "engine/run/time_shares.h"
#include "engine/script/link/agents.h"

typedef struct Script Script;

typedef struct RankTiming {
    TimeShares shares;
    PhaseTimes total;               /* seconds */
    int heavy_reports[TIME_PHASES]; /* in which the phase had a large share */
    int64_t first_step, step;
    json_t *places;
} RankTiming;

/* Start from {0}. */
typedef struct Timing {
    RankTiming *ranks;
    size_t count, capacity;
    bool has_news;
} Timing;

void timing_hear(Script *script, int rank, const json_t *message);
/* Adds the points that are due to the curves. */
void timing_log(Script *script, bool is_last);
void timing_free(Timing *timing);

#endif
