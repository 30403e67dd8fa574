#include "engine/run/host/obey.h"

#include <inttypes.h>

static int64_t step_of(const LiveRun *run)
{
    return run->controls->step(run->worker);
}

static void flush(LiveRun *run)
{
    obey_update_refusals(run);
    run->controls->publish(run->worker);
    host_flush(&run->host, FILE_ATOMIC, &(Error){0});
}

static const char *refusal_of(const LiveRun *run, int ability)
{
    const Ability *row = &run->controls->abilities[ability];
    const char *no_fork = run_traits(run->controls->type)->no_fork;
    if (ability < COMMAND_KINDS && run->status.state == RUN_QUEUED)
        return ability == COMMAND_STOP ? "" : "the run is queued; `stop` cancels it";
    if (ability == ABILITY_FORK && no_fork)
        return no_fork;
    return row->refusal ? row->refusal(run->worker) : "";
}

static void explain_missing_handler(LiveRun *run, CommandKind kind)
{
    const CommandSpec *spec = command_spec(kind);
    const RunTraits *traits = run_traits(run->controls->type);
    char *reason = run->status.refusals[kind];
    size_t size = sizeof run->status.refusals[kind];
    if (spec->refusals[run->controls->type])
        text_format(reason, size, "%s", spec->refusals[run->controls->type]);
    else
        text_format(reason, size, "%s does not take `%s`", traits->noun, spec->name);
    if (traits->elsewhere)
        text_append(reason, size, "; that is for %s", traits->elsewhere);
    else if (spec->instead.advice && run->controls->abilities[spec->instead.command].handle &&
             !*refusal_of(run, (int)spec->instead.command))
        text_append(reason, size, "; %s", spec->instead.advice);
}

void obey_update_refusals(LiveRun *run)
{
    for (int i = 0; i < ABILITIES; i++) {
        if (i < COMMAND_KINDS && !run->controls->abilities[i].handle)
            explain_missing_handler(run, (CommandKind)i);
        else
            TEXT_COPY(run->status.refusals[i], refusal_of(run, i));
    }
}

void obey(LiveRun *run, const Command *command)
{
    Error outcome;
    obey_update_refusals(run);
    const char *refusal = run->status.refusals[command->kind];
    bool ok = *refusal
                  ? error_input(&outcome, "%s", refusal)
                  : run->controls->abilities[command->kind].handle(run->worker, command, &outcome);
    if (!ok && command->by == BY_PROGRAM)
        live_run_warn(run, step_of(run), "command-refused",
                      "the recipe's own command was refused: %s", outcome.message);
    flush(run);
    if (!run->answers_later && (command->kind != COMMAND_STOP || command->reply != run->stop.reply))
        command_answer(command, ok, run->answer.length ? run->answer.data : outcome.message);
    buffer_truncate(&run->answer, 0);
    run->answers_later = false;
}

bool obey_pause(LiveRun *run, Error *outcome)
{
    if (!run->paused)
        live_run_tell(run, step_of(run), TAG_COMMAND, "paused");
    run->paused = true;
    return obey_done(outcome, "paused at step %" PRId64, step_of(run));
}

bool obey_continue(LiveRun *run, const char *note, Error *outcome)
{
    if (run->paused && note)
        live_run_tell(run, step_of(run), TAG_COMMAND, "%s", note);
    run->paused = false;
    live_run_forget_trouble(run);
    return obey_done(outcome, "running");
}

bool obey_stop(LiveRun *run, const Command *command, Error *outcome)
{
    if (run->ending == RUN_RUNNING)
        run->ending = RUN_STOPPED;
    if (run->stop.reply < 0)
        run->stop = *command;
    return obey_done(outcome, "stopping");
}

void obey_pause_for(LiveRun *run, TroubleKind kind, const char *trouble, const char *advice)
{
    live_run_warn(run, step_of(run), kind == TROUBLE_NO_ROOM ? "write-failed" : "non-finite",
                  "%s; paused: %s", trouble, advice);
    TEXT_COPY(run->status.trouble, trouble);
    run->status.trouble_kind = kind;
    run->paused = true;
    flush(run);
}
