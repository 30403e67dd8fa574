#include "engine/run/host/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/run/contents.h"
#include "engine/run/directory.h"
#include "engine/run/host/turn.h"

/* A run that has been taken over is running already. */
static bool serve(LiveRun *run, bool queued, Error *error)
{
    if (queued)
        run->status.state = RUN_QUEUED;
    TEXT_COPY(run->status.phase, run->status.state == RUN_STARTING ? "starting" : "");
    obey_update_refusals(run);
    return host_serve(&run->host, &run->status, error);
}

/* Puts the folder back as it was before this process took it. */
static void abandon(LiveRun *run)
{
    const char *folder = run->path.text;
    Error ignored;
    host_stop(&run->host);
    if (run->before) {
        status_write(folder, run->before, FILE_DURABLE, &ignored);
        return;
    }
    contents_remove(folder, RUN_WHOLE, &ignored);
    if (run->made_folder)
        rmdir(path_absolute(folder).text);
}

static void release(Job *job)
{
    LiveRun *run = &job->live;
    host_close(&run->host);
    buffer_free(&run->records);
    buffer_free(&run->answer);
    notes_free(&run->notes);
    job->kind->release(job);
    free(job->worker);
    job->worker = run->worker = NULL;
}

static bool starts_in_prepare(const Job *job)
{
    return job->kind->starts_quickly && !job->queued;
}

bool job_prepare(Job *job, CommandQueue *queue, Error *error)
{
    const RunKind *kind = job->kind;
    if (!(job->worker = memory_array(1, kind->worker_bytes, error)))
        return false;
    if (kind->take_folder(job, queue, error)) {
        job->live.controls = kind->controls;
        job->live.worker = job->worker;
        if (kind->prepare(job, error) && serve(&job->live, job->queued, error) &&
            (!starts_in_prepare(job) || kind->start(job, error)))
            return true;
        abandon(&job->live);
    }
    release(job);
    return false;
}

static void begin(LiveRun *run)
{
    run->status.state = RUN_RUNNING;
    run->status.phase[0] = '\0';
    run->ticked_at = machine_clock();
    obey_update_refusals(run);
}

/* Stops serving, and writes the last events and status to disk. */
static void end(Job *job)
{
    LiveRun *run = &job->live;
    RunStatus *status = &run->status;
    bool failed = run->ending == RUN_FAILED;
    Error error;
    host_stop(&run->host);
    status->state = run->ending;
    status->updated = machine_time();
    if (!status_is_script(status))
        status->memory_bytes = machine_resident_bytes();
    TEXT_COPY(status->trouble, failed ? run->failure.message : "");
    status->trouble_kind = failed ? run->failure_kind : TROUBLE_OTHER;
    obey_update_refusals(run);
    live_run_publish(run);
    if (!host_flush(&run->host, FILE_DURABLE, &error)) {
        live_run_fail(run, &error);
        status->state = RUN_FAILED;
    }
    live_run_locate(run, &job->run);
    job->status = *status;
}

static bool work(Job *job, Error *error)
{
    LiveRun *run = &job->live;
    begin(run);
    job->kind->work(job);
    end(job);
    if (job->kind->after_end)
        job->kind->after_end(job);
    *error = run->failure;
    if (job->has_exit_status)
        error->kind = (ErrorKind)job->exit_status;
    return error->kind == ERROR_NONE;
}

/* Nobody may be there to hear why a queued run did not start, so its folder stays and says why.
 * `failure` is NULL if it was stopped in the queue. */
static void end_unstarted(Job *job, const Error *failure)
{
    if (failure) {
        live_run_fail(&job->live, failure);
        run_log(job->live.path.text, "failed: %s", failure->message);
    }
    if (job->live.before)
        abandon(&job->live);
    else
        end(job);
}

/* The lock is free by now, so whoever asked for the stop can resume at once. `failure` is NULL if
 * there was none. */
static void answer_all(LiveRun *run, const Error *failure)
{
    Path ended =
        path_format("%s at step %" PRId64 "%s%s", state_name(run->ending), run->status.step,
                    *run->saved_note.text ? "; " : "", run->saved_note.text);
    command_answer(&run->stop, !failure, failure ? failure->message : ended.text);
    queue_close(run->queue);
    for (Command command; queue_take(run->queue, &command, 0);)
        command_answer(&command, !failure && command.kind == COMMAND_STOP, "the run has ended");
}

bool job_run(Job *job, Error *error)
{
    const RunKind *kind = job->kind;
    LiveRun *run = &job->live;
    bool ok = !kind->before_turn || kind->before_turn(job, error);
    bool cancelled = ok && job->queued && !turn_await(run, &job->device, job->gpus);
    bool started = ok && !cancelled && (starts_in_prepare(job) || kind->start(job, error));
    job->began = started || job->queued;
    ok = started ? work(job, error) : cancelled;
    if (!started && job->queued)
        end_unstarted(job, cancelled ? NULL : error);
    else if (!started)
        abandon(run);
    release(job);
    answer_all(run, (started ? run->ending == RUN_FAILED : !ok) ? error : NULL);
    return ok;
}
