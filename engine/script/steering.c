/* Carrying out commands on a script. Most wait for a meeting; the rest are signals. */
#include <inttypes.h>
#include <signal.h>

#include "engine/base/machine.h"
#include "engine/script/script.h"

#define GATHERING_SECONDS 60.0 /* for all ranks to say hello */
#define LEAST_STOP_SECONDS 10.0

static bool say(Error *outcome, const char *text)
{
    error_set(outcome, ERROR_NONE, "%s", text);
    return true;
}

const char *script_interrupt(Script *script)
{
    static const struct {
        int number;
        const char *name;
    } signals[] = {{SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}, {SIGKILL, "SIGKILL"}};
    ScriptSteering *steering = &script->steering;
    size_t which = MIN((size_t)steering->signals, COUNT_OF(signals) - 1);
    steering->signals++;
    steering->stop_deadline = 0;
    child_signal(&script->child, signals[which].number);
    child_signal(&script->child, SIGCONT);
    script->run.paused = steering->frozen = false;
    return signals[which].name;
}

static bool pause_run(Script *script, const Command *command, Error *outcome)
{
    (void)command;
    if (!script->meeting.open && !script->run.paused) {
        child_signal(&script->child, SIGSTOP);
        script->steering.frozen = true;
    }
    if (!script->run.paused)
        script_tell(script, TAG_COMMAND, "paused");
    script->run.paused = true;
    script->steering.starts_paused = false;
    return say(outcome, text_label("paused at step %" PRId64, script->recorder.step).text);
}

static bool continue_run(Script *script, const Command *command, Error *outcome)
{
    (void)command;
    ScriptSteering *steering = &script->steering;
    if (steering->frozen)
        child_signal(&script->child, SIGCONT);
    if (script->run.paused)
        script_tell(script, TAG_COMMAND, "continued%s",
                    script->meeting.skips ? " past the update" : "");
    script->run.paused = steering->frozen = steering->starts_paused = false;
    steering->pause_deadline = 0;
    script->run.status.trouble[0] = '\0';
    return say(outcome, "running");
}

void script_send_rates(Script *script)
{
    RunStatus *status = &script->run.status;
    json_t *factors = json_object();
    for (GroupRate *group = status->groups; group < status->groups + status->group_count; group++) {
        group->lr = group->scheduled * group->manual;
        json_object_set_new(factors, group->name, json_real(group->manual));
    }
    json_object_set_new(factors, "", json_real(status->group_count ? status->groups->manual : 1));
    agents_broadcast(&script->agents, json_pack("{ss so s[II]}", "do", "rates", "factors", factors,
                                                "cooldown", (json_int_t)script->recorder.cool_from,
                                                (json_int_t)script->recorder.finish_at));
}

static bool change_rate(Script *script, const Command *command, Error *outcome)
{
    RunStatus *status = &script->run.status;
    Rates *rates = &script->meeting.rates;
    rates->count = status->group_count;
    for (size_t i = 0; i < rates->count; i++) {
        TEXT_COPY(rates->groups[i].name, status->groups[i].name);
        rates->groups[i].manual = status->groups[i].manual;
    }
    if (!rates_change(rates, &script->steering.rate_history, command, outcome))
        return false;
    for (size_t i = 0; i < rates->count; i++)
        status->groups[i].manual = rates->groups[i].manual;
    script_send_rates(script);
    script_tell(script, TAG_RATE, "%s", outcome->message);
    return true;
}

static bool finish(Script *script, const Command *command, Error *outcome)
{
    const RunStatus *status = &script->run.status;
    int64_t step = script->recorder.step;
    int64_t left = status->steps > step ? status->steps - step : INT64_MAX;
    if (script->recorder.finish_at)
        return error_input(outcome, "the rate is already cooling, to finish at step %" PRId64,
                           script->recorder.finish_at);
    script->recorder.cool_from = step;
    script->recorder.finish_at = step + command_cooling_steps(command, step, left);
    script_send_rates(script);
    script->run.paused &= *status->trouble != '\0';
    error_set(outcome, ERROR_NONE, "cooling the rate to 0, to finish at step %" PRId64,
              script->recorder.finish_at);
    script_tell(script, TAG_RATE, "%s", outcome->message);
    return true;
}

static bool save_by_hand(Script *script, const Command *command, Error *outcome)
{
    (void)command;
    return script_save(script, true, outcome);
}

static bool roll_back(Script *script, const Command *command, Error *outcome)
{
    if (!script_roll_back(script, command->count, outcome))
        return false;
    script->run.paused = true;
    script->steering.pause_deadline = 0;
    text_append(outcome->message, sizeof outcome->message, "; paused");
    return true;
}

static bool evaluate(Script *script, const Command *command, Error *outcome)
{
    (void)command;
    RunStatus *status = &script->run.status;
    if (script->meeting.mid_update)
        return error_input(outcome, "the script can validate only after an update");
    TEXT_COPY(status->phase, "validating");
    bool ok = script_request(script, json_pack("{ss}", "do", "eval"), outcome);
    status->phase[0] = '\0';
    if (!ok)
        return error_within(outcome, "the validation failed");
    say(outcome, text_label("step %" PRId64 ": ", script->recorder.step).text);
    metrics_append(outcome->message, sizeof outcome->message, &status->metrics);
    return true;
}

static bool type_input(Script *script, const Command *command, Error *outcome)
{
    return child_type(&script->child, command->text)
               ? say(outcome, "typed")
               : error_failed(outcome, "the script takes no more input");
}

static bool (*const handlers[COMMAND_KINDS])(Script *, const Command *, Error *outcome) = {
    [COMMAND_PAUSE] = pause_run,         [COMMAND_CONTINUE] = continue_run,
    [COMMAND_CHECKPOINT] = save_by_hand, [COMMAND_EVAL] = evaluate,
    [COMMAND_LR] = change_rate,          [COMMAND_ROLLBACK] = roll_back,
    [COMMAND_INPUT] = type_input,        [COMMAND_FINISH] = finish,
};

static void obey(Script *script, const Command *command)
{
    Error outcome;
    const char *refusal = script_refusal(script, (int)command->kind);
    bool ok = *refusal ? error_input(&outcome, "%s", refusal)
                       : handlers[command->kind](script, command, &outcome);
    if (!ok && command->by == BY_PROGRAM)
        script_tell(script, TAG_WARNING, "the setting `script` gave a command that was refused: %s",
                    outcome.message);
    script_publish(script);
    host_flush(&script->run.host, FILE_ATOMIC, &(Error){0});
    command_answer(command, ok, outcome.message);
}

/* The first stop is answered when the script has ended. Each later one sends a harder signal. */
static void stop(Script *script, const Command *command)
{
    ScriptSteering *steering = &script->steering;
    LiveRun *run = &script->run;
    run->ending = run->ending == RUN_RUNNING ? RUN_STOPPED : run->ending;
    if (steering->stops++) {
        command_answer(command, true,
                       text_label("sent the script %s", script_interrupt(script)).text);
        return;
    }
    run->stop = *command;
    if (!script_can_meet(script) || steering->frozen)
        script_interrupt(script);
    else
        steering->stop_deadline =
            machine_clock() + fmax(LEAST_STOP_SECONDS, 2 * script->training.longest_gap);
}

void script_receive(Script *script, const Command *command)
{
    ScriptSteering *steering = &script->steering;
    bool waits = script_can_meet(script) && !script->meeting.open && !steering->frozen &&
                 command->kind != COMMAND_INPUT && !*script_refusal(script, (int)command->kind);
    if (command->kind == COMMAND_STOP)
        stop(script, command);
    else if (steering->frozen && !script->meeting.open && script_can_meet(script) &&
             command->kind != COMMAND_CONTINUE)
        command_answer(command, false,
                       "the script was paused before its first update; continue first");
    else if (!waits)
        obey(script, command);
    else if (steering->pending_count < QUEUE_LENGTH)
        steering->pending[steering->pending_count++] = *command;
    else
        command_answer(command, false, "too many commands are waiting");
}

/* A run that cannot save is not stopped, unless it is told again. */
static void stop_at_meeting(Script *script)
{
    LiveRun *run = &script->run;
    Error outcome;
    script->steering.stop_deadline = 0;
    if (!*script_refusal(script, COMMAND_CHECKPOINT) && !script_save(script, false, &outcome)) {
        text_append(outcome.message, sizeof outcome.message,
                    "; stop again to end the script all the same");
        command_answer(&run->stop, false, outcome.message);
        run->stop.reply = -1;
        run->ending = RUN_RUNNING;
        return;
    }
    run->paused = false;
    if (*script->training.framework.text)
        agents_broadcast(&script->agents, json_pack("{ss}", "do", "finish"));
    else
        script_interrupt(script);
}

static void end_cooldown(Script *script)
{
    Error outcome;
    if (!*script_refusal(script, COMMAND_EVAL) && !evaluate(script, NULL, &outcome))
        script_tell(script, TAG_WARNING, "%s", outcome.message);
    script->run.ending = RUN_FINISHED;
    script->steering.stops++;
    stop_at_meeting(script);
    if (script->run.ending == RUN_RUNNING) {
        script_tell(script, TAG_WARNING, "the script has cooled, but cannot be saved; paused");
        script->run.paused = true;
        script->recorder.finish_at = 0;
        script_send_rates(script);
    }
}

static void greet(Script *script)
{
    const Recipe *recipe = &script->invocation.recipe;
    Training *training = &script->training;
    training->is_new = false;
    agents_broadcast(&script->agents,
                     json_pack("{ss sI sI sb}", "do", "start", "step",
                               (json_int_t)script->recorder.step, "histograms_every",
                               (json_int_t)recipe->log.histograms_every, "histograms_exact",
                               recipe_given(recipe, "log.histograms_every")));
    script->autosave.tried_at = machine_clock();
    script->autosave.tried_step = script->recorder.step;
    if (script->run.ending != RUN_RUNNING) {
        script_interrupt(script); /* it was stopped, and has gone on to train something else */
    } else if (!script_can_meet(script)) {
        training->local_ranks = MIN(agents_training(&script->agents), training->ranks - 1);
        script_tell(script, TAG_WARNING,
                    "%zu of %zu ranks can be reached, so the run can be watched but not steered",
                    training->local_ranks, training->ranks);
    } else {
        script_send_rates(script);
    }
}

static void follow_timeline(Script *script)
{
    ScriptSteering *steering = &script->steering;
    if (steering->starts_paused)
        obey(script, &(Command){.kind = COMMAND_PAUSE, .reply = -1});
    steering->starts_paused = false;
    while (steering->timeline_done < steering->timeline.count &&
           steering->timeline.items[steering->timeline_done].at <= script->recorder.step)
        script_receive(script, &steering->timeline.items[steering->timeline_done++].command);
}

static void take_pending(Script *script)
{
    ScriptSteering *steering = &script->steering;
    for (size_t i = 0; i < steering->pending_count; i++)
        obey(script, &steering->pending[i]);
    steering->pending_count = 0;
}

static void close_meeting(Script *script)
{
    const ScriptSteering *steering = &script->steering;
    int64_t next = script_next_checkpoint(script);
    if (steering->timeline_done < steering->timeline.count)
        next = MIN(next, steering->timeline.items[steering->timeline_done].at);
    if (script->recorder.finish_at > script->recorder.step)
        next = MIN(next, script->recorder.finish_at);
    json_t *go = json_pack("{ss sb}", "do", "go", "skip", script->meeting.skips);
    if (next < INT64_MAX && script_can_meet(script))
        json_object_set_new(go, "meet_at", json_integer(next));
    agents_broadcast(&script->agents, go);
    script->meeting = (Meeting){0};
    script->training.updated_at = machine_clock();
}

static void hold_meeting(Script *script)
{
    const Training *training = &script->training;
    if (training->is_new && !training->is_over &&
        agents_training(&script->agents) < training->local_ranks &&
        machine_clock() - training->began_at < GATHERING_SECONDS)
        return;
    if (training->is_new)
        greet(script);
    if (*script->divergence.text)
        script_handle_divergence(script);
    if (!script->meeting.mid_update && script_wants_checkpoint(script))
        script_save(script, false, &(Error){0});
    follow_timeline(script);
    take_pending(script);
    if (script->steering.stop_deadline > 0)
        stop_at_meeting(script);
    else if (script->recorder.finish_at && script->recorder.step >= script->recorder.finish_at &&
             script->run.ending == RUN_RUNNING)
        end_cooldown(script);
    if (!script_can_meet(script) && !script->steering.frozen)
        script->run.paused = false;
    if (!script->run.paused)
        close_meeting(script);
}

void script_steer(Script *script)
{
    ScriptSteering *steering = &script->steering;
    Meeting *meeting = &script->meeting;
    if (steering->pause_deadline > 0 && machine_clock() > steering->pause_deadline)
        obey(script, &(Command){.kind = COMMAND_CONTINUE, .reply = -1});
    if (meeting->open) {
        hold_meeting(script);
        return;
    }
    if (steering->stop_deadline > 0 &&
        (machine_clock() > steering->stop_deadline || !script_can_meet(script))) {
        script_tell(script, TAG_WARNING,
                    "the script has made no further update, so it is interrupted unsaved");
        script_interrupt(script);
    }
    if (!script_can_meet(script)) {
        take_pending(script);
        if (recorder_follows_printing(&script->recorder))
            follow_timeline(script);
    } else if (!meeting->asked && !script->training.is_new &&
               (steering->pending_count || steering->stop_deadline > 0 ||
                *script->divergence.text ||
                ((!script->invocation.recipe.checkpoint.every || script->autosave.are_lost) &&
                 script_wants_checkpoint(script)))) {
        agent_send(agents_find(&script->agents, 0), json_pack("{ss}", "do", "halt"));
        meeting->asked = true;
    }
}
