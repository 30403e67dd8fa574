#include "engine/train/job/job.h"

#include <malloc.h>
#include <stdlib.h>

#include "engine/backend/gpu.h"
#include "engine/run/directory.h"
#include "engine/train/job/launch.h"
#include "engine/train/job/loop.h"
#include "engine/train/job/piped_data.h"

static Trainer *trainer_of(const Job *job)
{
    return ((const Steering *)job->worker)->trainer;
}

static bool take_folder(Job *job, CommandQueue *queue, Error *error)
{
    const TrainRequest *request = job->request;
    Steering *steering = job->worker;
    if (!(steering->trainer = memory_array(1, sizeof(Trainer), error)))
        return false;
    if (request->kind != JOB_NEW &&
        !(status_read(request->origin, &job->status, error) &&
          status_needs_model(request->origin, &job->status, "fork or replay", error)))
        return false;
    const char *refusal = request->kind == JOB_NEW ? "" : job->status.refusals[ABILITY_FORK];
    if (*refusal)
        return error_input(
            error, "%s has nothing to go on from, because %s; give the command that made it again",
            request->origin, refusal);
    if (request->kind == JOB_RESUME) {
        job->run = path_format("%s", request->origin);
        return live_run_reopen(&job->live, job->run.text, &job->status, queue, error);
    }
    const char *name = request->kind == JOB_NEW ? request->recipe->name
                       : request->name          ? request->name
                                                : job->status.name;
    return live_run_create(&job->live, &job->run, request->run_dir, name, queue, error);
}

static bool prepare(Job *job, Error *error)
{
    const TrainRequest *request = job->request;
    Steering *steering = job->worker;
    Trainer *trainer = steering->trainer;
    steering->rung = request->rung;
    trainer->run = &job->live;
    trainer->learner.supplied = request->supplied;
    trainer->learner.ranks = request->ranks;
    if (request->kind != JOB_NEW)
        return request->kind == JOB_RESUME ||
               run_record_origin(job->run.text, request->origin, error);
    trainer->recipe = *request->recipe;
    *request->recipe = (Recipe){0};
    /* From here on, a run that is killed can be resumed. */
    return journal_set_recipe(&trainer->journal, &trainer->recipe, error) &&
           trainer_write_settings(trainer, error);
}

static bool before_turn(Job *job, Error *error)
{
    const TrainRequest *request = job->request;
    if (request->kind == JOB_NEW && !piped_data_keep(trainer_of(job), error))
        return false;
    job->device = text_label("%s", request->device);
    job->gpus = job->queued && gpu_is_likely() ? gpu_count(&(Error){0}) : 0;
    return true;
}

static bool start(Job *job, Error *error)
{
    TrainRequest request = *(const TrainRequest *)job->request;
    request.device = job->device.text;
    return launch(job->worker, &request, &job->status, error);
}

static void work(Job *job)
{
    Trainer *trainer = trainer_of(job);
    trainer_flush(trainer, FILE_ATOMIC, &(Error){0});
    loop_run(job->worker);
    callbacks_notify(trainer, BEFORE_WAIT);
    trainer_publish(trainer);
}

/* This waits for the last status, so that no kill can leave an unfinished run with no checkpoint.
 */
static void discard_checkpoints(Job *job)
{
    if (job->status.state == RUN_FINISHED && trainer_of(job)->recipe.checkpoint.discard)
        checkpoints_prune(job->live.path.text, 0, -1, -1);
}

static void release(Job *job)
{
    Trainer *trainer = trainer_of(job);
    steering_free(job->worker);
    if (trainer)
        trainer_free(trainer);
    free(trainer);
#ifdef __GLIBC__
    malloc_trim(0); /* a dashboard may stay open for days */
#endif
}

static const RunKind train_kind = {
    .controls = &steering_controls,
    .worker_bytes = sizeof(Steering),
    .take_folder = take_folder,
    .prepare = prepare,
    .before_turn = before_turn,
    .start = start,
    .work = work,
    .after_end = discard_checkpoints,
    .release = release,
};

bool train_job_prepare(Job *job, const TrainRequest *request, CommandQueue *queue, Error *error)
{
    *job = (Job){&train_kind, request, .queued = request->queued};
    return job_prepare(job, queue, error);
}
