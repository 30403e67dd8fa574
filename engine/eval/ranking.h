/* The metrics of binary classification that depend on the order of the rows' scores. */
#ifndef STOKER_EVAL_RANKING_H
#define STOKER_EVAL_RANKING_H

#include "engine/eval/metric_sums.h"

/* Sorts totals->scored, which the other functions need. Returns false if a score is missing or
 * NaN. */
bool ranking_sort(const MetricSums *totals);
/* The probability that a positive outscores a negative, with a tie counting half. */
double ranking_auc(const MetricSums *totals);
/* The mean, over the positives, of the precision among the rows that score at least as high. */
double ranking_average_precision(const MetricSums *totals);
/* Sets the threshold that gives the best F1, and recounts the classes' sums with it. If no
 * threshold separates any rows, it is 0.5. */
void ranking_choose_threshold(MetricSums *totals);

#endif
