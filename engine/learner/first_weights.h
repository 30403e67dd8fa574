/* model.init: first weights from an earlier run or a file. */
#ifndef STOKER_LEARNER_FIRST_WEIGHTS_H
#define STOKER_LEARNER_FIRST_WEIGHTS_H

#include "engine/learner/learner.h"

/* Loads over the new weights, and adds to the source's notes what was loaded, skipped and left new.
 */
bool starting_point_load(Learner *learner, const Recipe *recipe, Error *error);

#endif
