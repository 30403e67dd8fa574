/* A language model's replies to a few of the data's prompts, the same ones each time. */
#ifndef STOKER_EVAL_SAMPLES_H
#define STOKER_EVAL_SAMPLES_H

#include "engine/learner/learner.h"

/* Appends an event with a table of the prompts and replies. */
bool samples_log(Learner *learner, int64_t step, Buffer *records, Error *error);

#endif
