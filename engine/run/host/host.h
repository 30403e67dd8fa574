/* The live end of a run directory: its lock, and a service thread that answers the control socket
 * and writes the worker's events and status, so that they stay fresh through a slow update. */
#ifndef STOKER_RUN_HOST_HOST_H
#define STOKER_RUN_HOST_HOST_H

#include <stdatomic.h>

#include "engine/run/control.h"
#include "engine/run/host/folder.h"
#include "engine/run/status.h"

/* Start from {0}. */
typedef struct RunHost {
    CommandQueue *queue;
    bool locked, serving;
    int wake;
    pthread_t thread;
    ControlServer server;
    atomic_bool lost_socket; /* for the service thread to make again */
    atomic_bool lost_files;  /* for the worker to write again */

    pthread_mutex_t shared; /* guards these six, and is never held across I/O */
    RunStatus status;
    Buffer waiting;
    bool changed, closing;
    size_t watchers;
    Error failure; /* of the latest flush */

    pthread_mutex_t writing; /* guards the rest */
    RunFolder folder;        /* its `path` never changes, so any thread may read that */
    Label former_name;       /* of the folder, if it has had another */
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

/* Hands over the status, and the records, which may be NULL, leaving that buffer empty. */
void host_publish(RunHost *host, const RunStatus *status, Buffer *records);
/* Writes what has been published. What cannot be written now is kept for the next try. */
bool host_flush(RunHost *host, Durability durability, Error *error);
bool host_has_failed(RunHost *host, Error *failure);
bool host_is_watched(RunHost *host);
/* True once after the folder has been deleted. The new one has the status, the events and the log;
 * the rest is the worker's to write. */
bool host_has_lost_files(RunHost *host);

/* Stops the thread and the socket: nothing more is written unless flushed. */
void host_stop(RunHost *host);
/* Stops, and lets go of the lock. */
void host_close(RunHost *host);

#endif
