/* Whether a resume is exact. The updates that it repeats were logged before, so their losses are
 * compared. A checkpoint at a stop has the next update's loss for the same purpose. */
#ifndef STOKER_SCRIPT_RERUN_PROOF_H
#define STOKER_SCRIPT_RERUN_PROOF_H

#include "engine/run/read/history.h"

typedef struct Script Script;

/* Start from {0}. */
typedef struct Proof {
    bool is_open;  /* the verdict is not final */
    bool is_told;  /* the user has heard that the resume is exact */
    Line expected; /* the earlier losses, from the update after the checkpoint on */
    size_t next;
    int64_t last_step;   /* of the losses that can be compared */
    char cause[256];     /* the likeliest cause of a difference, or "" */
    char simulator[128]; /* whose state is lost, so that equal losses prove nothing; or "" */
} Proof;

/* Reads the losses that a run has logged after the step that the script starts from. */
void proof_start(Script *script, const char *run);
/* Takes in the agent's account of what it has restored. */
void proof_hear_restored(Script *script, const json_t *account);
void proof_arrive(Script *script);
void proof_check(Script *script, int64_t step, double loss);
/* The user has changed the run's course, so only the next update's loss can still be the same. */
void proof_end_after_next(Script *script);
/* Gives the verdict on what has been compared so far. */
void proof_close(Script *script);
/* Ends the comparison with no verdict. */
void proof_drop(Script *script);

#endif
