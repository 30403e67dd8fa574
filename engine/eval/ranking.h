/* The metrics of two classes that depend on the order of the rows' scores. */
#ifndef STOKER_EVAL_RANKING_H
#define STOKER_EVAL_RANKING_H

#include "engine/eval/metric_sums.h"

/* Sorts totals->scored, for the rest. False if the scores are not all there, or not all numbers. */
bool ranking_sort(const MetricSums *totals);
/* The probability that a positive outscores a negative, with a tie counting half. */
double ranking_auc(const MetricSums *totals);
/* The mean, over the positives, of the precision among the rows that score at least as high. */
double ranking_average_precision(const MetricSums *totals);
/* Sets the threshold that gives the best F1, and counts the classes' sums again by it. Where no
 * threshold would part the rows, it is a half. */
void ranking_choose_threshold(MetricSums *totals);

#endif
