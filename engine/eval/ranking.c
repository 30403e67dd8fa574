#include "engine/eval/ranking.h"

#include <math.h>
#include <stdlib.h>

#define LARGEST_LOGIT 30.0 /* its probability is still short of 1 */

static int by_falling_score(const void *a, const void *b)
{
    float x = ((const Scored *)a)->score, y = ((const Scored *)b)->score;
    return (x < y) - (x > y);
}

bool ranking_sort(const MetricSums *totals)
{
    if (!totals->rows || totals->rows > totals->scored_room || isnan(totals->sums[SUM_LOGLOSS]))
        return false;
    qsort(totals->scored, totals->rows, sizeof(Scored), by_falling_score);
    return true;
}

/* The rows at or above some score, with counts of those that tie at that score. Start from {0}. */
typedef struct Cut {
    size_t rows;
    double positives, tied_positives, tied_negatives;
} Cut;

static bool lower_cut(const MetricSums *totals, Cut *cut)
{
    const Scored *scored = totals->scored;
    size_t start = cut->rows;
    cut->tied_positives = 0;
    for (; cut->rows < totals->rows &&
           (cut->rows == start || scored[cut->rows].score == scored[start].score);
         cut->rows++)
        cut->tied_positives += scored[cut->rows].positive;
    cut->tied_negatives = (double)(cut->rows - start) - cut->tied_positives;
    cut->positives += cut->tied_positives;
    return cut->rows > start;
}

double ranking_auc(const MetricSums *totals)
{
    Cut cut = {0};
    double wins = 0;
    while (lower_cut(totals, &cut))
        wins += cut.tied_negatives * (cut.positives - cut.tied_positives / 2);
    double pairs = cut.positives * ((double)cut.rows - cut.positives);
    return pairs > 0 ? wins / pairs : NAN;
}

double ranking_average_precision(const MetricSums *totals)
{
    Cut cut = {0};
    double sum = 0;
    while (lower_cut(totals, &cut))
        sum += cut.tied_positives * cut.positives / (double)cut.rows;
    return cut.positives > 0 ? sum / cut.positives : NAN;
}

void ranking_choose_threshold(MetricSums *totals)
{
    double *negative = metric_sums_of(totals, 0), *positive = metric_sums_of(totals, 1);
    Cut cut = {0}, best = {0};
    double best_f1 = 0;
    totals->threshold = 0.5;
    while (lower_cut(totals, &cut) && cut.rows < totals->rows) {
        double f1 = 2 * cut.positives / ((double)cut.rows + positive[SUM_ACTUAL]);
        double logit =
            ((double)totals->scored[cut.rows - 1].score + totals->scored[cut.rows].score) / 2;
        if (f1 > best_f1 && fabs(logit) < LARGEST_LOGIT) {
            best_f1 = f1;
            best = cut;
            totals->threshold = 1 / (1 + exp(-logit));
        }
    }
    if (!best.rows)
        return;
    positive[SUM_PREDICTED] = (double)best.rows;
    positive[SUM_HITS] = best.positives;
    negative[SUM_PREDICTED] = (double)(totals->rows - best.rows);
    negative[SUM_HITS] = negative[SUM_ACTUAL] - ((double)best.rows - best.positives);
}
