/* Finding the few columns that almost give the target away.
 *
 * Rows are sorted by a column, and each row predicts its neighbour's target. A column is suspect if
 * that makes far fewer errors than predicting from a random row, and no other column comes close.
 * If many columns do well, the task is merely easy. Two good measurements can both do well, so
 * several columns are suspect only if the best of them is nearly exact. */
#ifndef STOKER_DATA_NEAR_LEAK_H
#define STOKER_DATA_NEAR_LEAK_H

#include "engine/data/source.h"

enum { NEAR_LEAK_ROWS = 2000, NEAR_LEAK_MOST_SUSPECTS = 4 };

/* One input's encoded values, `stride` floats apart, and the rows' targets. */
typedef struct ColumnSample {
    const float *codes, *targets;
    size_t stride, rows;
} ColumnSample;

typedef struct LeakCandidate {
    const char *name;
    double error; /* relative to predicting from a random row */
} LeakCandidate;

/* Start from {.source = ...}. */
typedef struct LeakSearch {
    Source *source;
    LeakCandidate best[NEAR_LEAK_MOST_SUSPECTS + 1]; /* so far, the lowest error first */
    size_t count;
} LeakSearch;

void near_leak_offer(LeakSearch *search, const char *name, ColumnSample column, bool is_category);
/* Warns of the suspect columns, and adds them to the source's suspicions. */
void near_leak_conclude(const LeakSearch *search);

#endif
