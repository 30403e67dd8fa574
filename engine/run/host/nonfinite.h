/* The policy train.on_nonfinite: what follows a loss or gradient that is not finite. Every kind of
 * run that makes updates uses this one, and stoker.cfg(5) describes it. */
#ifndef STOKER_RUN_HOST_NONFINITE_H
#define STOKER_RUN_HOST_NONFINITE_H

#include "engine/run/host/obey.h"

enum { MOST_SKIPS_IN_A_ROW = 100 };

typedef struct Nonfinite {
    const char *cause;        /* "non-finite loss in update 27, first in layer 2" */
    bool has_reached_weights; /* it was seen after the update, which is too late to skip it */
    bool is_skipped_already;  /* by a GPU, so it cannot be let through */
    bool is_out_of_reach;     /* the training cannot be steered, so a warning is all there can be */
    bool is_skip_ordered;     /* the user has already continued past this update */
    bool can_roll_back;       /* there is a state to go back to */
    int64_t skipped_in_a_row; /* updates just before this one */
} Nonfinite;

typedef enum NonfiniteOutcome {
    NONFINITE_IGNORED, /* the update goes ahead, as it would without Stoker */
    NONFINITE_SKIPPED, /* the step counts, but no weight moves */
    NONFINITE_HELD,    /* the run has been paused, rolled back or failed */
} NonfiniteOutcome;

/* Logs a warning, and follows the policy, which is the value of train.on_nonfinite. */
NonfiniteOutcome nonfinite_handle(LiveRun *run, const char *policy, const Nonfinite *nonfinite);
/* Call this while the run is paused. It fails the run if nobody has answered such a pause in time.
 */
void nonfinite_check_pause(LiveRun *run);

#endif
