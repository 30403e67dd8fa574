#include "engine/train/job/job.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/train/job/launch.h"

static bool choose_folder(Job *job, RunStatus *status, Error *error)
{
    const JobRequest *request = &job->request;
    if (request->kind != JOB_NEW && !status_read(request->origin, &job->status, error))
        return false;
    if (request->kind == JOB_RESUME) {
        job->run = path_format("%s", request->origin);
        *status = job->status;
        status_claim(status);
        return !state_is_live(job->status.state) ||
               error_input(error, "%s is already %s; watch it with `stoker attach %s`",
                           job->run.text, status_state_text(&job->status).text, job->run.text);
    }
    const char *name = request->kind == JOB_NEW ? request->recipe->name : job->status.name;
    *status = status_fresh(*name && *name != '.' && !strchr(name, '/') ? name : "run");
    job->made_folder = !request->run_dir || !path_exists(request->run_dir);
    return run_create(&job->run, request->run_dir, status->name, error);
}

/* Puts things back as they were before a job that could not begin. */
static void leave_no_trace(Job *job)
{
    static const char *const ours[] = {RUN_STATUS,      RUN_JOURNAL, RUN_RECIPE, RUN_LOG,
                                       RUN_CHECKPOINTS, "assets",    RUN_LOCK};
    const char *run = job->trainer->run.text;
    Error ignored;
    host_stop(&job->trainer->host);
    if (job->request.kind == JOB_RESUME) {
        status_write(run, &job->status, FILE_DURABLE, &ignored);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        file_remove(path_join(run, ours[i]).text, &ignored);
    Listing listing = folder_list(run);
    for (size_t i = 0; i < listing.count; i++)
        if (events_is_file_name(listing_name(&listing, i)))
            file_remove(path_join(run, listing_name(&listing, i)).text, &ignored);
    listing_free(&listing);
    if (job->made_folder)
        rmdir(run);
}

static void release(Job *job)
{
    trainer_free(job->trainer);
    free(job->trainer);
    job->trainer = NULL;
#ifdef __GLIBC__
    malloc_trim(0); /* a dashboard may stay open for days */
#endif
}

bool job_prepare(Job *job, const JobRequest *request, CommandQueue *queue, Error *error)
{
    *job = (Job){.request = *request};
    Trainer *trainer = job->trainer = memory_array(1, sizeof *trainer, error);
    if (!trainer)
        return false;
    trainer->queue = queue;
    trainer->learner.supplied = request->supplied;
    trainer->learner.ranks = request->ranks;
    trainer->ending = RUN_RUNNING;
    trainer->steering.stop.reply = -1;
    bool locked = choose_folder(job, &trainer->status, error) &&
                  host_lock(&trainer->host, job->run.text, queue, error);
    bool ok = locked;
    trainer->run = trainer->host.path;
    if (ok && request->kind == JOB_NEW) {
        trainer->recipe = *request->recipe;
        *request->recipe = (Recipe){0};
        /* From here on, a run that is killed can be resumed. */
        ok = journal_set_recipe(&trainer->journal, &trainer->recipe, error) &&
             trainer_write_settings(trainer, error);
    }
    TEXT_COPY(trainer->status.phase, "starting");
    if (ok && host_serve(&trainer->host, &trainer->status, error))
        return true;
    if (locked)
        leave_no_trace(job);
    release(job);
    return false;
}

static void close_run(Job *job)
{
    Trainer *trainer = job->trainer;
    RunStatus *status = &trainer->status;
    Error error;
    host_stop(&trainer->host);
    trainer_publish(trainer);
    status->state = trainer->ending;
    status->updated = machine_time();
    status->memory_bytes = machine_resident_bytes();
    if (trainer->ending != RUN_FAILED)
        status->trouble[0] = '\0';
    if (!trainer_flush(trainer, FILE_DURABLE, &error)) {
        trainer_fail(trainer, &error);
        status->state = RUN_FAILED;
    }
    job->status = *status;
    /* Only now: no kill may leave a run that has neither finished nor a checkpoint. */
    if (status->state == RUN_FINISHED && trainer->recipe.checkpoint.discard)
        checkpoints_prune(trainer->run.text, 0, -1);
}

bool job_run(Job *job, Error *error)
{
    Trainer *trainer = job->trainer;
    CommandQueue *queue = trainer->queue;
    bool ok = job->began = launch(trainer, job, error);
    if (job->began) {
        trainer_fit(trainer);
        close_run(job);
        ok = trainer->ending != RUN_FAILED;
        *error = trainer->failure;
    } else {
        leave_no_trace(job);
    }
    /* Whoever asked to stop hears of it once the lock is free, and so can resume at once. */
    Command command = trainer->steering.stop;
    release(job);
    Label stopped =
        text_label("%s at step %" PRId64, state_name(job->status.state), job->status.step);
    command_answer(&command, ok, ok ? stopped.text : error->message);
    for (queue_close(queue); queue_take(queue, &command, 0);)
        command_answer(&command, ok && command.kind == COMMAND_STOP, "the run has ended");
    return ok;
}
