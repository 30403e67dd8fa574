#include "engine/script/link/requests.h"

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/script/script.h"

#define POLL_SECONDS 0.05
/* A longer turn of the wait means that the host was suspended, and with it the script. */
#define LONGEST_TURN_SECONDS 60.0

static bool takes_part(const Script *script, const Agent *agent)
{
    if (script->crash.is_held && !script->offer)
        return agent->has_crashed;
    return agent->barrier && !agent->has_crashed && agent->is_alone != script->barrier.open;
}

/* How many agents are still working on the latest request. */
static size_t count_working(const Script *script)
{
    size_t count = 0;
    for (size_t i = 0; i < script->agents.count; i++)
        count += script->agents.items[i].request == script->requests.id;
    return count;
}

bool script_is_busy(const Script *script)
{
    return script->requests.id && !script->child.ended && count_working(script);
}

void script_hear_reply(Script *script, Agent *agent, const json_t *message)
{
    Requests *requests = &script->requests;
    if (!agent->request || recorder_count_at(message, "request") != agent->request)
        return;
    agent->request = 0;
    if (!requests->results)
        return; /* the host has stopped waiting */
    requests->replies++;
    if (!json_is_true(json_object_get(message, "done")))
        error_set(&requests->refusal, ERROR_FAILED, "%s", json_text_at(message, "reason"));
    size_t place = (size_t)CLAMP(agent->rank, 0, MOST_AGENTS);
    while (json_array_size(requests->results) <= place &&
           json_array_append_new(requests->results, json_null()) == 0)
        continue;
    json_array_set(requests->results, place, json_object_get(message, "result"));
}

/* Returns how many ranks were asked. */
static size_t send_to_ranks(Script *script, const AgentRequest *request)
{
    Agents *agents = &script->agents;
    json_t *message =
        json_pack("{ss sI}", "do", request->name, "request", (json_int_t)script->requests.id);
    json_object_update(message, request->arguments);
    for (Agent *agent = agents->items; agent < agents->items + agents->count; agent++) {
        if (!takes_part(script, agent))
            continue;
        agent->request = script->requests.id;
        agent_send_in_barrier(agent, json_incref(message));
    }
    json_decref(message);
    return count_working(script);
}

static void interrupt_if_abandoned(const Script *script, const AgentRequest *request)
{
    const Agents *agents = &script->agents;
    if (!request->asker || !(command_is_abandoned(request->asker) || script->stopping.is_asked))
        return;
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->request == script->requests.id && !agent->is_remote)
            signals_send(agent->pid, SIGNAL_INTERRUPT);
}

static bool await_replies(Script *script, const AgentRequest *request, size_t ranks, Error *error)
{
    const Requests *requests = &script->requests;
    for (double waited = 0; requests->replies < ranks &&
                            requests->replies + count_working(script) == ranks &&
                            !script->child.ended;) {
        if (waited > request->seconds) {
            error_set(error, ERROR_FAILED,
                      "the script has not answered `%s` after %s, so Stoker has stopped waiting; "
                      "the script may still be working on it",
                      request->name, number_age(request->seconds).text);
            script_warn(script, "request-timed-out", "%s", error->message);
            return false;
        }
        double began = machine_clock();
        script_publish(script);
        script_stop_during_request(script);
        interrupt_if_abandoned(script, request);
        script_listen(script, POLL_SECONDS);
        waited += fmin(machine_clock() - began, LONGEST_TURN_SECONDS);
    }
    if (requests->refusal.kind)
        return error_failed(error, "%s", requests->refusal.message);
    return (ranks && requests->replies == ranks) ||
           error_failed(error, "the script has ended, or was interrupted");
}

static bool exchange(Script *script, const AgentRequest *request, json_t **results, Error *error)
{
    Requests *requests = &script->requests;
    *requests =
        (Requests){requests->id + 1, .results = json_array(), .must_finish = request->must_finish};
    bool ok = requests->results
                  ? await_replies(script, request, send_to_ranks(script, request), error)
                  : error_memory(error);
    if (ok && results)
        *results = json_incref(requests->results);
    json_decref(requests->results);
    *requests = (Requests){.id = requests->id};
    return ok;
}

bool script_request(Script *script, AgentRequest request, json_t **results, Error *error)
{
    bool ok = script_is_busy(script)
                  ? error_failed(error, "the script is still working on an earlier request")
                  : exchange(script, &request, results, error);
    json_decref(request.arguments);
    return ok;
}
