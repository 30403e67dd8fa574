#include "engine/script/rerun/rerun.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/script/process/failure.h"
#include "engine/script/process/process_tree.h"
#include "engine/script/rerun/launch.h"
#include "engine/script/rerun/undo.h"
#include "engine/script/script.h"

/* Has the first process of a start from the beginning cut the script's logs back. */
#define FROM_THE_START "from-the-start"
/* From a rank on another machine that could not reach the host yet. */
#define REMOTE_REFUSAL "workers/refusal-0.json"
#define POLL_SECONDS 0.02
#define SETTLE_SECONDS 600.0

static const char *const purpose_names[PURPOSES] = {"",         "resume", "fork",  "replay",
                                                    "rollback", "trial",  "return"};

static Path own_file(const Script *script, const char *name)
{
    return path_format("%s/" RUN_RESUME "/%s", script->run->path.text, name);
}

bool rerun_plan(Script *script, Purpose purpose, int64_t from, Error *error)
{
    Rerun *rerun = &script->rerun;
    const RunStatus *status = &script->run->status;
    Path checkpoint = {""};
    int64_t found =
        from ? script_find_resumable(script, script->run->path.text, from, &checkpoint) : 0;
    if (from > 0 && found != from)
        return error_input(error, "the checkpoint of step %" PRId64 " has only the weights", from);
    *rerun = (Rerun){purpose,
                     found,
                     checkpoint,
                     .has_run_up = found && script_is_plain_checkpoint(script, found),
                     .is_under_way = found || purpose > PURPOSE_REPLAY,
                     .last_alive = status->updated,
                     .before = *status};
    return true;
}

static void add_variables(const Script *script, Buffer *variables)
{
    const Rerun *rerun = &script->rerun;
    Launch launch = {machine_time(), .has_run_up = rerun->has_run_up,
                     .last_alive = rerun->last_alive};
    TEXT_COPY(launch.purpose, purpose_names[rerun->purpose]);
    TEXT_COPY(launch.checkpoint, rerun->checkpoint.text);
    Path folder = path_absolute(path_join(script->run->path.text, RUN_RESUME).text);
    launch_write(&launch, script->run->path.text);
    launch_add_variables(&launch,
                         &(LaunchPlace){script->agents.name.text, folder.text, folder.text,
                                        &script->workplace, script->request->checks},
                         variables);
}

static bool prepare_folder(const Script *script, Error *error)
{
    const Rerun *rerun = &script->rerun;
    const char *run = script->run->path.text;
    bool is_trial = rerun->purpose == PURPOSE_TRIAL;
    mkdir(path_join(run, RUN_RESUME).text, 0700);
    return undo_apply(run, error) && file_remove(own_file(script, "workers").text, error) &&
           folder_make(own_file(script, "workers").text, error) &&
           (!(rerun->has_run_up || is_trial) || undo_begin(run, error)) &&
           (!rerun->purpose || rerun->from || is_trial
                ? file_remove(own_file(script, FROM_THE_START).text, error)
                : file_replace(own_file(script, FROM_THE_START).text, "", 0, FILE_ATOMIC, error));
}

/* Forgets what the host knew of the script's last process. */
static void start_afresh(Script *script)
{
    const Rerun *rerun = &script->rerun;
    RunStatus *status = &script->run->status;
    const Score score = script->recorder.score;
    status->step = rerun->from;
    status->script.exit_status = NAN;
    script_start_recording(script);
    script->recorder.score = score;
    script->recorder.is_muted = script->recorder.has_updates = rerun->is_under_way;
    if (rerun->purpose && rerun->before.steps)
        forecast_offer(&script->recorder.forecast, HINT_PRINTED, rerun->before.steps,
                       rerun->before.epochs);
    stuck_forget(script);
    watch_forget(script);
    script->training = (Training){0};
    script->barrier = (Barrier){0};
    script->offer = OFFER_NONE;
    script->divergence = (Divergence){0};
    script->steering.frozen = script->steering.needs_schedule = false;
    script->autosave.may_be_half_loaded = false;
}

bool rerun_launch(Script *script, Error *error)
{
    start_afresh(script);
    Buffer variables = {0};
    bool ok = prepare_folder(script, error);
    add_variables(script, &variables);
    const ChildSetup setup = {&script->invocation,
                              script->run->path.text,
                              script->workplace.folder.text,
                              script->request->mode,
                              &variables,
                              script->agents.counter,
                              script->agents.listener};
    agents_reset_counter(&script->agents, script->rerun.from);
    manifest_write(script);
    ok = ok && child_start(&script->child, &setup, error);
    buffer_free(&variables);
    if (ok && script->request->on_start)
        script->request->on_start(script->child.group);
    return ok;
}

/* Takes the run's checkpoints, scores and rates back to where the script has started again. */
static void take_run_back(Script *script)
{
    const Rerun *rerun = &script->rerun;
    Error error;
    if (!script_abandon_after(script, rerun->from, &error))
        script_warn(script, "checkpoints-not-moved", "%s", error.message);
    changes_go_back(script, rerun->from,
                    rerun->purpose != PURPOSE_FORK && rerun->purpose != PURPOSE_ROLLBACK);
    diagnosis_restart_alarms(&script->diagnosis);
    script->loss_watch = (LossWatch){.calm_step = rerun->from};
    const char *origin = script->request->origin;
    if (rerun->purpose == PURPOSE_RESUME)
        script_mark(script, TAG_NOTE, marks_of(MARK_RESTARTED), "resumed%s",
                    rerun->from ? "" : " from the start: there is no checkpoint");
    else if (rerun->purpose == PURPOSE_FORK || rerun->purpose == PURPOSE_REPLAY)
        script_mark(script, TAG_NOTE, marks_of(MARK_RESTARTED), "%s %s",
                    rerun->purpose == PURPOSE_FORK ? "forked from" : "replaying",
                    path_name(origin).text);
}

void rerun_tell_launch(Script *script)
{
    const Rerun *rerun = &script->rerun;
    run_log(script->run->path.text, "running %s", invocation_line(&script->invocation).text);
    if (rerun->purpose && !rerun->is_under_way)
        take_run_back(script);
    if (rerun->is_under_way && rerun->purpose != PURPOSE_TRIAL)
        text_format(script->run->status.phase, sizeof script->run->status.phase,
                    "going back to step %" PRId64, rerun->from);
}

void rerun_kill(Script *script)
{
    agents_signal_remote(&script->agents, SIGKILL, true);
    if (!script->child.ended)
        process_tree_kill(script->child.group);
    agents_kill(&script->agents);
}

void rerun_hear(Script *script, const json_t *message)
{
    Rerun *rerun = &script->rerun;
    RunStatus *status = &script->run->status;
    if (!rerun->is_under_way)
        return;
    if (json_object_get(message, "restored")) {
        rerun->is_restored = true;
        proof_hear_restored(script, json_object_get(message, "restored"));
    } else if (json_object_get(message, "cannot_resume")) {
        if (!rerun->refusal.kind)
            error_set(&rerun->refusal, ERROR_FAILED, "%s", json_text_at(message, "cannot_resume"));
        rerun_kill(script);
    } else if (rerun->purpose != PURPOSE_TRIAL) {
        text_format(status->phase, sizeof status->phase, "going back to step %" PRId64 ": %s",
                    rerun->from, text_excerpt(json_text_at(message, "resuming")).text);
    }
}

static bool settle_files(Script *script, Error *error)
{
    json_t *results = NULL;
    bool ok = undo_apply(script->run->path.text, error) &&
              script_request(script, (AgentRequest){"settle", .seconds = SETTLE_SECONDS}, &results,
                             error);
    const char *left = json_to_text(json_array_get(json_array_get(results, 0), 0));
    if (*left)
        script_warn(script, "log-not-cut",
                    "%s has changed since the run ended, so it is not cut back to the checkpoint, "
                    "and may get some lines twice",
                    left);
    json_decref(results);
    return ok;
}

bool rerun_arrive(Script *script)
{
    Rerun *rerun = &script->rerun;
    const Training *training = &script->training;
    script_catch_up(script);
    if (rerun->has_run_up ? !rerun->is_restored : rerun->from && !*training->framework)
        error_set(&rerun->refusal, ERROR_FAILED, "the script has begun to train from the start");
    if (rerun->refusal.kind || (rerun->has_run_up && rerun->purpose != PURPOSE_TRIAL &&
                                !settle_files(script, &rerun->refusal))) {
        rerun_kill(script);
        return false;
    }
    rerun->is_under_way = false;
    if (rerun->purpose == PURPOSE_TRIAL)
        return true;
    script->recorder.is_muted = false;
    script->run->status.phase[0] = '\0';
    if (rerun->purpose != PURPOSE_RETURN)
        live_run_restart(script->run, rerun->from + 1);
    take_run_back(script);
    proof_arrive(script);
    return true;
}

bool rerun_conclude(Script *script, Error *error)
{
    Rerun *rerun = &script->rerun;
    RunStatus *status = &script->run->status;
    Error failure;
    script->recorder.is_muted = false;
    if (rerun->is_under_way || rerun->purpose == PURPOSE_TRIAL)
        agents_kill(&script->agents);
    if (!undo_apply(script->run->path.text, &failure))
        script_warn(script, "files-not-restored", "%s", failure.message);
    if (!rerun->is_under_way)
        return true;
    const RunStatus *before = &rerun->before;
    status->step = MAX(before->step, rerun->from);
    status->spark_count = before->spark_count;
    memcpy(status->spark, before->spark, sizeof status->spark);
    const Score score = script->recorder.score;
    script_start_recording(script);
    script->recorder.score = score;
    forecast_offer(&script->recorder.forecast, HINT_PRINTED, before->steps, before->epochs);
    status->phase[0] = '\0';
    *error = rerun->refusal;
    json_t *remote = json_read_file(own_file(script, REMOTE_REFUSAL).text, &(Error){0});
    if (remote && !error->kind)
        error_set(error, ERROR_FAILED, "%s", json_text_at(remote, "cannot_resume"));
    json_decref(remote);
    if (!error->kind && !script->child.status)
        error_set(error, ERROR_FAILED, "the script has ended without coming to that place");
    if (error->kind)
        error_add_context(error, "cannot go on from step %" PRId64, rerun->from);
    return false;
}

bool rerun_restart(Script *script, Purpose purpose, int64_t from, Error *error)
{
    if (!rerun_plan(script, purpose, from, error))
        return false;
    Rerun *rerun = &script->rerun;
    bool is_under_way = rerun->is_under_way;
    script->recorder.is_muted = true;
    rerun->is_under_way = false;
    rerun_kill(script);
    while (!script->child.ended)
        script_listen(script, POLL_SECONDS);
    agents_drop(&script->agents);
    child_close(&script->child);
    script->child.link = 0;
    rerun->is_under_way = is_under_way;
    rerun->last_alive = machine_time();
    if (purpose == PURPOSE_RESUME)
        proof_start(script, script->run->path.text);
    else
        proof_drop(script);
    if (!is_under_way)
        live_run_restart(script->run, 1);
    if (!rerun_launch(script, &rerun->refusal)) {
        script->child.ended = true;
        *error = rerun->refusal;
        return false;
    }
    rerun_tell_launch(script);
    return true;
}

bool rerun_restart_and_wait(Script *script, Purpose purpose, int64_t from, Error *error)
{
    if (!rerun_restart(script, purpose, from, error))
        return false;
    if (script_await_barrier(script)) {
        changes_repeat(script);
        return true;
    }
    if (script->rerun.refusal.kind)
        return error_failed(error, "%s", script->rerun.refusal.message);
    return error_failed(error, "the script has ended on its way back to step %" PRId64, from);
}
