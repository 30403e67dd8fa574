/* Printing a stored batch, for `stoker ctl RUN batch`. */
#ifndef STOKER_SRC_BATCH_OUTPUT_H
#define STOKER_SRC_BATCH_OUTPUT_H

#include "engine/base/json.h"

/* Images are in colour on a terminal that can show them, and otherwise in ASCII. */
void output_batch(const json_t *batch);

#endif
