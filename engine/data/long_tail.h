/* Telling genuine outliers of a regression target from those that look broken.
 *
 * A far value is genuine if a long tail leads up to it with no gap, as with incomes. It is also
 * genuine if the row's inputs explain it, as the cabin explains a business fare. */
#ifndef STOKER_DATA_LONG_TAIL_H
#define STOKER_DATA_LONG_TAIL_H

#include "engine/data/source.h"

/* Fills source->in_long_tail, if any training row has a far value. */
bool long_tail_find(Source *source, Error *error);

#endif
