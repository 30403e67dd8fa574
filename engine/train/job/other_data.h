/* Whether a fork has been given other data, or only a copy of its origin's. */
#ifndef STOKER_TRAIN_JOB_OTHER_DATA_H
#define STOKER_TRAIN_JOB_OTHER_DATA_H

#include "engine/data/source.h"

/* `before` and `after` are the recipe without and with the fork's paths. If the data differs,
 * `assets` are changed into borrowed assets: see borrowed.h. */
bool other_data_find(bool *other, json_t *assets, const Recipe *before, const Recipe *after,
                     Error *error);

#endif
