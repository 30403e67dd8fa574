#include "engine/script/link/messages.h"

#include "engine/base/machine.h"
#include "engine/script/script.h"

#define RELAY_POLL_SECONDS 0.05
/* How long to wait for the relay, which a slow reader of the script's output may hold up. */
#define CATCH_UP_SECONDS 1.0
/* How long a rank waits for the others to find a non-finite gradient too. */
#define NONFINITE_SECONDS 10.0

enum { MOST_OWN_CHECKPOINTS = 8 };

static void describe_model(RunStatus *status, const json_t *about, const Training *training)
{
    text_printable(status->model, sizeof status->model, json_text_at(about, "model"));
    text_printable(status->device, sizeof status->device, json_text_at(about, "device"));
    status->parameters = recorder_count_at(about, "parameters");
    status->threads = recorder_count_at(about, "threads");
    status->ranks = training->ranks;
}

/* The user's eval.monitor takes precedence over the framework's choice. */
static void follow_framework_monitor(Script *script, const json_t *keeps)
{
    Score *score = &script->recorder.score;
    bool is_chosen = *script->invocation.recipe.eval.monitor;
    script->run->status.script.keeps_last =
        !is_chosen && json_is_true(json_object_get(keeps, "last"));
    if (is_chosen)
        return;
    text_printable(score->wanted.text, sizeof score->wanted.text, json_text_at(keeps, "monitor"));
    score->direction = json_is_true(json_object_get(keeps, "rises")) ? 1 : -1;
    script->training.keeps_best = *score->wanted.text && !script->run->status.script.keeps_last;
}

static void begin_training(Script *script, const json_t *about, bool is_new)
{
    Training *training = &script->training;
    const json_t *refused = json_object_get(about, "refused");
    const Training earlier = *training;
    int64_t own_count = recorder_count_at(about, "trainings");
    bool arrives = is_new && script->rerun.is_under_way;
    *training = (Training){arrives  ? MAX(own_count, 1)
                           : is_new ? training->count + 1
                                    : MAX(training->count, 1),
                           training->first_step,
                           recorder_count_at(about, "ranks"),
                           recorder_count_at(about, "local_ranks"),
                           .bytes = json_number_at(about, "bytes"),
                           .began_at = machine_clock(),
                           .updated_at = machine_clock(),
                           .is_new = is_new,
                           .is_over = json_is_true(json_object_get(about, "over")),
                           .is_away = !is_new && training->is_away};
    text_printable(training->framework, sizeof training->framework,
                   json_text_at(about, "framework"));
    text_printable(training->no_checkpoint, sizeof training->no_checkpoint,
                   script->request->checks ? "a check saves nothing"
                                           : json_text_at(refused, "checkpoint"));
    text_printable(training->no_eval, sizeof training->no_eval, json_text_at(refused, "eval"));
    text_printable(training->no_rate, sizeof training->no_rate, json_text_at(refused, "lr"));
    TEXT_COPY(training->no_resume, earlier.no_resume);
    if (is_new && earlier.count && !arrives &&
        (*earlier.framework || *training->framework || own_count != training->count))
        TEXT_COPY(training->no_resume,
                  "the script trains more than once, under a framework or in several processes, "
                  "and Stoker cannot skip the earlier parts");
    describe_model(&script->run->status, about, training);
    follow_framework_monitor(script, json_object_get(about, "keeps"));
    recorder_follow_updates(&script->recorder);
    script->recorder.has_framework = *training->framework;
    if (!is_new)
        return;
    training->first_step = script->recorder.step;
    if (arrives) {
        const json_t *entry = manifest_find(script->manifest.ours, script->rerun.from);
        training->first_step = recorder_count_at(entry, "first_step");
        return;
    }
    script->recorder.score.step = 0; /* any score at this step belongs to the previous model */
    forecast_restart(&script->recorder.forecast);
    if (training->count > 1) {
        script->loss_watch = (LossWatch){0};
        script->run->status.baselines.count = 0;
        diagnosis_restart_alarms(&script->diagnosis);
        script_mark(script, TAG_NOTE, marks_of(MARK_NEW_TRAINING), "the script trains again: %s",
                    script->run->status.model);
    }
}

static void hear_hello(Script *script, Agent *agent, const json_t *message)
{
    const json_t *about = json_object_get(message, "hello");
    int rank = (int)MIN(recorder_count_at(about, "rank"), INT32_MAX);
    const Agent *holder = agents_find(&script->agents, rank);
    if (holder && holder != agent) {
        script_warn(
            script, "second-trainer",
            "another process of the script trains at the same time; only the first is followed");
        agent_send(agent, json_pack("{ss}", "do", "off"));
        return;
    }
    agent->rank = rank;
    agent->defers_sigterm = json_is_true(json_object_get(about, "defers_sigterm"));
    agent->has_shards = json_is_true(json_object_get(about, "has_shards"));
    agent->is_new = !json_object_get(about, "replays");
    agent->replays = recorder_count_at(about, "replays");
    if (rank == 0)
        begin_training(script, about, agent->is_new);
    script->training.is_away &= !script_can_steer(script);
}

static void hear_update(Script *script, Agent *agent, const json_t *update)
{
    (void)agent;
    Training *training = &script->training;
    double now = machine_clock();
    if (script->recorder.is_muted) {
        script_hear_trial_update(script, update);
        return;
    }
    training->longest_gap = fmax(training->longest_gap, now - training->updated_at);
    training->updated_at = now;
    script->autosave.may_be_half_loaded = false;
    recorder_add_update(&script->recorder, update);
    diagnosis_watch_update(&script->diagnosis, &script->recorder, update);
    script_check_finite(script, update);
    double loss;
    if (!text_equal(json_text_at(update, "group"), script->run->status.groups->name))
        return;
    if (script->proof.is_open && json_to_python_number(json_object_get(update, "loss"), &loss))
        proof_check(script, script->recorder.step, loss);
    if (script->divergence.goes_on)
        script_watch_loss(script, NAN, script->recorder.step);
    else if (json_to_python_number(json_object_get(update, "loss"), &loss))
        script_watch_loss(script, loss, script->recorder.step);
}

/* At a barrier, rank 0 describes the parameter groups for all ranks. */
static void hear_groups(Script *script, const json_t *message)
{
    Barrier *barrier = &script->barrier;
    RunStatus *status = &script->run->status;
    *barrier = (Barrier){barrier->asked,
                         .mid_update = json_is_true(json_object_get(message, "mid_update"))};
    /* A new training's groups replace those of the previous training. A resumed training's groups
     * keep their factors. */
    if (script->training.is_new && script->training.count > 1 && status->group_count &&
        !script->rerun.is_under_way) {
        status->group_count = 1;
        text_printable(status->groups->name, sizeof status->groups->name,
                       json_text_at(json_array_get(json_object_get(message, "groups"), 0), "name"));
    }
    size_t i;
    const json_t *described;
    json_array_foreach (json_object_get(message, "groups"), i, described) {
        GroupRate *group = recorder_group(&script->recorder, json_text_at(described, "name"));
        if (!group)
            continue;
        double peak = json_number_at(described, "peak");
        group->scheduled = json_number_at(described, "lr");
        group->lr = group->scheduled * group->manual;
        barrier->rates.groups[group - status->groups].scheduled =
            isnan(peak) ? group->scheduled : peak;
        barrier->rates.warming_up |= !isnan(peak);
    }
    if (*json_text_at(message, "nonfinite") && !script->recorder.is_muted)
        script_hear_nonfinite(script, json_text_at(message, "nonfinite"),
                              json_text_at(message, "layer"));
}

/* Several ranks may fail at once, and one of them is enough to save the weights. */
static void hear_offer(Script *script, Agent *agent, const json_t *message)
{
    const char *reason = json_text_at(message, "offer");
    bool is_probe = text_equal(reason, "probed");
    if (text_equal(reason, "crashed")) {
        inside_hear_crash(script, agent, message);
        return;
    }
    if (is_probe)
        script_hear_probe(script, json_number_at(message, "loss"));
    if (script->offer || script->recorder.is_muted || is_probe) {
        agent_send_in_barrier(agent, json_pack("{ss}", "do", "go"));
        agent->barrier = 0;
    } else {
        script->offer = text_equal(reason, "last")       ? OFFER_LAST
                        : text_equal(reason, "replaced") ? OFFER_REPLACED
                                                         : OFFER_VALIDATED;
    }
}

static void hear_waiting(Script *script, Agent *agent, const json_t *message)
{
    if (agent->rank == NO_RANK && !text_equal(json_text_at(message, "offer"), "crashed"))
        return;
    agent->barrier = recorder_count_at(message, "waiting");
    agent->request = 0;
    agent->is_alone = json_object_get(message, "offer");
    agent->leaves_at =
        machine_clock() + (agent->is_new                           ? GATHERING_SECONDS
                           : json_object_get(message, "nonfinite") ? NONFINITE_SECONDS
                                                                   : INFINITY);
    if (agent->rank == 0 && !agent->is_alone)
        hear_groups(script, message);
    else if (agent->is_alone)
        hear_offer(script, agent, message);
}

static void hear_left(Script *script, Agent *agent, const json_t *message)
{
    (void)message;
    if (agent->is_alone) {
        script->offer = OFFER_NONE;
    } else {
        script->barrier.asked = false;
        script->steering.needs_schedule = true;
    }
    agent->barrier = agent->request = 0;
    agent->has_crashed = false;
}

static void end_training(Script *script)
{
    script->training.is_over = true;
    script->barrier.asked = false;
    manifest_write(script);
}

static void hear_own_checkpoint(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (script->recorder.is_muted)
        return;
    json_t *entries = script->manifest.scripts;
    json_t *entry = manifest_add(script, entries, recorder_count_at(message, "step"));
    json_object_set_new(entry, "path", json_from_text(json_text_at(message, "saved")));
    json_object_set_new(entry, "written",
                        json_from_number(file_time(json_text_at(message, "saved"))));
    if (json_array_size(entries) > MOST_OWN_CHECKPOINTS)
        json_array_remove(entries, 0);
    script_publish(script);
    manifest_write(script);
}

static void hear_plan(Script *script, Agent *agent, const json_t *message)
{
    const json_t *plan = json_object_get(message, "plan");
    (void)agent;
    forecast_offer(&script->recorder.forecast, HINT_SCHEDULER, recorder_count_at(plan, "steps"),
                   recorder_count_at(plan, "epochs"));
}

/* Whether an earlier host has recorded this report. */
static bool is_repeat(const Script *script, Agent *agent, const json_t *message)
{
    if (!agent->replays)
        return false;
    agent->replays--;
    return json_object_get(message, "step") &&
           recorder_count_at(message, "step") <= script->taken_over_at;
}

static void hear_trained(Script *script, Agent *agent, const json_t *message)
{
    (void)agent, (void)message;
    end_training(script);
}

static void hear_metrics(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (!script->recorder.is_muted)
        recorder_add_metrics(&script->recorder, message);
}

static void hear_diagnosis(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (script->rerun.purpose != PURPOSE_TRIAL)
        diagnosis_hear(&script->diagnosis, &script->recorder, message);
}

static void hear_checks(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (script->rerun.purpose != PURPOSE_TRIAL)
        checks_hear(script, message);
}

static void hear_torch(Script *script, Agent *agent, const json_t *message)
{
    (void)agent, (void)message;
    script->recorder.has_torch = true;
}

static void hear_loops(Script *script, Agent *agent, const json_t *message)
{
    const json_t *loops = json_object_get(message, "loops");
    const LoopCounts counts = {recorder_count_at(loops, "steps"), recorder_count_at(loops, "epoch"),
                               recorder_count_at(loops, "epochs"),
                               recorder_count_at(loops, "epoch_steps"),
                               recorder_count_at(loops, "epoch_end")};
    (void)agent;
    if (!script->recorder.is_muted)
        forecast_take_loops(&script->recorder.forecast, counts);
}

static void hear_unresumable(Script *script, Agent *agent, const json_t *message)
{
    Training *training = &script->training;
    (void)agent;
    if (*training->no_resume || script->request->checks)
        return;
    text_printable(training->no_resume, sizeof training->no_resume,
                   json_text_at(message, "unresumable"));
    script_warn(script, "unresumable",
                "the run cannot be resumed, and its checkpoints have only the weights: %s",
                training->no_resume);
    manifest_write(script);
}

static void hear_run_up(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    rerun_hear(script, message);
}

static void hear_signalled(Script *script, Agent *agent, const json_t *message)
{
    (void)message;
    script_hear_sigterm(script, agent);
    agent_send(agent, json_pack("{ss}", "do", "go"));
}

static void hear_remote(Script *script, Agent *agent, const json_t *message)
{
    (void)script, (void)message;
    agent->is_remote = true;
    agent->pid = 0; /* it was the gateway's */
}

static void hear_progress(Script *script, Agent *agent, const json_t *message)
{
    agents_hear_progress(&script->agents, agent, message);
}

static void hear_printed(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    child_print(&script->child, json_text_at(message, "printed"));
}

static void hear_stop(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    int signal = recorder_count_at(message, "stop") == SIGINT ? SIGINT : SIGTERM;
    if (!script->stopping.is_asked)
        script_receive(script, &(Command){.kind = COMMAND_STOP, .count = signal, .reply = -1});
}

static void hear_joined(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (!script->has_lent_ranks)
        live_run_announce(
            script->run, 0,
            path_format("this machine's ranks have joined the run %s; steer them there",
                        json_text_at(message, "joined"))
                .text);
    script->has_lent_ranks = true;
}

static void hear_time(Script *script, Agent *agent, const json_t *message)
{
    timing_hear(script, agent->rank, message);
}

static void hear_memory(Script *script, Agent *agent, const json_t *message)
{
    if (agent->rank <= 0 || json_object_get(message, "is_largest") ||
        json_object_get(message, "has_run_out"))
        out_of_memory_hear(script, message);
}

static void hear_growth(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    growth_hear(script, message);
}

static void hear_provenance(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (script->rerun.purpose != PURPOSE_TRIAL)
        ingredients_hear(script, message);
}

static void hear_origin(Script *script, Agent *agent, const json_t *message)
{
    (void)agent;
    if (!script->recorder.is_muted)
        script_hear_origin(script, json_object_get(message, "origin"));
}

/* A message's kind is the first row whose key it has. A message from the wrong sender is
 * ignored. */
static const struct {
    const char *key;
    enum { FROM_ANY_AGENT, FROM_ANY_RANK, FROM_FIRST_RANK } sender;
    void (*hear)(Script *script, Agent *agent, const json_t *message);
} message_kinds[] = {
    {"hello", FROM_ANY_AGENT, hear_hello},
    {"metrics", FROM_ANY_AGENT, hear_metrics},
    {"finding", FROM_ANY_AGENT, hear_diagnosis},
    {"warning", FROM_ANY_AGENT, hear_diagnosis},
    {"checks", FROM_ANY_AGENT, hear_checks},
    {"hurried", FROM_ANY_AGENT, hear_checks},
    {"checked", FROM_ANY_AGENT, hear_checks},
    {"baseline", FROM_FIRST_RANK, hear_checks},
    {"torch", FROM_ANY_AGENT, hear_torch},
    {"resuming", FROM_ANY_AGENT, hear_run_up},
    {"restored", FROM_ANY_AGENT, hear_run_up},
    {"cannot_resume", FROM_ANY_AGENT, hear_run_up},
    {"signalled", FROM_ANY_AGENT, hear_signalled},
    {"unresumable", FROM_ANY_RANK, hear_unresumable},
    {"loops", FROM_FIRST_RANK, hear_loops},
    {"waiting", FROM_ANY_AGENT, hear_waiting},
    {"left", FROM_ANY_RANK, hear_left},
    {"done", FROM_ANY_AGENT, script_hear_reply},
    {"group", FROM_FIRST_RANK, hear_update},
    {"time", FROM_ANY_RANK, hear_time},
    {"profile", FROM_ANY_AGENT, profile_hear},
    {"memory", FROM_ANY_AGENT, hear_memory},
    {"growth", FROM_FIRST_RANK, hear_growth},
    {"batch", FROM_ANY_AGENT, inside_hear_batch},
    {"origin", FROM_ANY_AGENT, hear_origin},
    {"provenance", FROM_ANY_AGENT, hear_provenance},
    {"plan", FROM_FIRST_RANK, hear_plan},
    {"saved", FROM_FIRST_RANK, hear_own_checkpoint},
    {"trained", FROM_FIRST_RANK, hear_trained},
    {"remote", FROM_ANY_AGENT, hear_remote},
    {"at", FROM_ANY_RANK, hear_progress},
    {"printed", FROM_FIRST_RANK, hear_printed},
    {"stop", FROM_ANY_RANK, hear_stop},
    {"joined", FROM_ANY_AGENT, hear_joined},
};

static void hear_agent(void *context, Agent *agent, const json_t *message)
{
    Script *script = context;
    if (!message && agent->rank != NO_RANK)
        end_training(script);
    if (!message || is_repeat(script, agent, message))
        return;
    for (size_t i = 0; i < COUNT_OF(message_kinds); i++) {
        if (!json_object_get(message, message_kinds[i].key))
            continue;
        if (message_kinds[i].sender == FROM_ANY_AGENT || agent->rank == 0 ||
            (message_kinds[i].sender == FROM_ANY_RANK && agent->rank != NO_RANK))
            message_kinds[i].hear(script, agent, message);
        return;
    }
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

/* A message that an agent sent before a line was printed is handled before that line. */
bool script_listen(Script *script, double seconds)
{
    agents_poll(&script->agents, seconds, hear_agent, script);
    bool more = child_read(&script->child, hear_agents, hear_line, script);
    if (script->child.ended)
        hear_agents(script);
    return more;
}

void script_catch_up(Script *script)
{
    double deadline = machine_clock() + CATCH_UP_SECONDS;
    child_ask_to_catch_up(&script->child);
    while (script->child.is_catching_up && machine_clock() < deadline)
        if (!script_listen(script, 0) && script->child.is_catching_up)
            child_wait(&script->child, RELAY_POLL_SECONDS);
}
