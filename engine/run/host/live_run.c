#include "engine/run/host/live_run.h"

#include <stdlib.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/run/host/restart.h"

static bool lock(LiveRun *run, const char *folder, CommandQueue *queue, Error *error)
{
    run->queue = queue;
    run->ending = RUN_RUNNING;
    run->stop.reply = -1;
    bool ok = host_lock(&run->host, folder, queue, error);
    run->path = run->host.folder.path;
    return ok;
}

bool live_run_create(LiveRun *run, Path *folder, const char *wanted, const char *name,
                     CommandQueue *queue, Error *error)
{
    *run = (LiveRun){.status =
                         status_fresh(*name && *name != '.' && !strchr(name, '/') ? name : "run"),
                     .made_folder = !wanted || !path_exists(wanted)};
    return run_create(folder, wanted, run->status.name, error) &&
           lock(run, folder->text, queue, error);
}

bool live_run_reopen(LiveRun *run, const char *folder, const RunStatus *before, CommandQueue *queue,
                     Error *error)
{
    *run = (LiveRun){.status = *before, .before = before};
    status_claim(&run->status);
    if (state_is_live(before->state))
        return error_input(error, "%s is already %s; watch it with `stoker attach %s`", folder,
                           status_state_text(before).text, folder);
    return lock(run, folder, queue, error);
}

bool live_run_take_over(LiveRun *run, const char *folder, const RunStatus *before,
                        CommandQueue *queue, Error *error)
{
    *run = (LiveRun){.status = *before, .before = before};
    run->status.pid = getpid();
    run->status.state = RUN_RUNNING; /* a pause ends with its host */
    live_run_forget_trouble(run);
    return lock(run, folder, queue, error);
}

bool live_run_open_events(LiveRun *run, int64_t next_step, Error *error)
{
    size_t before = run->records.length;
    restart_restate(run->path.text, next_step, &run->records, &run->notes);
    if (run->records.length > before)
        events_start(&run->records, next_step);
    return host_open_events(&run->host, next_step, error);
}

void live_run_restart(LiveRun *run, int64_t next_step)
{
    live_run_publish(run);
    host_flush(&run->host, FILE_ATOMIC, &(Error){0});
    restart_restate(run->path.text, next_step, &run->records, &run->notes);
    events_start(&run->records, next_step);
}

double live_run_tick(LiveRun *run)
{
    double now = machine_clock();
    double seconds = run->status.state == RUN_PAUSED ? 0 : now - run->ticked_at;
    run->ticked_at = now;
    if (state_is_live(run->status.state))
        run->status.state = run->paused ? RUN_PAUSED : RUN_RUNNING;
    return seconds;
}

void live_run_publish(LiveRun *run)
{
    host_publish(&run->host, &run->status, &run->records);
}

void live_run_forget_trouble(LiveRun *run)
{
    run->status.trouble[0] = '\0';
    run->status.trouble_kind = TROUBLE_OTHER;
    run->pause_deadline = 0;
}

void live_run_fail(LiveRun *run, const Error *error)
{
    if (run->ending == RUN_FAILED)
        return;
    run->ending = RUN_FAILED;
    run->failure = *error;
    run->failure.kind = ERROR_FAILED;
}

void live_run_locate(const LiveRun *run, Path *folder)
{
    Path place;
    if (realpath(run->path.text, place.text) &&
        !text_equal(place.text, path_absolute(folder->text).text))
        *folder = place;
}
