/* Finding validation examples that are also in the training data. */
#ifndef STOKER_DATA_REPEATS_H
#define STOKER_DATA_REPEATS_H

#include "engine/data/source.h"

/* A hash of an example's inputs, for a kind that has a `hash` or a `show` function. */
uint64_t repeats_hash(const Source *source, const Split *split, uint64_t example, bool mixed);
/* Warns if there are enough such examples to inflate the scores. It checks only a validation file,
 * or rows that were held out without regard to their copies. */
void repeats_warn(Source *source);

#endif
