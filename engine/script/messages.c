/* Hearing a script: its agents' messages, which agents.h lists, and its output. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/script/script.h"

#define ANSWER_SECONDS 0.05

static void describe_model(RunStatus *status, const json_t *about, const Training *training)
{
    text_printable(status->model, sizeof status->model, json_text_at(about, "model"));
    text_printable(status->device, sizeof status->device, json_text_at(about, "device"));
    status->parameters = recorder_count_at(about, "parameters");
    status->threads = recorder_count_at(about, "threads");
    status->ranks = (int64_t)training->ranks;
}

static void hear_hello(Script *script, Agent *agent, const json_t *about)
{
    int rank = (int)MIN(recorder_count_at(about, "rank"), INT32_MAX);
    const Agent *holder = agents_find(&script->agents, rank);
    if (holder && holder != agent) {
        script_tell(
            script, TAG_WARNING,
            "another process of the script trains at the same time; only the first is followed");
        agent_send(agent, json_pack("{ss}", "do", "off"));
        return;
    }
    agent->rank = rank;
    if (rank)
        return;
    Training *training = &script->training;
    const json_t *refused = json_object_get(about, "refused");
    *training = (Training){training->count + 1,
                           (size_t)recorder_count_at(about, "ranks"),
                           (size_t)recorder_count_at(about, "local_ranks"),
                           .bytes = json_number_at(about, "bytes"),
                           .began_at = machine_clock(),
                           .updated_at = machine_clock(),
                           .is_new = true};
    text_printable(training->framework.text, sizeof training->framework.text,
                   json_text_at(about, "framework"));
    text_printable(training->no_checkpoint, sizeof training->no_checkpoint,
                   json_text_at(refused, "checkpoint"));
    text_printable(training->no_eval, sizeof training->no_eval, json_text_at(refused, "eval"));
    describe_model(&script->run.status, about, training);
    recorder_follow_updates(&script->recorder);
    script->recorder.has_framework = *training->framework.text;
    forecast_restart(&script->recorder.forecast);
    if (training->count > 1)
        script_tell(script, TAG_NOTE, "the script trains again: %s", script->run.status.model);
}

/* An agent that sees a non-finite value in time asks for a meeting. These are the other cases. */
static void check_finite(Script *script, const json_t *update)
{
    Divergence *divergence = &script->divergence;
    double loss, norm;
    bool bad_loss =
        json_to_python_number(json_object_get(update, "loss"), &loss) && !isfinite(loss);
    bool bad_norm =
        json_to_python_number(json_object_get(update, "norm"), &norm) && !isfinite(norm);
    bool is_news = (bad_loss || bad_norm) && !divergence->goes_on;
    divergence->goes_on = bad_loss || bad_norm;
    if (!is_news || text_equal(json_text_at(update, "guard"), "done"))
        return;
    Label text = text_label("non-finite %s in update %" PRId64, bad_loss ? "loss" : "gradient",
                            recorder_count_at(update, "step"));
    if (text_equal(json_text_at(update, "guard"), "late") && script_can_meet(script)) {
        TEXT_COPY(divergence->text, text.text);
        divergence->is_late = true;
    } else {
        script_tell(script, TAG_WARNING, "%s", text.text);
    }
}

static void hear_update(Script *script, const json_t *update)
{
    Training *training = &script->training;
    double now = machine_clock();
    training->longest_gap = fmax(training->longest_gap, now - training->updated_at);
    training->updated_at = now;
    recorder_add_update(&script->recorder, update);
    check_finite(script, update);
}

static void hear_waiting(Script *script, const json_t *message)
{
    Meeting *meeting = &script->meeting;
    RunStatus *status = &script->run.status;
    *meeting =
        (Meeting){.open = true, .mid_update = json_is_true(json_object_get(message, "mid_update"))};
    /* A new training's groups replace the last one's. A resumed one's keep their factors. */
    if (script->training.is_new && script->training.count > 1 && status->group_count) {
        status->group_count = 1;
        text_printable(
            status->groups->name, sizeof status->groups->name,
            json_text_at(json_array_get(json_object_get(message, "waiting"), 0), "name"));
    }
    size_t i;
    const json_t *described;
    json_array_foreach (json_object_get(message, "waiting"), i, described) {
        GroupRate *group = recorder_group(&script->recorder, json_text_at(described, "name"));
        if (!group)
            continue;
        double peak = json_number_at(described, "peak");
        group->scheduled = json_number_at(described, "lr");
        group->lr = group->scheduled * group->manual;
        meeting->rates.groups[group - status->groups].scheduled =
            isnan(peak) ? group->scheduled : peak;
        meeting->rates.warming_up |= !isnan(peak);
    }
    const char *what = json_text_at(message, "nonfinite"), *layer = json_text_at(message, "layer");
    if (!*what)
        return;
    script->divergence.is_late = false;
    text_format(script->divergence.text, sizeof script->divergence.text,
                "non-finite %s in update %" PRId64 "%s%s", text_excerpt(what).text,
                script->recorder.step + 1, *layer ? ", first in " : "", text_excerpt(layer).text);
}

static void hear_answer(Meeting *meeting, const json_t *message)
{
    meeting->answers++;
    if (!json_is_true(json_object_get(message, "done")))
        error_set(&meeting->refusal, ERROR_FAILED, "%s", json_text_at(message, "reason"));
}

static void hear_departure(Script *script, const Agent *agent)
{
    if (agent->rank == NO_RANK)
        return;
    script->training.is_over = true;
    script->meeting.asked = false;
}

static void hear_plan(Script *script, const json_t *plan)
{
    forecast_offer(&script->recorder.forecast, HINT_SCHEDULER, recorder_count_at(plan, "steps"),
                   recorder_count_at(plan, "epochs"));
}

static void hear_agent(void *context, Agent *agent, const json_t *message)
{
    Script *script = context;
    if (!message)
        hear_departure(script, agent);
    else if (json_object_get(message, "hello"))
        hear_hello(script, agent, json_object_get(message, "hello"));
    else if (json_object_get(message, "metrics"))
        recorder_add_metrics(&script->recorder, message);
    else if (json_object_get(message, "warning"))
        script_tell(script, TAG_WARNING, "%s", json_text_at(message, "warning"));
    else if (json_object_get(message, "done"))
        hear_answer(&script->meeting, message);
    else if (json_object_get(message, "torch"))
        script->recorder.has_torch = true;
    else if (agent->rank != 0)
        return;
    else if (json_object_get(message, "group"))
        hear_update(script, message);
    else if (json_object_get(message, "waiting"))
        hear_waiting(script, message);
    else if (json_object_get(message, "plan"))
        hear_plan(script, json_object_get(message, "plan"));
    else if (json_object_get(message, "propose"))
        agents_broadcast(&script->agents,
                         json_pack("{ss sI}", "do", "meet_at", "step",
                                   (json_int_t)recorder_count_at(message, "propose")));
    else if (json_object_get(message, "trained"))
        script->training.is_over = true;
}

static void hear_agents(void *context)
{
    agents_poll(&((Script *)context)->agents, 0, hear_agent, context);
}

static void hear_line(void *context, const char *line, int64_t step)
{
    Script *script = context;
    bool known = recorder_follows_printing(&script->recorder);
    recorder_add_line(&script->recorder, line, step);
    if (!known && recorder_follows_printing(&script->recorder))
        script_tell(script, TAG_NOTE,
                    "no PyTorch optimizer reports, so the curves are of what the script prints");
}

/* What an agent sent before a line was printed is heard before that line. */
bool script_listen(Script *script)
{
    hear_agents(script);
    bool more = child_read(&script->child, hear_agents, hear_line, script);
    if (script->child.ended)
        hear_agents(script);
    return more;
}

bool script_request(Script *script, json_t *request, Error *error)
{
    Meeting *meeting = &script->meeting;
    meeting->answers = 0;
    meeting->refusal = (Error){0};
    size_t ranks = agents_broadcast(&script->agents, request);
    while (meeting->answers < ranks && script_can_meet(script) && !script->child.ended) {
        script_publish(script);
        agents_poll(&script->agents, ANSWER_SECONDS, hear_agent, script);
        script_listen(script);
    }
    if (meeting->refusal.kind)
        return error_failed(error, "%s", meeting->refusal.message);
    return meeting->answers >= ranks || error_failed(error, "the script has ended");
}

void script_publish(Script *script)
{
    RunStatus *status = &script->run.status;
    status->elapsed_seconds += live_run_tick(&script->run);
    recorder_show(&script->recorder);
    status->script.wants_input = script->has_terminal && !script->child.ended &&
                                 !script->run.paused && child_is_prompting(&script->child);
    for (int i = 0; i < ABILITIES; i++)
        TEXT_COPY(status->script.refusals[i], script_refusal(script, i));
    live_run_publish(&script->run);
}
