/* Finding validation examples that training has too. */
#ifndef STOKER_DATA_REPEATS_H
#define STOKER_DATA_REPEATS_H

#include "engine/data/source.h"

/* Warns if there are enough of them to flatter the scores. */
void repeats_warn(Source *source);

#endif
