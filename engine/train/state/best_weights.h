/* The copy of a run's best weights so far. A large model's copy is kept in a nameless file in the
 * run's folder, so that it takes no memory. If that file cannot be made or written, memory serves
 * instead. */
#ifndef STOKER_TRAIN_STATE_BEST_WEIGHTS_H
#define STOKER_TRAIN_STATE_BEST_WEIGHTS_H

#include "engine/nn/weights.h"

typedef struct BestWeights {
    const Parameters *parameters;
    float *memory; /* stays untouched, and so costs nothing, while the file has the copy */
    int file;      /* or -1 */
    Path folder;   /* where the file may be made, or "" */
} BestWeights;

/* Returns NULL when out of memory. */
BestWeights *best_weights_open(const Parameters *parameters, Error *error);
void best_weights_close(BestWeights *best);

/* Copy from the model's weights, and back to them. */
void best_weights_keep(BestWeights *best);
bool best_weights_restore(BestWeights *best, Error *error);
/* Adds the copy's tensors to a set that is to be written. */
void best_weights_list(BestWeights *best, TensorSet *set, const char *prefix);

#endif
