/* What a run keeps for its validations, its epoch metrics, its rows' scores and its best weights.
 */
#ifndef STOKER_TRAIN_VALIDATOR_H
#define STOKER_TRAIN_VALIDATOR_H

#include "engine/eval/evaluator.h"
#include "engine/eval/row_scores.h"
#include "engine/train/state/best_weights.h"

/* Start from {0}. */
typedef struct Validator {
    Evaluator evaluator;
    MetricSums epoch;      /* over this epoch's training predictions */
    Metrics epoch_metrics; /* of the latest whole epoch */
    RowScores row_scores;
    BestWeights *best_weights; /* NULL unless the run is to end on its best weights */
    bool has_scored_fold;      /* the status then has the fold's metrics */
} Validator;

/* Free the validator even on failure. */
bool validator_open(Validator *validator, const Learner *learner, const Recipe *recipe,
                    Error *error);
void validator_free(Validator *validator);

#endif
