/* A stored histogram from any tool, converted to the fixed buckets of engine/base/histogram.h. */
#ifndef STOKER_RUN_READ_SNAPSHOT_H
#define STOKER_RUN_READ_SNAPSHOT_H

#include "engine/base/histogram.h"

enum { SNAPSHOT_WHOLE = UINT16_MAX };

typedef struct Snapshot {
    int64_t step;
    double norm;                        /* the root of the values' sum of squares */
    uint16_t shares[HISTOGRAM_BUCKETS]; /* out of SNAPSHOT_WHOLE; at least 1 if not empty */
} Snapshot;

/* Start from {0}. */
typedef struct Binning {
    double counts[HISTOGRAM_BUCKETS], total;
    double sum_squares; /* estimated from the edges */
} Binning;

/* Spreads `count` values evenly from `left` to `right`. */
void binning_add(Binning *binning, double left, double right, double count);
Snapshot binning_finish(const Binning *binning, int64_t step);

#endif
