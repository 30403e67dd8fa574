/* The baseline: the scores of a model that ignores its inputs. It predicts the mean, or each class
 * or token with its frequency in training. */
#ifndef STOKER_EVAL_BASELINE_H
#define STOKER_EVAL_BASELINE_H

#include "engine/eval/evaluator.h"

/* Scores the baseline on the held-out rows or, if there are none, on the training rows. It
 * overwrites the learner's batch. A program's own data gets no baseline. */
bool baseline_compute(Metrics *baselines, const Evaluator *evaluator, Learner *learner,
                      const Split *held_out, Error *error);

#endif
