/* The fixed buckets of a gradient histogram: two per power of two on either side of a zero bucket.
 * Fixed edges need one pass and no range, and make histograms of different steps comparable. */
#ifndef STOKER_BASE_HISTOGRAM_H
#define STOKER_BASE_HISTOGRAM_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "engine/base/error.h"

enum {
    HISTOGRAM_LEAST_EXPONENT = -44, /* smaller magnitudes count as zero */
    HISTOGRAM_SIDE = 128,           /* up to 2^20; larger magnitudes go in the outermost bucket */
    HISTOGRAM_BUCKETS = 2 * HISTOGRAM_SIDE + 1,
};

/* The statistics cover only the finite values. */
typedef struct Histogram {
    double min, max, sum, sum_squares;
    uint64_t nonfinite;
    uint64_t counts[HISTOGRAM_BUCKETS];
} Histogram;

/* The bucket of a finite value. */
static inline ANY_DEVICE int histogram_bucket(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 23 & 0xFF) - 127;
    int past_root_two = (bits & 0x7FFFFF) > 0x3504F3;
    int away = 2 * (exponent - HISTOGRAM_LEAST_EXPONENT) + past_root_two + 1;
    away = away < 0 ? 0 : away > HISTOGRAM_SIDE ? HISTOGRAM_SIDE : away;
    return HISTOGRAM_SIDE + (bits >> 31 ? -away : away);
}

static inline double histogram_right_edge(int bucket)
{
    int away = bucket - HISTOGRAM_SIDE;
    if (away >= 0)
        return exp2(HISTOGRAM_LEAST_EXPONENT + 0.5 * away);
    return -exp2(HISTOGRAM_LEAST_EXPONENT + 0.5 * (-away - 1));
}

#endif
