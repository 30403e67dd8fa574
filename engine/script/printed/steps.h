/* The steps of a script that has no optimizer to report them: from the counters that it prints. */
#ifndef STOKER_SCRIPT_PRINTED_STEPS_H
#define STOKER_SCRIPT_PRINTED_STEPS_H

#include "engine/script/printed/printed.h"

/* Start from {0}. */
typedef struct PrintedSteps {
    bool joins_late;       /* the run was under way before the first line that is read */
    bool has_step_counter; /* the script prints steps, so its epochs are not the steps */
    bool counts_by_bar;
    Count bar;      /* the latest outer progress bar */
    Count counter;  /* the latest counter that has given a step */
    Count epoch;    /* the epoch in which that counter was printed */
    int64_t offset; /* the step at which that counter was 0 */
} PrintedSteps;

/* Returns the step of a line with no metrics, in a run that is at step `now`. Only a bar advances
 * it. */
int64_t steps_follow_bar(PrintedSteps *steps, const Printed *printed, int64_t now);
/* Returns the step of a line with metrics, which is `now` or later. `epoch` is the latest epoch
 * that was announced. */
int64_t steps_follow_line(PrintedSteps *steps, const Printed *printed, Count epoch, int64_t now);

#endif
