/* Scoring a model on a whole split, as a recipe asks. */
#ifndef STOKER_EVAL_EVALUATOR_H
#define STOKER_EVAL_EVALUATOR_H

#include "engine/eval/metric_list.h"
#include "engine/eval/monitor.h"
#include "engine/eval/report.h"
#include "engine/learner/learner.h"

typedef struct Evaluator {
    MetricList metrics; /* those that the monitor names among them */
    Monitor monitor; /* without eval.monitor it picks no weights, and is the first metric or, for a
                        plateau, the loss */
} Evaluator;

bool evaluator_init(Evaluator *evaluator, const Recipe *recipe, const Task *task, Error *error);
/* `report` may be NULL. */
bool evaluator_run(const Evaluator *evaluator, Learner *learner, const Split *split,
                   Metrics *metrics, EvalReport *report, Error *error);

#endif
