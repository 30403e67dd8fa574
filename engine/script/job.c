#include "engine/script/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/script/process/failure.h"
#include "engine/script/rerun/launch.h"
#include "engine/script/rerun/origin.h"
#include "engine/script/script.h"

/* How long the host sleeps between polls. Waking it for each update would cost the script more than
 * sending the update does. */
#define REST_SECONDS 0.01
/* A script waits for the answer to each offer, so the host polls more often while offers are
 * frequent. */
#define SHORT_REST_SECONDS 0.001
#define IN_DEMAND_SECONDS 0.2
#define PAUSED_PUBLISH_SECONDS 2.0

static bool is_new_run(const ScriptRequest *request)
{
    return request->purpose != PURPOSE_RESUME;
}

static bool read_origin(Job *job, const ScriptRequest *request, Error *error)
{
    const char *origin = request->origin;
    const char *refusal = job->status.refusals[is_new_run(request) ? ABILITY_FORK : ABILITY_RESUME];
    const char *verb = request->purpose == PURPOSE_FORK ? "fork"
                       : is_new_run(request)            ? "replay"
                                                        : "resume";
    job->run = path_format("%s", origin);
    if (!status_read(origin, &job->status, error))
        return false;
    if (!is_new_run(request) && (state_is_live(job->status.state) || request->takes_over))
        return true; /* live_run_reopen will report that the run is live */
    if (is_new_run(request) && path_exists(path_join(origin, RUN_NODES).text))
        return error_input(error,
                           "cannot %s %s: it has run on several machines, which can only resume it "
                           "or roll it back",
                           verb, origin);
    if (*refusal && isnan(job->status.saved_time))
        return error_input(error, "cannot %s %s: %s; no weights were saved", verb, origin, refusal);
    if (*refusal)
        return error_input(error, "cannot %s %s: %s; the weights are in %s", verb, origin, refusal,
                           run_checkpoint_path(origin, job->status.saved_step).text);
    return true;
}

static bool take_folder(Job *job, CommandQueue *queue, Error *error)
{
    const ScriptRequest *request = job->request;
    Script *script = job->worker;
    Invocation *invocation = &script->invocation;
    script->run = &job->live;
    script->request = request;
    bool ok = request->origin ? read_origin(job, request, error) &&
                                    invocation_read(invocation, request->origin, error)
                              : invocation_make(invocation, request->command, error);
    bool has_new_words = request->origin && request->command.count;
    if (!ok || (has_new_words && !invocation_set_words(invocation, request->command, error)) ||
        !invocation_apply_overrides(invocation, request->overrides, error) ||
        !timeline_read(&script->steering.timeline, &invocation->recipe, error) ||
        (!request->takes_over &&
         !invocation_check_trust(invocation, request->command.count || request->trusted, error)))
        return false;
    if (request->takes_over)
        return live_run_take_over(script->run, request->origin, &job->status, queue, error);
    if (request->retries)
        invocation->retries = request->retries;
    invocation->slurm_task = slurm_task_name();
    if (!is_new_run(request))
        return live_run_reopen(script->run, request->origin, &job->status, queue, error);
    return live_run_create(script->run, &job->run, request->run_dir,
                           request->name ? request->name : invocation_name(invocation).text, queue,
                           error);
}

static bool set_up(Script *script, const RunStatus *origin, Error *error)
{
    const ScriptRequest *request = script->request;
    RunStatus *status = &script->run->status;
    const char *run = script->run->path.text;
    script->steering.starts_paused = request->paused;
    status->script = (ScriptStatus){.exit_status = NAN, .steps_per_second = NAN};
    text_printable(status->script.command, sizeof status->script.command,
                   invocation_line(&script->invocation).text);
    text_printable(status->note, sizeof status->note, script->invocation.recipe.note);
    script_start_recording(script);
    if (request->origin && is_new_run(request))
        return origin_inherit(script, origin, error);
    manifest_read(script, run, false);
    script->manifest.stops_at = 0;
    if (!request->origin)
        return true;
    if (!rerun_plan(script, PURPOSE_RESUME, FROM_NEWEST, error))
        return false;
    script->rerun.last_alive = origin->updated;
    proof_start(script, run);
    return true;
}

/* The agents repeat their latest reports to this host, and the relay has kept the output, so the
 * curves go on from the last host's final status with no gap. */
static bool take_over(Script *script, Error *error)
{
    LiveRun *run = script->run;
    Training *training = &script->training;
    Recorder *recorder = &script->recorder;
    const RunStatus *status = &run->status;
    script_start_recording(script);
    manifest_read(script, run->path.text, true);
    script->rerun.before = *status;
    script->taken_over_at = status->step;
    script->steering.needs_schedule = true;
    script->autosave = (Autosave){machine_clock(), .tried_step = status->step};
    training->is_away = training->count && training->local_ranks == training->ranks;
    training->updated_at = machine_clock();
    recorder->has_updates = recorder->has_torch = training->count || script->rerun.is_under_way;
    recorder->is_muted = script->rerun.is_under_way || script->rerun.purpose == PURPOSE_TRIAL;
    recorder->has_framework = *training->framework;
    score_go_on(&recorder->score, status);
    if (status->steps)
        forecast_offer(&recorder->forecast, HINT_PRINTED, status->steps, status->epochs);
    diagnosis_take_over(&script->diagnosis, run->path.text);
    agents_take_over(&script->agents);
    return child_take_over(&script->child, run->path.text, (uint64_t)status->script.output_read,
                           error);
}

static void tell_start(Script *script)
{
    const char *blocker = invocation_agent_blocker(&script->invocation);
    script_discard_unfinished(script);
    rerun_tell_launch(script);
    if (blocker)
        script_warn(
            script, "agent-shut-out",
            "%s shuts Stoker's agent out of the script, so the curves are of what it prints",
            blocker);
}

static void tell_take_over(Script *script)
{
    script_tell(script, TAG_NOTE,
                "Stoker's process has died, and a new one has taken the script over");
    script->silence.is_stuck = script->run->before->trouble_kind == TROUBLE_STUCK;
    stuck_forget(script); /* if it still is, that is found again */
    script_go_on_stopping(script);
    Error error;
    if (script->rerun.purpose == PURPOSE_TRIAL && script->run->ending == RUN_RUNNING)
        rerun_restart(script, PURPOSE_RETURN, script->rerun.from, &error);
}

static bool prepare(Job *job, Error *error)
{
    const ScriptRequest *request = job->request;
    Script *script = job->worker;
    script->has_terminal = text_equal(request->mode, RELAY_TERMINAL);
    if (request->takes_over)
        return take_over(script, error);
    /* The command is written first, since it makes the folder a script's run. */
    return invocation_write(&script->invocation, script->run->path.text, error) &&
           set_up(script, &job->status, error) && agents_open(&script->agents, error);
}

static bool start(Job *job, Error *error)
{
    const ScriptRequest *request = job->request;
    Script *script = job->worker;
    const char *run = script->run->path.text;
    const Rerun *rerun = &script->rerun;
    int64_t kept = rerun->is_under_way   ? rerun->last_event
                   : request->takes_over ? script->run->status.step
                                         : 0;
    script->workplace.folder = script->invocation.folder;
    return (!request->enter || request->enter(run, invocation_word(&script->invocation, 0),
                                              &script->workplace, error)) &&
           live_run_open_events(script->run, kept + 1, error) &&
           (request->takes_over || rerun_launch(script, error));
}

static void release(Job *job)
{
    Script *script = job->worker;
    for (size_t i = 0; i < script->steering.pending_count; i++)
        command_answer(&script->steering.pending[i], false, "the run has ended");
    watch_forget(script);
    agents_close(&script->agents);
    child_close(&script->child);
    manifest_free(&script->manifest);
    proof_drop(script);
    diagnosis_free(&script->diagnosis);
    recorder_free(&script->recorder);
    invocation_free(&script->invocation);
    free(script->steering.timeline.items);
}

/* Returns the status for Stoker to exit with. */
static int conclude(Script *script)
{
    LiveRun *run = script->run;
    int ended = script->child.status;
    int code = WIFEXITED(ended) ? WEXITSTATUS(ended) : 128 + WTERMSIG(ended);
    run->status.script.exit_status = code;
    run->paused = false;
    Error error;
    proof_close(script);
    if (!rerun_conclude(script, &error) && error.kind && run->ending == RUN_RUNNING) {
        live_run_fail(run, &error);
        run->status.script.exit_status = NAN;
    }
    if (run->ending == RUN_FINISHED)
        forecast_offer(&script->recorder.forecast, HINT_SETTING, script->recorder.step, 0);
    if (run->ending == RUN_STOPPED && script->stopping.signal)
        return code;
    if (run->ending != RUN_RUNNING)
        return run->ending == RUN_FAILED;
    if (!code) {
        run->ending = RUN_FINISHED;
        forecast_offer(&script->recorder.forecast, HINT_SETTING, script->recorder.step,
                       script->recorder.forecast.steps == script->recorder.step
                           ? script->recorder.forecast.epochs
                           : 0);
        return 0;
    }
    run->failure_kind =
        failure_describe(script->child.log_path.text, script->child.notice.start, ended, &error);
    if (script->checking.is_hurried) {
        script_warn(script, "check-cut-short", "after its loops were cut for the check, %s",
                    error.message);
        run->ending = RUN_FINISHED;
        return 0;
    }
    out_of_memory_explain(script, &error);
    live_run_fail(run, &error);
    return code;
}

static void refill_folder(Script *script)
{
    const char *run = script->run->path.text;
    invocation_write(&script->invocation, run, &(Error){0});
    child_move_log(&script->child, run);
    script->autosave.are_lost = !path_is_folder(path_join(run, RUN_CHECKPOINTS).text);
    if (script->autosave.are_lost) {
        script->run->status.saved_time = NAN;
        json_array_clear(script->manifest.ours);
    }
    manifest_write(script);
}

static void follow(Script *script)
{
    LiveRun *run = script->run;
    double published_at = 0, offered_at = -INFINITY;
    bool warned = false;
    while (!script->child.ended) {
        bool more = script_listen(script, 0);
        if (script->child.ended)
            break;
        if (script->offer)
            offered_at = machine_clock();
        bool is_in_demand = machine_clock() - offered_at < IN_DEMAND_SECONDS;
        if (host_has_lost_files(&run->host))
            refill_folder(script);
        watch_turn(script);
        script_steer(script);
        slurm_watch(script);
        checks_watch(script);
        if (!run->paused || run->status.state != RUN_PAUSED || run->records.length ||
            machine_clock() - published_at > PAUSED_PUBLISH_SECONDS) {
            script_publish(script);
            published_at = machine_clock();
        }
        Command command;
        if (queue_take(run->queue, &command,
                       more           ? 0
                       : is_in_demand ? SHORT_REST_SECONDS
                                      : REST_SECONDS))
            script_receive(script, &command);
        Error failure;
        if (!warned && (warned = host_has_failed(&run->host, &failure)))
            script_warn(script, "write-failed", "%s; the script goes on", failure.message);
    }
}

/* An interrupt or a SIGTERM is somebody's wish. A second failure at one step would recur. */
static bool retries(Script *script)
{
    Manifest *manifest = &script->manifest;
    int ended = script->child.status,
        signal = WIFSIGNALED(ended) ? WTERMSIG(ended) : WEXITSTATUS(ended) - 128;
    int64_t step = script->recorder.step;
    if (!ended || signal == SIGINT || signal == SIGTERM || script->run->ending != RUN_RUNNING ||
        script->rerun.refusal.kind || manifest->retried >= script->invocation.retries ||
        *script_resume_refusal(script))
        return false;
    if (manifest->retried && manifest->failed_step == step) {
        script_warn(script, "retries-ended",
                    "the script has failed twice at this step, so it is not resumed again");
        return false;
    }
    Error error;
    failure_describe(script->child.log_path.text, script->child.notice.start, ended, &error);
    manifest->failed_step = step;
    script_warn(script, "retrying", "%s; resuming, try %" PRId64 " of %" PRId64, error.message,
                ++manifest->retried, script->invocation.retries);
    proof_close(script);
    script_publish(script);
    script->run->paused = false;
    return rerun_restart(script, PURPOSE_RESUME, FROM_NEWEST, &error);
}

static void leave_workplace(Script *script)
{
    const char *run = script->run->path.text;
    Error error;
    if (!*script->workplace.files.text)
        return;
    if (!script->request->leave(run, script->invocation.folder.text, &error))
        script_warn(script, "files-not-gathered", "%s", error.message);
    else if (!script->request->checks && path_exists(path_join(run, RUN_FILES).text))
        live_run_announce(
            script->run, script->recorder.step,
            path_format("the script's files are in %s",
                        path_nearby(path_absolute(path_join(run, RUN_FILES).text).text).text)
                .text);
}

static void work(Job *job)
{
    const ScriptRequest *request = job->request;
    Script *script = job->worker;
    LiveRun *run = script->run;
    if (request->takes_over)
        tell_take_over(script);
    else
        tell_start(script);
    do {
        follow(script);
        watch_end(script);
        script_discard_unfinished(script);
    } while (retries(script));
    launch_withdraw(run->path.text);
    job->exit_status = conclude(script);
    script_tell_what_is_saved(script);
    leave_workplace(script);
    job->has_exit_status = true;
    bool failed = run->ending == RUN_FAILED;
    script_tell(script, TAG_NOTE, "%s%s%s", state_name(run->ending), failed ? ": " : "",
                failed ? run->failure.message : "");
    script_publish(script);
    run->status.eta_seconds = NAN;
}

static void requeue(Job *job)
{
    if (job->live.ending == RUN_STOPPED)
        slurm_requeue(job->worker, true);
}

/* A script chooses its own device, so in the queue it waits for all of them. */
static const RunKind script_kind = {
    .controls = &script_controls,
    .worker_bytes = sizeof(Script),
    .take_folder = take_folder,
    .prepare = prepare,
    .start = start,
    .starts_quickly = true,
    .work = work,
    .after_end = requeue,
    .release = release,
};

bool script_job_prepare(Job *job, const ScriptRequest *request, CommandQueue *queue, Error *error)
{
    *job = (Job){&script_kind, request, .queued = request->queued};
    return job_prepare(job, queue, error);
}
