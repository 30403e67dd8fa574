/* Writing all of a training's state into a checkpoint, and reading it back. */
#ifndef STOKER_TRAIN_STATE_TRAINING_STATE_H
#define STOKER_TRAIN_STATE_TRAINING_STATE_H

#include "engine/eval/metric_sums.h"
#include "engine/eval/row_scores.h"
#include "engine/optim/optimizer.h"
#include "engine/train/state/best_weights.h"
#include "engine/train/state/checkpoint.h"
#include "engine/train/state/journal.h"

/* All the members are borrowed. */
typedef struct TrainingState {
    Optimizer *optimizer; /* with its parameters and groups */
    MetricSums *epoch;
    RowScores *row_scores;
    BestWeights *best_weights; /* or NULL */
    Progress *progress;
    const Journal *journal;
} TrainingState;

/* Fills the scores, or clears them and returns false if the checkpoint has none for this data. */
bool training_state_read_scores(RowScores *scores, const Checkpoint *checkpoint);

/* Estimates the size of the state's checkpoint. */
double training_state_bytes(const TrainingState *state);
bool training_state_write(const TrainingState *state, const char *run, Error *error);
/* Restores everything except the journal. The checkpoint must have a `state`. */
bool training_state_read(const TrainingState *state, const Checkpoint *checkpoint, Error *error);

#endif
