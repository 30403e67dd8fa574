/* How many trials fit in memory. Nothing says beforehand what a trial needs, so the first runs
 * alone until it has begun to train. Every trial is then assumed to need the largest footprint seen
 * so far. */
#ifndef STOKER_SRC_SWEEP_FOOTPRINT_H
#define STOKER_SRC_SWEEP_FOOTPRINT_H

#include "src/sweep/slots.h"

typedef struct Footprint {
    double room;        /* bytes that were available when the sweep began */
    double peak;        /* the most bytes that a worker and its descendants have held */
    double measured_at; /* by the clock */
    bool is_known;      /* a trial has begun to train */
} Footprint;

/* Measures the busy workers, unless it has done so lately. `has_trained` says that one of their
 * trials has made a step or has finished. */
void footprint_measure(Footprint *footprint, const Slots *slots, bool has_trained);
/* Returns how many trials fit, from 1 to `most`. It is `most` while the footprint is not known. */
size_t footprint_jobs(const Footprint *footprint, size_t most);

#endif
