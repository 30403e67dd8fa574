/*
 * The thread that detects dead ranks and passes failures on. An empty message is a heartbeat, and
 * any other message reports a failure. Silence is counted in heartbeats, not by the clock, so a job
 * that is suspended as a whole continues afterwards.
 */
#include <stdlib.h>
#include <time.h>

#include "engine/base/memory.h"
#include "engine/distributed/ranks.h"

#define TICK_SECONDS 0.05
#define USUAL_TIMEOUT 30
enum { TICKS_PER_BEAT = 10 };

void ranks_sleep(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static bool is_partner(const Ranks *ranks, int other)
{
    return (ranks->rank == 0) != (other == 0);
}

/* Marks the ranks as broken, and tells the others. The caller holds the lock. */
static void mark_broken(Ranks *ranks, int culprit, const char *why, ErrorKind kind)
{
    if (ranks->broken)
        return;
    error_set(&ranks->failure, kind, "rank %d: %s", culprit, why);
    ranks->broken = true;
    for (int other = 0; other < ranks->size; other++)
        if (is_partner(ranks, other) && other != culprit)
            ranks->mpi->send(other, ranks->failure.message);
}

bool ranks_fail(Ranks *ranks, const Error *error)
{
    if (!ranks)
        return false;
    pthread_mutex_lock(&ranks->lock);
    mark_broken(ranks, ranks->rank, error->message, error->kind);
    pthread_mutex_unlock(&ranks->lock);
    return false;
}

bool ranks_check(Ranks *ranks, Error *error)
{
    if (!ranks || !ranks->broken)
        return true;
    *error = ranks->failure;
    return false;
}

static void listen_for_all(Ranks *ranks)
{
    char text[MESSAGE_BYTES];
    for (int from; (from = ranks->mpi->receive(text)) >= 0;) {
        ranks->silences[from] = 0;
        if (*text)
            mark_broken(ranks, from, strstr(text, ": ") ? strstr(text, ": ") + 2 : text,
                        ERROR_FAILED);
    }
}

static void beat(Ranks *ranks, double timeout)
{
    for (int other = 0; other < ranks->size; other++) {
        if (!is_partner(ranks, other))
            continue;
        if (++ranks->silences[other] * TICK_SECONDS * TICKS_PER_BEAT <= timeout) {
            ranks->mpi->send(other, "");
            continue;
        }
        mark_broken(
            ranks, other,
            text_label("no word from it for %g s; it has died, or is cut off", timeout).text,
            ERROR_FAILED);
        ranks->leaderless = other == 0;
    }
}

static void *watch(void *context)
{
    Ranks *ranks = context;
    double timeout = ranks_timeout("STOKER_RANK_TIMEOUT", USUAL_TIMEOUT);
    for (uint64_t tick = 1; !ranks->ending; tick++) {
        pthread_mutex_lock(&ranks->lock);
        listen_for_all(ranks);
        if (tick % TICKS_PER_BEAT == 0)
            beat(ranks, timeout);
        pthread_mutex_unlock(&ranks->lock);
        ranks_sleep(TICK_SECONDS);
    }
    return NULL;
}

bool ranks_start_watching(Ranks *ranks, Error *error)
{
    return (ranks->silences = memory_array((size_t)ranks->size, sizeof *ranks->silences, error)) &&
           (pthread_create(&ranks->watcher, NULL, watch, ranks) == 0 ||
            error_failed(error, "cannot start a thread"));
}
