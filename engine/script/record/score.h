/* A script's monitor, which is the metric that scores the run, and its best value so far. */
#ifndef STOKER_SCRIPT_RECORD_SCORE_H
#define STOKER_SCRIPT_RECORD_SCORE_H

#include "engine/run/status.h"

/* Start from {0}. */
typedef struct Score {
    Label wanted;  /* the name that the user or the script's framework has chosen, or "" */
    int direction; /* 1 if `wanted` should rise, -1 if it should fall, 0 to judge by its name */

    char tag[96]; /* of the metric that is followed, or "" */
    int64_t step; /* of its latest value; 0 for none */
    double value;
    int64_t best_step; /* 0 for none */
    double best;
} Score;

/* Call this for every point of every metric that the script prints or logs. It sets the status's
 * headline. */
void score_follow(Score *score, RunStatus *status, const char *tag, double value, int64_t step);
/* For a host that takes a run over. It updates the score from the status, which may be newer. */
void score_go_on(Score *score, const RunStatus *status);
/* Whether `value` is finite, and better than `other`, which may be NaN. */
bool score_is_better(const RunStatus *status, double value, double other);

/* Stores the followed metric and its values, but not `wanted` or `direction`. */
json_t *score_to_json(const Score *score);
void score_from_json(Score *score, const json_t *object);

#endif
