/* Which of a script's checkpoints are kept. Besides the newest few and those saved by hand, they
 * are the best by the monitor, the newest that can be resumed, and the last before trouble. */
#ifndef STOKER_SCRIPT_STATE_RETENTION_H
#define STOKER_SCRIPT_STATE_RETENTION_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Script Script;

/* The course of the training loss, which tells which checkpoint is the last before trouble. */
typedef struct LossWatch {
    int64_t count;       /* of losses since the training began, or was rolled back */
    double mean, lowest; /* a running mean, and the lowest that it has been */
    int64_t calm_step;   /* the latest update whose loss was near the lowest mean */
    bool is_troubled;    /* the latest loss was far above it */
} LossWatch;

void script_watch_loss(Script *script, double loss, int64_t step);
/* Deletes the checkpoints that are neither among the newest nor kept for a reason. */
void script_prune(Script *script);

#endif
