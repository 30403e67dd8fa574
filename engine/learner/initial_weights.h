/* A new run's weights: random or from model.pretrained, and then overwritten from model.init. */
#ifndef STOKER_LEARNER_INITIAL_WEIGHTS_H
#define STOKER_LEARNER_INITIAL_WEIGHTS_H

#include "engine/learner/learner.h"

/* Sets the weights. The source's notes say which tensors were loaded, skipped and left new. */
bool initial_weights_set(Learner *learner, const Recipe *recipe, Error *error);

#endif
