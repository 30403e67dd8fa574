/* A new run's weights: random or model.pretrained's, and then model.init's over those. */
#ifndef STOKER_LEARNER_FIRST_WEIGHTS_H
#define STOKER_LEARNER_FIRST_WEIGHTS_H

#include "engine/learner/learner.h"

/* Adds what was loaded, skipped and left new to the source's notes. */
bool first_weights_set(Learner *learner, const Recipe *recipe, Error *error);

#endif
