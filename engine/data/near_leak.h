/* Finding the one column that all but gives the target away.
 *
 * Rows are sorted by the column, and each predicts its neighbour's target. A column is suspect when
 * that makes a small share of the errors of predicting from any row, and no other column comes
 * close: where many do well, the task is merely easy. */
#ifndef STOKER_DATA_NEAR_LEAK_H
#define STOKER_DATA_NEAR_LEAK_H

#include "engine/data/source.h"

enum { NEAR_LEAK_ROWS = 2000 };

/* One input's codes, beside the targets. */
typedef struct ColumnSample {
    const float *codes, *targets;
    size_t stride, rows;
} ColumnSample;

/* Start from {.source = ...}. */
typedef struct LeakSearch {
    Source *source;
    const char *name;    /* of the best so far */
    double best, second; /* 1 less the share of errors */
} LeakSearch;

void near_leak_offer(LeakSearch *search, const char *name, ColumnSample column, bool is_category);
/* Warns of the suspect, if there is one. */
void near_leak_conclude(const LeakSearch *search);

#endif
