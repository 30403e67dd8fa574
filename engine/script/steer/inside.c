#include "engine/script/steer/inside.h"

#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/secrets.h"
#include "engine/run/batches.h"
#include "engine/script/script.h"
#include "engine/script/watch/stacks.h"

#define LARGEST_INTEGER 1e15
#define BATCH_SECONDS 120.0
#define PYTHON_SECONDS (24 * 3600.0) /* whoever asked can interrupt it */
/* A dashboard that was left open must not keep a failed job on its GPUs all night. */
#define UNANSWERED_SECONDS (30 * 60.0)

const char *inside_frame_refusal(const void *worker)
{
    const Script *script = worker;
    return script->crash.is_held ? "" : script_agent_refusal(script);
}

const char *inside_stack_refusal(const void *worker)
{
    const Script *script = worker;
    return script->steering.frozen ? "the script was paused by a signal; continue first" : "";
}

const char *inside_profile_refusal(const void *worker)
{
    const Script *script = worker;
    return script->run->paused ? "the script is paused" : "";
}

static const json_t *first_result(const json_t *results)
{
    size_t rank = 0;
    while (json_is_null(json_array_get(results, rank)))
        rank++;
    return json_array_get(results, rank);
}

/* An agent's numbers are all read as reals. Returns the value with the whole ones made integers. */
static json_t *with_integers(json_t *value)
{
    const char *key;
    size_t i;
    json_t *part;
    double number = json_real_value(value);
    if (json_is_real(value) && number == floor(number) && fabs(number) < LARGEST_INTEGER)
        return json_integer((json_int_t)number);
    json_object_foreach (value, key, part)
        json_object_set_new(value, key, with_integers(part));
    json_array_foreach (value, i, part)
        json_array_set_new(value, i, with_integers(part));
    return json_incref(value);
}

static bool store_batch(const Script *script, const json_t *described, Error *error)
{
    json_t *batch = with_integers((json_t *)described);
    bool ok = json_is_object(batch) ? batches_store(script->run->path.text, batch, error)
                                    : error_failed(error, "the script has described no batch");
    json_decref(batch);
    return ok;
}

bool inside_show_batch(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    json_t *results = NULL;
    (void)command;
    bool ok = script_request(script, (AgentRequest){"batch", .seconds = BATCH_SECONDS}, &results,
                             outcome) &&
              store_batch(script, first_result(results), outcome);
    json_decref(results);
    return ok && obey_done(outcome, "stored the batch");
}

void inside_hear_batch(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (!script->recorder.is_muted)
        store_batch(script, json_object_get(message, "batch"), &(Error){0});
}

/* The code runs on every rank, so that a change reaches all replicas. Ranks that answer as the
 * first does are left out. Returns whether all have succeeded. */
static bool gather_answers(Buffer *answer, const json_t *results, bool *has_changed)
{
    const json_t *first = first_result(results), *result;
    bool ok = true, differ = false;
    size_t rank;
    json_array_foreach (results, rank, result) {
        ok &= !json_is_true(json_object_get(result, "failed"));
        *has_changed |= json_is_true(json_object_get(result, "changed"));
        differ |= !json_is_null(result) &&
                  !text_equal(json_text_at(result, "text"), json_text_at(first, "text"));
    }
    json_array_foreach (results, rank, result)
        if (result == first || (differ && !json_is_null(result)))
            buffer_printf(answer, "%s%s\n", differ ? text_label("rank %zu: ", rank).text : "",
                          json_text_at(result, "text"));
    return ok;
}

bool inside_run_python(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    json_t *results = NULL;
    const AgentRequest request = {"py", json_pack("{so}", "code", json_from_text(command->text)),
                                  PYTHON_SECONDS, .asker = command};
    bool has_changed = false, has_run = script_request(script, request, &results, outcome);
    bool ok = has_run && gather_answers(&script->run->answer, results, &has_changed);
    json_decref(results);
    script->crash.deadline = machine_clock() + UNANSWERED_SECONDS;
    if (!has_run)
        return false;
    changes_record_python(script, command->text, has_changed);
    Path printable;
    text_printable(printable.text, sizeof printable.text, command->text);
    script_tell(script, TAG_COMMAND, "py %s", printable.text);
    if (has_changed) { /* a resume does not run the code again, so its effect is saved at once */
        script->autosave.tried_at = -INFINITY;
        proof_end_after_next(script);
    }
    error_set(outcome, ok ? ERROR_NONE : ERROR_FAILED, "the code has run");
    return ok;
}

bool inside_show_stacks(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    (void)command;
    Stacks stacks = stacks_take(script);
    stacks_describe(&stacks, script, &script->run->answer);
    stacks_free(&stacks);
    return script->run->answer.length ? obey_done(outcome, "listed")
                                      : error_failed(outcome, "the script has ended");
}

static void let_go(Agent *agent)
{
    agent_send_in_barrier(agent, json_pack("{ss}", "do", "go"));
    agent->barrier = 0;
    agent->has_crashed = false;
}

void inside_hear_crash(Script *script, Agent *agent, const json_t *message)
{
    LiveRun *run = script->run;
    agent->has_crashed = true;
    if (script->crash.is_held)
        return;
    if (!host_is_watched(&run->host) || run->ending != RUN_RUNNING || script->recorder.is_muted ||
        script->manifest.retried < script->invocation.retries) {
        let_go(agent);
        return;
    }
    Error trouble;
    error_set(&trouble, ERROR_FAILED, "%s (%s)", json_text_at(message, "error"),
              json_text_at(message, "place"));
    TEXT_COPY(run->status.trouble, trouble.message);
    run->status.trouble_kind = TROUBLE_CRASHED;
    run->paused = true;
    script->crash = (Crash){true, machine_clock() + UNANSWERED_SECONDS};
    script_tell(script, TAG_NOTE, "the script has crashed, and waits at the Python prompt");
    script_take_pending(script);
}

void inside_watch_crash(Script *script)
{
    LiveRun *run = script->run;
    Agents *agents = &script->agents;
    if (!script->crash.is_held ||
        (run->paused && host_is_watched(&run->host) && machine_clock() < script->crash.deadline))
        return;
    for (Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->has_crashed)
            let_go(agent);
    script->crash.is_held = run->paused = false;
    live_run_forget_trouble(run);
}
