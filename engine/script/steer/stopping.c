#include "engine/script/steer/stopping.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/script/process/process_tree.h"
#include "engine/script/script.h"

#define LEAST_WAIT_SECONDS 10.0
#define PROBE_SECONDS 3.0
#define DEAF_SECONDS 5.0
#define SAVING_BYTES 1e5

static const struct {
    int number;
    const char *name;
} ending_signals[] = {{SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}, {SIGKILL, "SIGKILL"}};

static const int notice_signals[] = {SIGUSR1, SIGUSR2};

static double barrier_deadline(const Script *script)
{
    return machine_clock() + fmax(LEAST_WAIT_SECONDS, 2 * script->training.longest_gap);
}

static bool can_save_soon(const Script *script)
{
    return script_will_steer(script) && !script->steering.frozen && !script->recorder.is_muted &&
           !script->silence.is_stuck;
}

static double written_bytes(const Script *script)
{
    Processes processes = process_tree_list(script->child.group);
    double bytes = watch_io_bytes(&processes, "wchar:");
    free(processes.items);
    return bytes;
}

/* A terminal sends Ctrl-C to a whole job, but `kill` sends SIGTERM to one process, whose handler
 * may still need its workers. */
const char *script_interrupt(Script *script)
{
    Stopping *stopping = &script->stopping;
    size_t which =
        MIN((size_t)MAX(stopping->sent, stopping->signal == SIGTERM), COUNT_OF(ending_signals) - 1);
    int signal = ending_signals[which].number;
    agents_signal_remote(&script->agents, signal, true);
    if (signal == SIGKILL && !script->child.ended)
        process_tree_kill(script->child.group); /* torchrun gives each rank a group of its own */
    else if (signal == SIGTERM && stopping->signal == SIGTERM && !script->child.ended)
        process_tree_signal(script->child.group, signal, true);
    else
        child_signal(&script->child, signal);
    child_signal(&script->child, SIGCONT);
    stopping->sent = (int64_t)which + 1;
    stopping->sent_at = machine_clock();
    stopping->written_bytes = written_bytes(script);
    stopping->deadline = stopping->probe_deadline = 0;
    script->run->paused = script->steering.frozen = false;
    manifest_write(script);
    return ending_signals[which].name;
}

/* The first stop is answered when the script has ended. Each later one that a user gives sends a
 * harder signal. */
bool script_stop(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    Stopping *stopping = &script->stopping;
    int signal = (int)command->count;
    bool is_first = !stopping->is_asked;
    if (script->crash.is_held) { /* it ends as the failure that it is */
        script->run->paused = false;
        return obey_done(outcome, "the script has crashed, and ends now");
    }
    error_set(outcome, ERROR_NONE, "stopping");
    if (is_first)
        obey_stop(script->run, command, outcome);
    else if (script->run->ending == RUN_RUNNING) /* the first stop could not save */
        script->run->ending = RUN_STOPPED;
    stopping->is_asked = true;
    stopping->signal = signal ? signal : stopping->signal;
    manifest_write(script);
    slurm_requeue(script, false);
    stopping->is_unsaved |= script->silence.is_stuck;
    if (is_first && (can_save_soon(script) || script->requests.must_finish))
        stopping->deadline = barrier_deadline(script);
    else if (is_first || command->reply >= 0 ||
             (signal && stopping->deadline == 0 && stopping->probe_deadline == 0))
        error_set(outcome, ERROR_NONE, "sent the script %s", script_interrupt(script));
    return true;
}

/* A script that has had its signal may be saving in its handler, and must not get another. */
void script_go_on_stopping(Script *script)
{
    Stopping *stopping = &script->stopping;
    if (script->run->ending == RUN_RUNNING || stopping->sent)
        return;
    if (can_save_soon(script))
        stopping->deadline = barrier_deadline(script);
    else
        script_interrupt(script);
}

/* SIGUSR1 is also Stoker's own request for a checkpoint, so it must not kill a script that has no
 * handler for it. SIGUSR2 does kill such a script, as it would without Stoker. */
static void pass_on_notices(Script *script)
{
    Stopping *stopping = &script->stopping;
    for (size_t i = 0; i < COUNT_OF(notice_signals) && !script->child.ended; i++) {
        int signal = notice_signals[i];
        if (sigismember(&stopping->notices, signal) &&
            !process_tree_signal(script->child.group, signal, false) && signal != SIGUSR1)
            process_tree_signal(script->child.group, signal, true);
    }
    sigemptyset(&stopping->notices);
    stopping->notice_deadline = 0;
}

void script_notify(Script *script, int signal)
{
    Stopping *stopping = &script->stopping;
    sigaddset(&stopping->notices, signal);
    if (!can_save_soon(script) || *script_checkpoint_refusal(script))
        pass_on_notices(script);
    else if (stopping->notice_deadline == 0)
        stopping->notice_deadline = barrier_deadline(script);
}

bool script_has_stop_or_notice(const Script *script)
{
    return script->stopping.deadline > 0 || script->stopping.notice_deadline > 0;
}

/* If the save fails, the command `stop` leaves the run going until it is given again. A signal is
 * passed on whether or not the save worked. It is passed to a framework too, because a framework
 * that ended its training normally would let the script go on to save or publish a half-trained
 * model. */
static void save_and_stop(Script *script)
{
    LiveRun *run = script->run;
    Error outcome;
    int64_t sent = script->stopping.sent;
    script->stopping.deadline = 0;
    bool failed = !*script_checkpoint_refusal(script) && !script_save(script, false, &outcome);
    if (script->stopping.sent != sent)
        return; /* a second stop has interrupted the script during the save */
    if (failed && !script->stopping.signal) {
        text_append(outcome.message, sizeof outcome.message,
                    "; stop again to end the script all the same");
        command_answer(&run->stop, false, outcome.message);
        run->stop.reply = -1;
        run->ending = RUN_RUNNING;
        manifest_write(script);
        return;
    }
    run->paused = false;
    bool is_plain = !*script->training.framework;
    if (!is_plain && !script->stopping.signal) {
        agents_broadcast(&script->agents, json_pack("{ss}", "do", "finish"));
    } else if (is_plain && run->ending == RUN_STOPPED && !script->barrier.mid_update &&
               script_has_loop_state(script, script->recorder.step)) {
        agents_broadcast(&script->agents, json_pack("{ss}", "do", "probe"));
        script->stopping.probe_deadline = machine_clock() + PROBE_SECONDS;
    } else {
        script_interrupt(script);
    }
}

void script_hear_probe(Script *script, double loss)
{
    json_t *entry = manifest_find(script->manifest.ours, script->recorder.step);
    if (entry && isfinite(loss))
        json_object_set_new(entry, "next_loss", json_real(loss));
    if (script->stopping.probe_deadline > 0)
        script_interrupt(script);
}

void script_hear_sigterm(Script *script, const Agent *agent)
{
    Stopping *stopping = &script->stopping;
    if (stopping->sent || !can_save_soon(script))
        agent_signal(agent, SIGTERM, true);
    else if (!stopping->is_asked)
        script_receive(script, &(Command){.kind = COMMAND_STOP, .count = SIGTERM, .reply = -1});
}

/* An agent's handler takes one SIGTERM, even in a script that hangs and cannot report it. */
static void repeat_sigterm(const Script *script)
{
    const Agents *agents = &script->agents;
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->defers_sigterm && !agent->is_remote && !process_handles(agent->pid, SIGTERM))
            kill(agent->pid, SIGTERM);
}

static void end_cooldown(Script *script)
{
    Error outcome;
    if (!*script_eval_refusal(script) && !script_evaluate(script, &outcome))
        script_warn(script, "validation-failed", "%s", outcome.message);
    if (script->stopping.sent)
        return; /* a stop has interrupted the validation */
    script->run->ending = RUN_FINISHED;
    script->stopping.is_asked = true;
    save_and_stop(script);
    if (script->run->ending == RUN_RUNNING) {
        script_warn(script, "save-failed",
                    "the rate has decayed to 0, but the script cannot be saved; paused");
        script->run->paused = true;
        script->recorder.finish_at = 0;
        script_send_rates(script);
    }
}

void script_stop_at_barrier(Script *script)
{
    const Recorder *recorder = &script->recorder;
    if (script->stopping.notice_deadline > 0) {
        script_save(script, true, &(Error){0});
        pass_on_notices(script);
    }
    if (script->stopping.deadline > 0)
        save_and_stop(script);
    else if (recorder->finish_at && recorder->step >= recorder->finish_at &&
             script->run->ending == RUN_RUNNING)
        end_cooldown(script);
}

static bool is_overdue(const Script *script, double deadline)
{
    return deadline > 0 && (machine_clock() > deadline || !script_will_steer(script));
}

/* A script that is blocked outside Python never gets to its handler. One that writes may be saving.
 */
static void insist_if_stuck(Script *script)
{
    Stopping *stopping = &script->stopping;
    if (!script->silence.is_stuck || !stopping->sent || script->requests.results ||
        machine_clock() - stopping->sent_at < DEAF_SECONDS)
        return;
    double bytes = written_bytes(script);
    if (bytes - stopping->written_bytes < SAVING_BYTES)
        script_tell(script, TAG_NOTE, "the script is still stuck, so it gets %s",
                    script_interrupt(script));
    stopping->sent_at = machine_clock();
    stopping->written_bytes = bytes;
}

void script_tell_what_is_saved(Script *script)
{
    LiveRun *run = script->run;
    if (!script->stopping.is_unsaved)
        return;
    int64_t saved = isnan(run->status.saved_time) ? 0 : run->status.saved_step;
    int64_t resumable =
        *script_fork_refusal(script)
            ? 0
            : script_find_resumable(script, run->path.text, FROM_NEWEST, &(Path){""});
    run->saved_note =
        !saved && !resumable ? text_label("nothing was saved")
        : saved <= resumable
            ? text_label("a resume goes on from the checkpoint of step %" PRId64, resumable)
        : resumable ? text_label("the weights of step %" PRId64
                                 " are saved, and a resume goes on from step %" PRId64,
                                 saved, resumable)
                    : text_label("only the weights of step %" PRId64 " are saved", saved);
    live_run_announce(run, script->recorder.step, run->saved_note.text);
}

void script_keep_stop_deadlines(Script *script)
{
    insist_if_stuck(script);
    if (script->stopping.sent > 1)
        repeat_sigterm(script);
    if (is_overdue(script, script->stopping.probe_deadline))
        script_interrupt(script);
    if (is_overdue(script, script->stopping.notice_deadline))
        pass_on_notices(script);
    if (!is_overdue(script, script->stopping.deadline))
        return;
    script->stopping.is_unsaved = script_will_steer(script);
    if (script->stopping.is_unsaved)
        script_warn(script, "stopped-unsaved",
                    "the script has made no further update, so it is interrupted where it is");
    script_interrupt(script);
}

/* During a request that must finish, only a user's second `stop` interrupts the script. Signals,
 * apart from a first stop, wait in the queue until the request is over. */
static bool is_urgent(const Command *command, const void *context)
{
    const Script *script = context;
    if (command->kind == COMMAND_STACK)
        return true;
    if (!script->requests.must_finish)
        return command->kind == COMMAND_STOP ||
               (command->kind == COMMAND_CHECKPOINT && command->count);
    return command->kind == COMMAND_STOP && (!script->stopping.is_asked || command->reply >= 0);
}

void script_stop_during_request(Script *script)
{
    Stopping *stopping = &script->stopping;
    for (Command command; queue_take_if(script->run->queue, &command, is_urgent, script);)
        script_receive(script, &command);
    if (!script->requests.must_finish)
        script_keep_stop_deadlines(script);
    else if (stopping->deadline > 0)
        stopping->deadline = barrier_deadline(script);
}
