#include "engine/script/steer/steering.h"

#include <inttypes.h>
#include <signal.h>

#include "engine/script/script.h"

/* A validation may take many hours. This deadline only ends the wait for one that has hung, and the
 * user can stop the run sooner. */
#define LEAST_EVAL_SECONDS (12 * 3600.0)
#define EVAL_GAPS \
    10 /* times the longest gap between updates, which includes the script's own validation */

static bool pause_run(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    (void)command;
    if (!script->barrier.open && !script->run->paused) {
        child_signal(&script->child, SIGSTOP);
        script->steering.frozen = true;
    }
    script->steering.starts_paused = false;
    return obey_pause(script->run, outcome);
}

static bool continue_run(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    (void)command;
    if (script->steering.frozen)
        child_signal(&script->child, SIGCONT);
    script->steering.frozen = script->steering.starts_paused = false;
    return obey_continue(
        script->run, script->barrier.skips ? "continued past the update" : "continued", outcome);
}

void script_send_rates(Script *script)
{
    RunStatus *status = &script->run->status;
    json_t *factors = json_object();
    for (GroupRate *group = status->groups; group < status->groups + status->group_count; group++) {
        group->lr = group->scheduled * group->manual;
        json_object_set_new(factors, group->name, json_real(group->manual));
    }
    json_object_set_new(factors, "", json_real(status->group_count ? status->groups->manual : 1));
    agents_broadcast(&script->agents,
                     json_pack("{ss so s[II]}", "do", "rates", "factors", factors, "cooldown",
                               (json_int_t)script->recorder.cooldown_start,
                               (json_int_t)script->recorder.finish_at));
}

static bool change_rate(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    RunStatus *status = &script->run->status;
    Rates *rates = &script->barrier.rates;
    rates->count = status->group_count;
    for (size_t i = 0; i < rates->count; i++) {
        TEXT_COPY(rates->groups[i].name, status->groups[i].name);
        rates->groups[i].manual = status->groups[i].manual;
    }
    const Rates before = *rates;
    if (!rates_change(rates, &script->steering.rate_history, command, outcome))
        return false;
    script_save_before_rise(script, rates);
    for (size_t i = 0; i < rates->count; i++)
        status->groups[i].manual = rates->groups[i].manual;
    script_send_rates(script);
    script_mark(script, TAG_RATE, marks_of_rate_change(&before, rates), "%s", outcome->message);
    changes_record(script, command->by == BY_USER);
    return true;
}

static bool finish(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    const RunStatus *status = &script->run->status;
    int64_t step = script->recorder.step;
    int64_t left = status->steps > step ? status->steps - step : INT64_MAX;
    if (script->recorder.finish_at)
        return error_input(outcome, "the rate is already decaying, to finish at step %" PRId64,
                           script->recorder.finish_at);
    script->recorder.cooldown_start = step;
    script->recorder.finish_at = step + command_decay_steps(command, step, left);
    script_send_rates(script);
    changes_record(script, command->by == BY_USER);
    script->run->paused &= *status->trouble != '\0';
    error_set(outcome, ERROR_NONE, "decaying the rate to 0, to finish at step %" PRId64,
              script->recorder.finish_at);
    script_tell(script, TAG_RATE, "%s", outcome->message);
    return true;
}

static bool save_by_hand(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    (void)command;
    return script_save(script, true, outcome);
}

static bool roll_back(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    if (!script_roll_back(script, command->count, outcome))
        return false;
    script->run->paused = true;
    text_append(outcome->message, sizeof outcome->message, "; paused");
    return true;
}

bool script_evaluate(Script *script, Error *outcome)
{
    RunStatus *status = &script->run->status;
    if (script->barrier.mid_update)
        return error_input(outcome, "the script can validate only after an update");
    const AgentRequest request = {
        "eval", .seconds = fmax(LEAST_EVAL_SECONDS, EVAL_GAPS * script->training.longest_gap)};
    TEXT_COPY(status->phase, "validating");
    bool ok = script_request(script, request, NULL, outcome);
    status->phase[0] = '\0';
    if (!ok)
        return error_within(outcome, "the validation failed");
    error_set(outcome, ERROR_NONE, "step %" PRId64 ": ", script->recorder.step);
    metrics_append(outcome->message, sizeof outcome->message, &status->metrics);
    return true;
}

static bool evaluate(void *worker, const Command *command, Error *outcome)
{
    (void)command;
    return script_evaluate(worker, outcome);
}

static bool type_input(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    return child_type(&script->child, command->text)
               ? obey_done(outcome, "typed")
               : error_failed(outcome, "the script takes no more input");
}

static int64_t present_step(const void *worker)
{
    return ((const Script *)worker)->recorder.step;
}

static void publish(void *worker)
{
    script_publish(worker);
}

const RunControls script_controls = {
    .type = SCRIPT_RUN,
    .abilities =
        {
            [COMMAND_PAUSE] = {pause_run, script_pause_refusal},
            [COMMAND_CONTINUE] = {continue_run},
            [COMMAND_CHECKPOINT] = {save_by_hand, script_checkpoint_refusal},
            [COMMAND_EVAL] = {evaluate, script_eval_refusal},
            [COMMAND_STOP] = {script_stop, .is_immediate = true},
            [COMMAND_LR] = {change_rate, script_rate_refusal},
            [COMMAND_ROLLBACK] = {roll_back, script_checkpoint_refusal},
            [COMMAND_INPUT] = {type_input, script_input_refusal, .is_immediate = true},
            [COMMAND_FINISH] = {finish, script_rate_refusal},
            [COMMAND_TRY_LR] = {script_try_rates, script_trials_refusal},
            [COMMAND_BATCH] = {inside_show_batch, inside_frame_refusal},
            [COMMAND_PY] = {inside_run_python, inside_frame_refusal},
            [COMMAND_STACK] = {inside_show_stacks, inside_stack_refusal, .is_immediate = true},
            [COMMAND_PROFILE] = {profile_command, inside_profile_refusal, .is_immediate = true},
            [ABILITY_FORK] = {.refusal = script_fork_refusal},
            [ABILITY_RESUME] = {.refusal = script_resume_refusal},
        },
    .step = present_step,
    .publish = publish,
    .unwatched_policy = "warn", /* the script then behaves as it would without Stoker */
    .retry_at_half_rate = script_retry_at_half_rate,
    .abort = script_abort,
};

static bool waits_for_barrier(Script *script, CommandKind kind)
{
    obey_update_refusals(script->run);
    return script_will_steer(script) && !script->barrier.open && !script->steering.frozen &&
           !script->crash.is_held && !script->silence.is_stuck &&
           !script_controls.abilities[kind].is_immediate && !*script->run->status.refusals[kind];
}

void script_receive(Script *script, const Command *command)
{
    ScriptSteering *steering = &script->steering;
    if (command->kind == COMMAND_CHECKPOINT && command->count)
        script_notify(script, (int)command->count);
    else if (!waits_for_barrier(script, command->kind))
        obey(script->run, command);
    else if (steering->pending_count < QUEUE_LENGTH)
        steering->pending[steering->pending_count++] = *command;
    else
        command_answer(command, false, "too many commands are waiting");
}

void script_follow_timeline(Script *script)
{
    ScriptSteering *steering = &script->steering;
    if (steering->starts_paused)
        obey(script->run, &(Command){.kind = COMMAND_PAUSE, .reply = -1});
    steering->starts_paused = false;
    Manifest *manifest = &script->manifest;
    if (manifest->stops_at && script->recorder.step >= manifest->stops_at) {
        manifest->stops_at = 0;
        script_tell(script, TAG_NOTE, "the replayed run got this far");
        script_receive(script, &(Command){.kind = COMMAND_STOP, .reply = -1});
    }
    while (steering->timeline_done < steering->timeline.count &&
           steering->timeline.items[steering->timeline_done].at <= script->recorder.step)
        script_receive(script, &steering->timeline.items[steering->timeline_done++].command);
}

void script_take_pending(Script *script)
{
    ScriptSteering *steering = &script->steering;
    for (size_t i = 0; i < steering->pending_count; i++)
        obey(script->run, &steering->pending[i]);
    steering->pending_count = 0;
}
