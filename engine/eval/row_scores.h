/* How badly each training row has been predicted, over all of training.
 *
 * A class's score is minus its margin, the best other logit less its own (Pleiss et al. 2020), with
 * a bound on its size. A number's is its standardised error, and a sentence's its loss. A wrong
 * label scores high for as long as the model resists it. A row's Nth visit weighs 1/N, so that this
 * still shows after many epochs in which it was memorised. */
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

/* Start from {0}. It stays empty where examples are generated, masked afresh, or too many. */
typedef struct RowScores {
    RowScore *rows;
    size_t count;
} RowScores;

bool row_scores_init(RowScores *scores, const Source *source, Error *error);
void row_scores_clear(RowScores *scores);
/* Takes in the learner's latest training pass. */
void row_scores_add(RowScores *scores, const Learner *learner);

#endif
