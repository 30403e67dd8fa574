/* A thread beside a hosted run, for what must not hold the run up: it records the machine and the
 * git checkout, and then sends the run's news to the user's places. */
#ifndef STOKER_SRC_COMPANION_H
#define STOKER_SRC_COMPANION_H

#include <pthread.h>

#include "engine/run/status.h"
#include "src/notify/places.h"

/* Set `places`, and leave the rest zero. */
typedef struct Companion {
    Places places;
    Path run, folder;
    RunStatus status;
    pthread_t thread;
    int wake;
    bool is_started;
} Companion;

/* Records the machine at once, and follows the run until companion_finish. */
void companion_start(Companion *companion, const char *run, bool takes_over);
/* Call this when the run has ended. It sends the last news, which takes a few seconds at most. */
void companion_finish(Companion *companion);

#endif
