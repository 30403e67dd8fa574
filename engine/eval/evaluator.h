/* Evaluating a model on a whole split, as a recipe asks. Validation, the test at the end of a run
 * and `stoker eval` all use this. */
#ifndef STOKER_EVAL_EVALUATOR_H
#define STOKER_EVAL_EVALUATOR_H

#include "engine/eval/metric_list.h"
#include "engine/eval/monitor.h"
#include "engine/eval/report.h"
#include "engine/learner/learner.h"

typedef struct Evaluator {
    MetricList metrics; /* includes those that the monitor names */
    /* Without eval.monitor, this picks no best weights. It is then the first metric after the loss
     * or, for the plateau schedule, the loss itself. */
    Monitor monitor;
    double threshold; /* eval.threshold, if it is given; else NaN */
} Evaluator;

bool evaluator_init(Evaluator *evaluator, const Recipe *recipe, const Task *task, Error *error);
/* Adopts the threshold that a validation has chosen, unless eval.threshold is given. */
void evaluator_keep_threshold(Evaluator *evaluator, const Metrics *validation);
/* `report` may be NULL. */
bool evaluator_run(const Evaluator *evaluator, Learner *learner, const Split *split,
                   Metrics *metrics, EvalReport *report, Error *error);

#endif
