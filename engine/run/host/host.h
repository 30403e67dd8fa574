/* The writing end of a live run's folder: its lock, and a service thread. That thread answers the
 * control socket and writes the worker's events and status, so that they stay fresh during a slow
 * update. */
#ifndef STOKER_RUN_HOST_HOST_H
#define STOKER_RUN_HOST_HOST_H

#include <stdatomic.h>

#include "engine/run/control/control.h"
#include "engine/run/host/folder.h"
#include "engine/run/status.h"

/* Start from {0}. */
typedef struct RunHost {
    CommandQueue *queue;
    bool locked, serving;
    int wake;
    pthread_t thread;
    ControlServer server;
    atomic_bool lost_socket; /* the service thread must make the socket again */
    atomic_bool lost_files;  /* the worker must write its files again */

    pthread_mutex_t shared; /* guards the next six members; never held across I/O */
    RunStatus status;
    Buffer waiting;
    bool changed, closing;
    size_t watchers;
    Error failure; /* of the latest flush */

    pthread_mutex_t writing; /* guards the rest */
    RunFolder folder;        /* its `path` never changes, so any thread may read that */
    Label former_name;       /* the folder's first name, if it has been renamed */
    bool guards_folder;
    File events;
    Buffer unwritten;
    double written_at;
    struct {
        double clock, cpu_seconds, percent;
    } usage;
} RunHost;

/* Takes the lock. Close the host if this succeeds. */
bool host_lock(RunHost *host, const char *run, CommandQueue *queue, Error *error);
/* Opens the socket, writes the status and starts the thread. */
bool host_serve(RunHost *host, const RunStatus *status, Error *error);
/* Opens a new event file, whose records begin at `next_step`. */
bool host_open_events(RunHost *host, int64_t next_step, Error *error);

/* Hands the status and the records to the service thread, and empties `records`. `records` may be
 * NULL. */
void host_publish(RunHost *host, const RunStatus *status, Buffer *records);
/* Writes what has been published. What cannot be written now is kept for the next try. */
bool host_flush(RunHost *host, Durability durability, Error *error);
bool host_has_failed(RunHost *host, Error *failure);
bool host_is_watched(RunHost *host);
/* Returns true once after the folder has been deleted. The new folder has the status, the events
 * and the log. The worker must write the other files again. */
bool host_has_lost_files(RunHost *host);

/* Stops the thread and closes the socket. After this, only host_flush writes anything. */
void host_stop(RunHost *host);
/* Stops the host, and releases the lock. */
void host_close(RunHost *host);

#endif
