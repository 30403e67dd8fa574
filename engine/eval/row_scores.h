/* How badly each training row has been predicted, over all of training.
 *
 * In classification, a row's score is the best other logit minus its own (Pleiss et al. 2020),
 * squeezed into -1 to 1. In regression it is the standardised error, and for a sentence it is the
 * loss. A wrong label scores high for as long as the model resists it. A row's Nth visit has a
 * weight of 1/N, so that this still shows after the row has been memorised. */
#ifndef STOKER_EVAL_ROW_SCORES_H
#define STOKER_EVAL_ROW_SCORES_H

#include "engine/learner/learner.h"

#define ROW_SCORES_TENSOR "rows.scores"
enum { ROW_SCORES_MOST_ROWS = 10000000 };

/* Checkpoints hold these as they are. */
typedef struct RowScore {
    float sum, weight, visits;
    float guess; /* the best other class at the latest visit, or the sum of the predicted numbers */
} RowScore;

/* Start from {0}. It stays empty if examples are generated, masked afresh, or too many. */
typedef struct RowScores {
    RowScore *rows;
    size_t count;
} RowScores;

bool row_scores_init(RowScores *scores, const Source *source, Error *error);
void row_scores_clear(RowScores *scores);
/* Adds the learner's latest training pass. */
void row_scores_add(RowScores *scores, const Learner *learner);

#endif
