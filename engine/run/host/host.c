#include "engine/run/host/host.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"
#include "engine/run/list/catalog.h"
#include "engine/run/list/ledger.h"
#include "engine/run/marks.h"

#define FLUSH_SECONDS 0.2
#define HEARTBEAT_SECONDS 5.0

enum { MOST_UNWRITTEN = 256 << 20 };

bool host_lock(RunHost *host, const char *run, CommandQueue *queue, Error *error)
{
    *host = (RunHost){
        .queue = queue,
        .wake = -1,
        .server.listener = -1,
        .shared = PTHREAD_MUTEX_INITIALIZER,
        .writing = PTHREAD_MUTEX_INITIALIZER,
    };
    return host->locked = run_folder_take(&host->folder, run, error);
}

static void measure_usage(RunHost *host, RunStatus *status)
{
    double now = machine_clock(), cpu = machine_cpu_seconds();
    if (now - host->usage.clock >= 1) {
        host->usage.percent = 100 * (cpu - host->usage.cpu_seconds) / (now - host->usage.clock);
        host->usage.clock = now;
        host->usage.cpu_seconds = cpu;
    }
    status->cpu_percent = host->usage.percent;
    status->memory_bytes = machine_resident_bytes();
}

static bool write_events(RunHost *host, Durability durability, Error *error)
{
    if (!host->events.open)
        return true;
    bool ok = file_write(&host->events, host->unwritten.data, host->unwritten.length, error);
    if (ok || host->unwritten.length > MOST_UNWRITTEN)
        buffer_truncate(&host->unwritten, 0);
    return ok && (durability == FILE_ATOMIC || file_sync(&host->events, error));
}

static void guard_folder(RunHost *host, int64_t step)
{
    RunFolder *folder = &host->folder;
    Path before = folder->place, events = host->events.path;
    FolderChange change = run_folder_check(folder);
    if (change == FOLDER_SAME)
        return;
    if (change != FOLDER_REPAIRED && !*host->former_name.text)
        text_printable(host->former_name.text, sizeof host->former_name.text,
                       path_name(before.text).text);
    catalog_enter(folder->place.text);
    ledger_move(before.text, folder->place.text);
    host->written_at = -INFINITY;
    if (change == FOLDER_RENAMED) {
        run_log(folder->path.text, "the run's folder is now %s", folder->place.text);
        return;
    }
    if (host->events.open) {
        file_close(&host->events);
        file_open(&host->events, events.text, &(Error){0});
    }
    Error news;
    if (change == FOLDER_REPLACED)
        error_set(&news, ERROR_NONE, "%s was deleted, with its checkpoints; the run goes on in %s",
                  before.text, folder->place.text);
    else
        error_set(&news, ERROR_NONE,
                  "the run's lock or one of its logs was deleted, and has been put back");
    run_log(folder->path.text, RUN_LOG_WARNING "%s", news.message);
    json_t *marks = json_pack("{ss}", MARK_ID, "folder-deleted");
    events_text_after(&host->unwritten, step, TAG_WARNING, news.message, 0, marks);
    json_decref(marks);
    host->lost_socket = host->lost_files = true;
}

bool host_flush(RunHost *host, Durability durability, Error *error)
{
    pthread_mutex_lock(&host->writing);
    pthread_mutex_lock(&host->shared);
    RunStatus status = host->status;
    bool due = host->changed || durability == FILE_DURABLE;
    host->changed = false;
    buffer_append(&host->unwritten, host->waiting.data, host->waiting.length);
    buffer_truncate(&host->waiting, 0);
    pthread_mutex_unlock(&host->shared);

    if (host->guards_folder)
        guard_folder(host, status.step);
    TEXT_COPY(status.former_name, host->former_name.text);
    due |= machine_clock() - host->written_at >= HEARTBEAT_SECONDS;

    /* The events are written first, so that a reader who sees a step in the status also finds its
     * points. */
    bool ok = write_events(host, durability, error);
    if (due) {
        if (state_is_live(status.state)) {
            status.updated = machine_time();
            if (!status_is_script(&status)) /* whose own processes are measured instead */
                measure_usage(host, &status);
        }
        bool written = status_write(host->folder.path.text, &status, durability, error);
        host->written_at = written ? machine_clock() : 0;
        ok = ok && written;
    }
    pthread_mutex_lock(&host->shared);
    host->failure = ok ? (Error){0} : *error;
    pthread_mutex_unlock(&host->shared);
    pthread_mutex_unlock(&host->writing);
    return ok;
}

static void *serve(void *context)
{
    RunHost *host = context;
    double next_flush = 0;
    for (bool closing = false; !closing;) {
        if (machine_clock() >= next_flush) {
            next_flush = machine_clock() + FLUSH_SECONDS;
            host_flush(host, FILE_ATOMIC, &(Error){0});
        }
        if (atomic_exchange(&host->lost_socket, false))
            control_listen_again(&host->server, host->folder.path.text);
        control_serve(&host->server, host->queue, host->wake, MAX(0, next_flush - machine_clock()));
        pthread_mutex_lock(&host->shared);
        host->watchers = control_watchers(&host->server);
        closing = host->closing;
        pthread_mutex_unlock(&host->shared);
    }
    return NULL;
}

bool host_serve(RunHost *host, const RunStatus *status, Error *error)
{
    host->usage.clock = machine_clock();
    host->usage.cpu_seconds = machine_cpu_seconds();
    host_publish(host, status, NULL);
    if (!control_listen(&host->server, host->folder.path.text, error) ||
        !host_flush(host, FILE_ATOMIC, error))
        return false;
    catalog_enter(host->folder.place.text);
    host->guards_folder = true;
    host->wake = eventfd(0, EFD_CLOEXEC);
    int failure = host->wake < 0 ? errno : pthread_create(&host->thread, NULL, serve, host);
    host->serving = !failure;
    return host->serving || error_failed(error, "cannot start a thread: %s", strerror(failure));
}

bool host_open_events(RunHost *host, int64_t next_step, Error *error)
{
    pthread_mutex_lock(&host->writing);
    events_version(&host->unwritten);
    events_start(&host->unwritten, next_step);
    bool ok = events_open_file(&host->events, host->folder.path.text, error) &&
              write_events(host, FILE_ATOMIC, error);
    run_folder_hold_logs(&host->folder);
    pthread_mutex_unlock(&host->writing);
    return ok;
}

void host_publish(RunHost *host, const RunStatus *status, Buffer *records)
{
    pthread_mutex_lock(&host->shared);
    host->status = *status;
    host->changed = true;
    if (records) {
        buffer_append(&host->waiting, records->data, records->length);
        buffer_truncate(records, 0);
    }
    pthread_mutex_unlock(&host->shared);
}

bool host_has_failed(RunHost *host, Error *failure)
{
    pthread_mutex_lock(&host->shared);
    bool failed = host->failure.kind != ERROR_NONE;
    if (failed)
        *failure = host->failure;
    pthread_mutex_unlock(&host->shared);
    return failed;
}

bool host_is_watched(RunHost *host)
{
    pthread_mutex_lock(&host->shared);
    bool watched = host->watchers > 0;
    pthread_mutex_unlock(&host->shared);
    return watched;
}

bool host_has_lost_files(RunHost *host)
{
    return host->lost_files && atomic_exchange(&host->lost_files, false);
}

void host_stop(RunHost *host)
{
    if (host->serving) {
        pthread_mutex_lock(&host->shared);
        host->closing = true;
        pthread_mutex_unlock(&host->shared);
        eventfd_write(host->wake, 1);
        pthread_join(host->thread, NULL);
        host->serving = false;
    }
    host->guards_folder = false;
    if (host->server.listener >= 0) {
        control_close(&host->server, host->folder.path.text);
        catalog_leave(host->folder.place.text);
    }
}

void host_close(RunHost *host)
{
    if (!host->locked)
        return;
    host_stop(host);
    if (host->wake >= 0)
        close(host->wake);
    file_close(&host->events);
    buffer_free(&host->waiting);
    buffer_free(&host->unwritten);
    run_folder_release(&host->folder);
    host->locked = false;
}
