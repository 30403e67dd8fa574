/* Progress as lines on standard error. They are read back from the run directory, so a pipe that no
 * one reads never holds up training. */
#ifndef STOKER_PLAIN_H
#define STOKER_PLAIN_H

#include "engine/run/status.h"

typedef struct Plain {
    Path run; /* follows the folder if it moves */
    RunStatus status;
    uint64_t offset; /* how much of run.log has been printed */
    double spoke_at, began_at;
    int64_t spoken_step;
    bool warnings_only; /* for a script, which shows its own progress */
} Plain;

/* Follows the run from the present end of its log. */
Plain plain_start(const char *run);
/* Prints the log's new lines and, now and then, how far the run is. */
void plain_follow(Plain *plain);

#endif
