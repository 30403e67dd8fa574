/* Sharing the processors with other programs.
 *
 * Threads meet many times in a short update, and when one has lost its processor the rest wait for
 * it. One thread alone can then be three times as fast. So a run that is being preempted tries that
 * for a moment now and then, and keeps whichever is faster. Results are the same either way. */
#ifndef STOKER_LEARNER_CONTENTION_H
#define STOKER_LEARNER_CONTENTION_H

#include <stdbool.h>

/* Start from {0}. */
typedef struct Contention {
    bool serial;              /* the verdict: the next update should use one thread */
    bool is_trial;            /* the present measurement is of the other way */
    double examples, seconds; /* of the present measurement */
    double settled_speed;     /* examples a second before the trial */
    long preemptions;         /* when the measurement began */
    int lost_trials;          /* in a row; each doubles the time to the next */
} Contention;

/* Counts one update. `preemptions` gives the process's total so far. */
void contention_add(Contention *contention, double examples, double seconds,
                    long (*preemptions)(void));

#endif
