#include "engine/script/watch/stuck.h"

#include <ctype.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/script/script.h"
#include "engine/script/watch/stacks.h"

/* How long to wait, in units of train.stuck_seconds. */
#define WHEN_BLOCKED 1.0
#define WHEN_UNUSUAL 1.5
#define WHEN_IT_MAY_TAKE_LONG 20.0
#define LONGEST_SILENCES 3.0 /* a silence must also be this many times as long as any before it */
#define BUSY_SHARE 0.1       /* of a processor */
#define LONGEST_TURN_SECONDS 5.0

enum { USUAL_AFTER_UPDATES = 5, BUSY_BYTES = 1 << 20, MOST_NAMED = 6 };
/* The low bits of a heartbeat, as the agent's timing/clock.py has them. */
enum { BEAT_IN_GAP, BEAT_IN_UPDATE, BEAT_MAY_TAKE_LONG, BEAT_KINDS = 4 };

typedef struct Look {
    const Script *script;
    Stacks stacks;
    int64_t beats[MOST_AGENTS];
    double silence, unit;
} Look;

static int beat_of(const Look *look, const Stack *stack)
{
    int rank = stack->role.rank;
    return rank >= 0 && rank < MOST_AGENTS ? (int)(look->beats[rank] & (BEAT_KINDS - 1))
                                           : BEAT_IN_GAP;
}

static bool is_busy(const Look *look, const Stack *stack)
{
    const Silence *silence = &look->script->silence;
    const Process *before = processes_find(&silence->earlier, stack->process.id);
    return stack->process.cpu_seconds - (before ? before->cpu_seconds : 0) >
           BUSY_SHARE * (machine_clock() - silence->earlier_at);
}

/* A process that waits for a GPU, or in one of its collectives, spins, and so looks busy. */
static double patience_with(const Look *look, const Stack *stack)
{
    const Script *script = look->script;
    const Training *training = &script->training;
    bool is_routine = training->count && !training->is_over && !script->recorder.is_muted &&
                      script->recorder.step - MAX(training->first_step, script->rerun.from) >=
                          USUAL_AFTER_UPDATES;
    bool may_take_long =
        !is_routine || stack->may_take_long || beat_of(look, stack) == BEAT_MAY_TAKE_LONG;
    bool spins =
        stack->wait == WAIT_DEVICE || stack->wait == WAIT_COLLECTIVE ||
        (stack->wait == WAIT_GRADIENTS && text_starts_with(script->run->status.device, "cuda"));
    if (stack->role.is_launcher || stack->wait >= WAIT_SIGNAL)
        return WHEN_BLOCKED;
    if (!spins && is_busy(look, stack))
        return !may_take_long && stack->is_python &&
                       (stack->is_looping || beat_of(look, stack) == BEAT_IN_UPDATE)
                   ? WHEN_UNUSUAL
                   : WHEN_IT_MAY_TAKE_LONG;
    if (!stack_is_listed(stack) || (stack->is_idle && stack->is_loader))
        return WHEN_BLOCKED;
    if (stack->sleep_seconds >= WHEN_IT_MAY_TAKE_LONG * look->unit)
        return WHEN_BLOCKED;
    if (stack->sleep_seconds > look->silence) /* it says when it will wake */
        return WHEN_IT_MAY_TAKE_LONG;
    if (stack->wait >= WAIT_INPUT && stack->wait != WAIT_DEVICE && stack->sleep_seconds == 0)
        return is_routine ? WHEN_BLOCKED : WHEN_UNUSUAL;
    return may_take_long ? WHEN_IT_MAY_TAKE_LONG : WHEN_UNUSUAL;
}

/* The process that the others wait for has the highest. */
static int blame(const Stack *stack)
{
    if (!stack->place || stack->role.is_launcher)
        return 0;
    if (stack->wait == WAIT_HOST || stack->wait == WAIT_GRADIENTS || stack->wait == WAIT_LOADER)
        return 1 + (stack->wait == WAIT_LOADER);
    if (stack->wait == WAIT_COLLECTIVE)
        return 3 + stack->depends_on_rank;
    return !stack->role.is_worker                                     ? 6
           : stack->wait == WAIT_QUEUE || stack->wait == WAIT_PROCESS ? 5
                                                                      : 7;
}

static bool is_rank(const Stack *stack)
{
    return stack->role.rank != NO_RANK && !stack->role.is_worker;
}

static size_t count_at_line(const Stacks *stacks, const Stack *stack)
{
    size_t count = 0;
    for (size_t i = 0; i < stacks->count; i++)
        count += is_rank(&stacks->items[i]) && json_equal(stacks->items[i].place, stack->place);
    return count;
}

/* Among ranks that are all in collectives, the odd one out is to blame. */
static const Stack *find_culprit(const Stacks *stacks)
{
    const Stack *culprit = NULL;
    for (const Stack *stack = stacks->items; stack < stacks->items + stacks->count; stack++) {
        if (!stack_is_listed(stack))
            continue;
        bool are_alike =
            culprit && culprit->wait == WAIT_COLLECTIVE && stack->wait == WAIT_COLLECTIVE;
        size_t own = are_alike ? count_at_line(stacks, stack) : 0,
               other = are_alike ? count_at_line(stacks, culprit) : 0;
        if (!culprit || (own != other ? own < other : blame(stack) > blame(culprit)))
            culprit = stack;
    }
    return culprit;
}

static void append_standing(char *out, size_t size, const Script *script, const Stack *stack)
{
    Label name = role_name(script, stack->role);
    name.text[0] = (char)toupper(name.text[0]);
    text_append(out, size, " %s %s %s%s%s.", name.text, stack->wait == WAIT_ENDED ? "has" : "is",
                stack_activity(stack).text, stack->place ? " at " : "",
                watch_place(stack->place).text);
}

static const char *fix_for(const Stack *culprit, const Stacks *stacks)
{
    for (const Stack *stack = stacks->items; stack < stacks->items + stacks->count; stack++) {
        if (stack->wait == WAIT_SIGNAL)
            return "`kill -CONT` lets the stopped process go on; `stoker ctl RUN stack` gives its "
                   "number.";
        if (stack->wait == WAIT_ENDED && stack->process.exit_status)
            return "Find out why that process ended, and give the wait a timeout.";
    }
    switch (culprit->wait) {
    case WAIT_INPUT:
        return "Type a line with `stoker ctl RUN input TEXT`, or take the question out of the "
               "script.";
    case WAIT_COLLECTIVE:
    case WAIT_GRADIENTS:
        return "Every rank must make the same collective calls in the same order, and have as many "
               "batches.";
    case WAIT_QUEUE:
    case WAIT_PROCESS:
        return "Whatever should answer has stopped or is waiting too. Mend that, and give the wait "
               "a timeout.";
    case WAIT_LOCK:
        return "Look for whoever holds it. A lock that is held during a fork stays held in the "
               "worker.";
    default:
        return "Stop the run, mend that line, and resume.";
    }
}

static void report(Script *script, const Look *look, const Stack *culprit)
{
    Silence *silence = &script->silence;
    const Stacks *stacks = &look->stacks;
    Finding finding = {.id = "stuck"};
    Label name = role_name(script, culprit->role);
    size_t ranks = 0, in_collectives = 0, named = 1;
    FINDING_WRITE(finding.evidence, "There has been no update, batch or output for %s.",
                  number_age(look->silence).text);
    if (script->training.ranks > 1 && !culprit->role.is_worker)
        append_standing(finding.evidence, sizeof finding.evidence, script, culprit);
    for (const Stack *stack = stacks->items; stack < stacks->items + stacks->count; stack++) {
        ranks += is_rank(stack);
        in_collectives +=
            is_rank(stack) && (stack->wait == WAIT_COLLECTIVE || stack->wait == WAIT_GRADIENTS);
        if (stack != culprit && stack_is_listed(stack) && !(stack->is_idle && stack->is_loader) &&
            named++ < MOST_NAMED)
            append_standing(finding.evidence, sizeof finding.evidence, script, stack);
    }
    if (named > MOST_NAMED)
        text_append(finding.evidence, sizeof finding.evidence,
                    " `stoker ctl RUN stack` lists %zu more.", named - MOST_NAMED);
    if (ranks > 1 && in_collectives == ranks && count_at_line(stacks, culprit) < ranks)
        FINDING_WRITE(finding.summary, "The ranks are stuck in different collectives.");
    else
        FINDING_WRITE(finding.summary, "%c%s is stuck, %s%s.", toupper(name.text[0]), name.text + 1,
                      stack_activity(culprit).text,
                      ranks > 1 && in_collectives < ranks ? ", and the other ranks wait for it"
                                                          : "");
    TEXT_COPY(finding.remedy.advice, fix_for(culprit, stacks));
    if (!watch_add_finding(script, &finding, culprit->place))
        return;
    RunStatus *status = &script->run->status;
    text_format(silence->refusal, sizeof silence->refusal, "the script is stuck%s%s",
                culprit->place ? " at " : "", watch_place(culprit->place).text);
    TEXT_COPY(status->trouble, silence->refusal);
    status->trouble_kind = TROUBLE_STUCK;
    silence->is_stuck = true;
    script_take_pending(script);
}

static void take_look(Script *script, Look *look)
{
    Silence *silence = &script->silence;
    double patience = WHEN_BLOCKED;
    bool has_python = false;
    look->stacks = stacks_take(script);
    for (size_t i = 0; i < look->stacks.count; i++) {
        patience = fmax(patience, patience_with(look, &look->stacks.items[i]));
        has_python |= look->stacks.items[i].is_python;
    }
    if (watch_io_bytes(&silence->earlier, "wchar:") - silence->earlier_io > BUSY_BYTES)
        patience = WHEN_IT_MAY_TAKE_LONG; /* it is saving or downloading */
    silence->may_take_long = patience == WHEN_IT_MAY_TAKE_LONG;
    double limit =
        fmax(patience * look->unit, LONGEST_SILENCES * silence->longest[silence->may_take_long]);
    const Stack *culprit = has_python ? find_culprit(&look->stacks) : NULL;
    if (culprit && look->silence >= limit)
        report(script, look, culprit);
    silence->look_after =
        look->silence < limit ? fmin(limit, 2 * look->silence) : 2 * look->silence;
    stacks_free(&look->stacks);
}

static void start_silence(Silence *silence, double now)
{
    free(silence->earlier.items);
    *silence = (Silence){now, now, silence->progress,
                         .longest = {silence->longest[0], silence->longest[1]}};
}

void stuck_forget(Script *script)
{
    if (script->silence.is_stuck) {
        live_run_forget_trouble(script->run);
        script_mark(script, TAG_NOTE, json_pack("{ss}", MARK_LAPSED, "stuck"),
                    "the script is no longer stuck");
    }
    start_silence(&script->silence, machine_clock());
}

static void note_processes(Script *script, double now)
{
    Silence *silence = &script->silence;
    free(silence->earlier.items);
    silence->earlier = process_tree_list(script->child.group);
    silence->earlier_at = now;
    silence->earlier_io = watch_io_bytes(&silence->earlier, "wchar:");
}

void stuck_watch(Script *script)
{
    Silence *silence = &script->silence;
    double now = machine_clock();
    Look look = {script, .silence = now - silence->began_at,
                 .unit = script->invocation.recipe.train.stuck_seconds};
    uint64_t progress = script->child.offset + (uint64_t)script->recorder.step;
    agents_read_heartbeats(&script->agents, look.beats);
    for (size_t rank = 0; rank < MOST_AGENTS; rank++)
        progress += (uint64_t)look.beats[rank];
    /* A long turn means that the host was waiting for a request, or was suspended. */
    bool is_waiting = script->run->paused || script->barrier.open || script->offer ||
                      now - silence->watched_at > LONGEST_TURN_SECONDS;
    silence->watched_at = now;
    if (silence->is_stuck && script->stopping.is_asked)
        return; /* what it prints as it ends does not make it well */
    if (progress != silence->progress || (is_waiting && !silence->is_stuck)) {
        if (!is_waiting && silence->has_beaten)
            silence->longest[silence->may_take_long] =
                fmax(silence->longest[silence->may_take_long], look.silence);
        silence->progress = progress;
        stuck_forget(script);
        silence->has_beaten = look.beats[0] != 0;
        silence->may_take_long = (look.beats[0] & (BEAT_KINDS - 1)) == BEAT_MAY_TAKE_LONG;
        return;
    }
    if (silence->is_stuck || look.unit == 0 || script->has_lent_ranks)
        return;
    if (silence->earlier_at == 0 && look.silence > look.unit / 2)
        note_processes(script, now);
    if (look.silence < fmax(look.unit, silence->look_after))
        return;
    take_look(script, &look);
    note_processes(script, machine_clock());
    silence->watched_at = machine_clock();
}
