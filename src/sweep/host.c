#include "src/sweep/host.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/control/abilities.h"
#include "engine/run/directory.h"
#include "engine/sweep/halving.h"
#include "src/sweep/files/mirror.h"
#include "src/sweep/files/placing.h"
#include "src/sweep/plan.h"
#include "src/sweep/scheduler.h"

#define REST_SECONDS 0.05
#define ROOM_SECONDS 2.0 /* between tries on a disk that seems to have room */
#define LEAST_ROOM 1e6
#define ROOM_PER_PARAMETER 64 /* a few checkpoints */

static void release(Job *job)
{
    Scheduler *scheduler = job->worker;
    slots_close(&scheduler->slots);
    for (size_t i = 0; scheduler->watches && i < scheduler->sweep.count; i++)
        trials_forget_curves(&scheduler->watches[i]);
    sweep_close(&scheduler->sweep);
    free(scheduler->watches);
    free(scheduler->busy);
    free(scheduler->held);
    dictionary_free(&scheduler->metrics);
}

/* The plan of a script is private, because its command may hold a token. */
static bool write_plan(const Scheduler *scheduler, const json_t *plan, Error *error)
{
    Path path = path_join(scheduler->run->path.text, RUN_SWEEP);
    return json_object_get(plan, "command") ? json_write_private_file(path.text, plan, error)
                                            : json_write_file(path.text, plan, FILE_DURABLE, error);
}

/* plan_enter changes the working folder. This changes it back, because the run's path is relative
 * to it. */
static bool check_trust(const json_t *plan, bool trusted, Error *error)
{
    Path here = path_absolute(".");
    bool ok = plan_enter(plan, trusted, error);
    return (chdir(here.text) == 0 || error_failed(error, "cannot go back to %s", here.text)) && ok;
}

static bool take_folder(Job *job, CommandQueue *queue, Error *error)
{
    const SweepRequest *request = job->request;
    const Options *options = request->options;
    const char *origin = request->origin;
    json_t *plan = request->plan;
    Scheduler *scheduler = job->worker;
    scheduler->run = &job->live;
    if (!slots_open(&scheduler->slots, &scheduler->sweep, plan, options->device, options->jobs,
                    options->threads, error) ||
        !check_trust(plan, !origin || options->trust, error))
        return false;
    Label name = options->name ? text_label("%s", options->name)
                               : text_label("%.70s-sweep", json_text_at(plan, "name"));
    job->run = path_format("%s", origin ? origin : "");
    return origin ? status_read(origin, &job->status, error) &&
                        live_run_reopen(scheduler->run, origin, &job->status, queue, error)
                  : live_run_create(scheduler->run, &job->run, options->run_dir, name.text, queue,
                                    error);
}

static bool prepare(Job *job, Error *error)
{
    const SweepRequest *request = job->request;
    Scheduler *scheduler = job->worker;
    LiveRun *run = scheduler->run;
    size_t count = json_array_size(json_object_get(request->plan, "trials"));
    run->status.is_sweep = true;
    run->status.steps = (int64_t)count;
    return (request->origin || write_plan(scheduler, request->plan, error)) &&
           sweep_open(&scheduler->sweep, run->path.text, request->plan, error) &&
           (scheduler->watches = memory_array(count, sizeof(TrialWatch), error)) &&
           (scheduler->busy = memory_array(count, sizeof(bool), error)) &&
           (scheduler->held = memory_array(count, sizeof(bool), error));
}

static bool start(Job *job, Error *error)
{
    return live_run_open_events(&job->live, 1, error);
}

/* Returns the monitor's name as a trial's metrics spell it, such as "map" for valid/mAP. */
static Label headline_among(const Sweep *sweep, const Metrics *metrics)
{
    const char *name = sweep->monitor.text;
    name += text_starts_with(name, "valid/") ? strlen("valid/") : 0;
    for (size_t i = 0; sweep->of_script && i < metrics->count; i++)
        if (strcasecmp(metrics->items[i].name, name) == 0)
            return text_label("%s", metrics->items[i].name);
    return sweep->monitor;
}

static void publish(void *worker)
{
    Scheduler *scheduler = worker;
    const Sweep *sweep = &scheduler->sweep;
    RunStatus *status = &scheduler->run->status;
    double work = 0;
    status->elapsed_seconds += live_run_tick(scheduler->run);
    status->step = status->examples = 0;
    for (const Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++) {
        status->step += trial_has_finished(trial) || trial_is_pruned(trial) || *trial->trouble;
        status->examples += trial->status.examples;
        status->parameters = MAX(status->parameters, trial->status.parameters);
        work += trial_has_finished(trial)
                    ? 1
                    : (double)trial->status.step /
                          (double)MAX(trial->status.steps, trial->status.step + 1);
    }
    status->eta_seconds =
        work > 0 ? status->elapsed_seconds * fmax(0, halving_work(sweep) / work - 1) : NAN;
    text_format(status->model, sizeof status->model, "sweep, %zu job%s%s", scheduler->slots.allowed,
                text_plural(scheduler->slots.allowed),
                scheduler->slots.by_slurm ? " of Slurm's" : "");
    const Trial *best = sweep_best(sweep);
    status->metrics = best ? sweep_metrics(sweep, best) : (Metrics){0};
    Label headline = headline_among(sweep, &status->metrics);
    if (best && !metrics_find(&status->metrics, headline.text))
        metrics_add(&status->metrics, headline.text, "", trial_score(sweep, best));
    TEXT_COPY(status->headline, headline.text);
    status->higher_is_better = sweep->maximise;
    live_run_publish(scheduler->run);
    if (scheduler->has_news)
        scheduler->has_news = !sweep_write_trials(sweep, &(Error){0});
}

static bool pause_trials(void *worker, const Command *command, Error *outcome)
{
    Scheduler *scheduler = worker;
    (void)command;
    obey_pause(scheduler->run, outcome);
    /* A user's pause lasts even after the disk has room again. */
    live_run_forget_trouble(scheduler->run);
    trials_follow(scheduler);
    return obey_done(outcome, "paused");
}

static bool continue_trials(void *worker, const Command *command, Error *outcome)
{
    Scheduler *scheduler = worker;
    (void)command;
    obey_continue(scheduler->run, "continued", outcome);
    trials_follow(scheduler);
    trials_tell(scheduler, command_name(COMMAND_CONTINUE));
    return true;
}

static bool save_trials(void *worker, const Command *command, Error *outcome)
{
    trials_tell(worker, command_name(command->kind));
    return obey_done(outcome, "the live trials have been told to save");
}

static bool stop(void *worker, const Command *command, Error *outcome)
{
    return obey_stop(((Scheduler *)worker)->run, command, outcome);
}

static const char *resume_refusal(const void *worker)
{
    return ((const Scheduler *)worker)->run->ending == RUN_FINISHED ? REFUSAL_OF_FINISHED_SWEEP
                                                                    : "";
}

/* A sweep's messages belong to no update. */
static int64_t no_step(const void *worker)
{
    (void)worker;
    return 0;
}

static const RunControls controls = {
    .type = SWEEP_RUN,
    .abilities =
        {
            [COMMAND_PAUSE] = {pause_trials},
            [COMMAND_CONTINUE] = {continue_trials},
            [COMMAND_CHECKPOINT] = {save_trials},
            [COMMAND_STOP] = {stop},
            [ABILITY_RESUME] = {.refusal = resume_refusal},
        },
    .step = no_step,
    .publish = publish,
};

static void mind_the_disk(Scheduler *scheduler, double *paused_at)
{
    LiveRun *run = scheduler->run;
    double room = folder_room(run->path.text),
           enough = 2 * LEAST_ROOM + ROOM_PER_PARAMETER * (double)run->status.parameters;
    if (!run->paused && (scheduler->lacks_room || room < LEAST_ROOM)) {
        obey_pause_for(run, TROUBLE_NO_ROOM, "the disk is full", "it goes on once there is room");
        trials_follow(scheduler);
        *paused_at = machine_clock();
    } else if (run->status.trouble_kind == TROUBLE_NO_ROOM && room > enough &&
               machine_clock() - *paused_at > ROOM_SECONDS) {
        continue_trials(scheduler, NULL, &(Error){0});
    }
    scheduler->lacks_room = false;
}

/* Writes the plan again after the sweep's folder was deleted. Trials whose folders were deleted
 * start again. */
static void refill_folder(Scheduler *scheduler)
{
    write_plan(scheduler, scheduler->sweep.plan, &(Error){0});
    for (size_t i = 0; i < scheduler->sweep.count; i++) {
        Trial *trial = &scheduler->sweep.trials[i];
        sweep_refresh_trial(&scheduler->sweep, trial);
        if (!trial->exists)
            *trial =
                (Trial){trial->name, trial->settings, .status = trial->status, .script_score = NAN};
    }
    for (size_t i = 0; !path_exists(path_join(scheduler->run->path.text, RUN_TRIALS).text) &&
                       i < scheduler->slots.count;
         i++)
        slots_interrupt(&scheduler->slots, &scheduler->slots.items[i]);
    scheduler->has_news = true;
}

static void take_answers(Scheduler *scheduler)
{
    for (Slot *slot = scheduler->slots.items;
         slot < scheduler->slots.items + scheduler->slots.count; slot++) {
        Trial *trial = slot->is_done ? slot->trial : NULL;
        if (!trial)
            continue;
        const char *answer = slot->answer.data ? text_trim(slot->answer.data) : "";
        slot->trial = NULL;
        scheduler->watches[trial - scheduler->sweep.trials].was_cut_off = slot->has_died;
        trials_collect(scheduler, trial,
                       answer + (text_starts_with(answer, "stoker: ") ? strlen("stoker: ") : 0));
    }
}

static bool has_trained(const Slots *slots)
{
    for (const Slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        const Trial *trial = slot->trial;
        /* A status from before the trial was resumed says nothing about this process. */
        if (trial && trial->exists && trial->status.pid == slot->pid &&
            (slot->is_done ? trial->status.state != RUN_FAILED && trial->status.state != RUN_LOST
                           : trial->status.step > slot->first_step))
            return true;
    }
    return false;
}

static void limit_jobs(Scheduler *scheduler)
{
    Slots *slots = &scheduler->slots;
    Footprint *footprint = &scheduler->footprint;
    const char *run = scheduler->run->path.text;
    if (slots->count > 1 && scheduler->sweep.of_script && mirror_needs_turns(&scheduler->sweep)) {
        if (slots->allowed > 1)
            run_log(run,
                    "the script writes outside its working folder, so one trial runs at a time");
        slots_allow(slots, 1);
    } else if (slots->count > 1 && slots->fits_memory) {
        footprint_measure(footprint, slots, has_trained(slots));
        size_t fitting = footprint_jobs(footprint, slots->count);
        if (fitting < slots->allowed)
            run_log(run, "a trial takes %s of the %s of memory, so %zu run%s at a time",
                    number_bytes(footprint->peak).text, number_bytes(footprint->room).text, fitting,
                    fitting == 1 ? "s" : "");
        slots_allow(slots, fitting);
    }
}

static size_t jobs_now(const Scheduler *scheduler)
{
    return scheduler->slots.fits_memory && !scheduler->footprint.is_known
               ? 1
               : scheduler->slots.allowed;
}

/* Starts trials in the free slots. Returns whether any trial is running or still to run. */
static bool hand_out(Scheduler *scheduler)
{
    LiveRun *run = scheduler->run;
    size_t busy = 0;
    for (size_t i = 0; i < scheduler->sweep.count; i++)
        busy += scheduler->busy[i];
    for (Trial *next; run->ending == RUN_RUNNING &&
                      (next = halving_next(&scheduler->sweep, scheduler->busy, scheduler->held));
         busy++) {
        Slot *slot = scheduler->slots.items;
        Error error;
        if (run->paused || busy >= jobs_now(scheduler))
            return true;
        while (slot->trial)
            slot++;
        /* No trial may see the files that a stopped sweep has put in the user's folder. */
        if ((scheduler->sweep.of_script && !placing_withdraw(&scheduler->sweep, &error)) ||
            !slots_start(&scheduler->slots, slot, next, &error)) {
            live_run_fail(run, &error);
            break;
        }
        scheduler->busy[next - scheduler->sweep.trials] = true;
    }
    return busy > 0;
}

static void schedule_trials(Scheduler *scheduler)
{
    LiveRun *run = scheduler->run;
    Sweep *sweep = &scheduler->sweep;
    sweep_refresh(sweep);
    for (size_t i = 0; i < sweep->count; i++)
        trials_collect(scheduler, &sweep->trials[i], NULL);

    run_log(run->path.text, "%zu trial%s, %s%zu at a time%s", sweep->count,
            text_plural(sweep->count),
            scheduler->slots.fits_memory && scheduler->slots.count > 1 ? "up to " : "",
            scheduler->slots.count, sweep->rungs ? "; those that are behind stop early" : "");
    scheduler->footprint.room = machine_available_bytes();
    limit_jobs(scheduler);
    double paused_at = 0;
    for (mind_the_disk(scheduler, &paused_at); hand_out(scheduler);
         mind_the_disk(scheduler, &paused_at)) {
        publish(scheduler);
        slots_wait(&scheduler->slots, REST_SECONDS);
        if (host_has_lost_files(&run->host))
            refill_folder(scheduler);
        for (Command command; queue_take(run->queue, &command, 0);)
            obey(run, &command);
        trials_follow(scheduler);
        limit_jobs(scheduler);
        take_answers(scheduler);
    }
}

static void work(Job *job)
{
    Scheduler *scheduler = job->worker;
    LiveRun *run = scheduler->run;
    schedule_trials(scheduler);
    outcome_conclude(scheduler);
    run->paused = false;
    scheduler->has_news = true;
    publish(scheduler);
    live_run_tell(run, 0, TAG_NOTE, "%s", state_name(run->ending));
    run->status.eta_seconds = NAN;
}

/* A sweep that is resumed as soon as the lock is free must find no worker of this one. */
static void end_workers(Job *job)
{
    slots_close(&((Scheduler *)job->worker)->slots);
}

static const RunKind sweep_kind = {
    .controls = &controls,
    .worker_bytes = sizeof(Scheduler),
    .take_folder = take_folder,
    .prepare = prepare,
    .start = start,
    .starts_quickly = true,
    .work = work,
    .after_end = end_workers,
    .release = release,
};

bool sweep_job_prepare(Job *job, const SweepRequest *request, CommandQueue *queue, Error *error)
{
    *job = (Job){&sweep_kind, request, .queued = request->options->queue};
    return job_prepare(job, queue, error);
}
