/*
 * Detects contention for the processors, and switches to one thread when that is faster.
 *
 * Threads synchronise many times in a short update, and if one is preempted the rest wait for it. A
 * single thread can then be three times as fast. So a run that is being preempted now and then
 * probes the other mode for a moment, and keeps whichever is faster. Results are the same in both
 * modes.
 */
#ifndef STOKER_LEARNER_CONTENTION_H
#define STOKER_LEARNER_CONTENTION_H

#include <stdbool.h>

/* Start from {0}. */
typedef struct Contention {
    bool serial;              /* the next update should use one thread */
    bool is_probe;            /* the current measurement is a probe of the other mode */
    double examples, seconds; /* totals of the current measurement */
    double settled_speed;     /* examples per second before the probe */
    long preemptions;         /* the count when the measurement began */
    int lost_probes;          /* consecutive; each doubles the time to the next probe */
} Contention;

/* Records one update, and may change `serial`. `preemptions` returns the process's total so far. */
void contention_add(Contention *contention, double examples, double seconds,
                    long (*preemptions)(void));

#endif
