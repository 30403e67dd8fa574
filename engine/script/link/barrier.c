#include "engine/script/link/barrier.h"

#include "engine/base/machine.h"
#include "engine/run/host/nonfinite.h"
#include "engine/script/script.h"

#define POLL_SECONDS 0.02

static void let_go(Agent *agent, json_t *go)
{
    json_object_set_new(go, "do", json_string("go"));
    agent_send_in_barrier(agent, go);
    agent->barrier = 0;
    agent->is_new = false;
}

static void greet(Script *script)
{
    const Recipe *recipe = &script->invocation.recipe;
    Training *training = &script->training;
    training->is_new = false;
    if (script->rerun.is_under_way && !rerun_arrive(script))
        return;
    agents_broadcast(&script->agents,
                     json_pack("{ss sI sI sb so sb}", "do", "start", "step",
                               (json_int_t)script->recorder.step, "histograms_every",
                               (json_int_t)recipe->log.histograms_every, "histograms_exact",
                               recipe_given(recipe, "log.histograms_every"), "monitor",
                               json_from_text(script->recorder.score.wanted.text), "has_all_shards",
                               (int64_t)agents_with_shards(&script->agents) == training->ranks));
    script->autosave.tried_at = machine_clock();
    script->autosave.tried_step = script->recorder.step;
    if (script->run->ending != RUN_RUNNING && script->stopping.deadline == 0) {
        /* The script was stopped, but has gone on to train something else. */
        script_interrupt(script);
    } else if (!script_can_steer(script)) {
        training->local_ranks = MIN((int64_t)agents_training(&script->agents), training->ranks - 1);
        script_warn(script, "ranks-unreachable",
                    "%lld of %lld ranks can be reached, so the run can be watched but not steered; "
                    "start every machine with `stoker run`",
                    (long long)training->local_ranks, (long long)training->ranks);
    } else {
        script_send_rates(script);
    }
    manifest_write(script);
}

static int64_t next_scheduled_step(const Script *script)
{
    const ScriptSteering *steering = &script->steering;
    int64_t next = MIN(script_next_checkpoint(script), changes_next_step(script));
    if (script->manifest.stops_at > script->recorder.step)
        next = MIN(next, script->manifest.stops_at);
    if (steering->timeline_done < steering->timeline.count)
        next = MIN(next, steering->timeline.items[steering->timeline_done].at);
    if (script->recorder.finish_at > script->recorder.step)
        next = MIN(next, script->recorder.finish_at);
    return next;
}

void script_release_barrier(Script *script, int64_t next)
{
    Agents *agents = &script->agents;
    for (Agent *agent = agents->items; agent < agents->items + agents->count; agent++) {
        if (!agent->barrier || agent->is_alone)
            continue;
        json_t *go = json_pack("{sb}", "skip", script->barrier.skips);
        if (next < INT64_MAX && script_can_steer(script))
            json_object_set_new(go, "barrier_at", json_integer(next));
        let_go(agent, go);
    }
    script->barrier = (Barrier){0};
    agents->is_calling = false;
    live_run_forget_trouble(script->run);
    script->training.updated_at = machine_clock();
}

static void close_barrier(Script *script)
{
    script_release_barrier(script, next_scheduled_step(script));
}

static bool are_all_waiting(const Script *script)
{
    const Training *training = &script->training;
    const Agent *first = agents_find(&script->agents, 0);
    size_t waiting = agents_waiting(&script->agents);
    if (!first || !first->barrier || waiting < agents_training(&script->agents))
        return false;
    return !training->is_new || training->is_over || (int64_t)waiting >= training->local_ranks ||
           machine_clock() - training->began_at > GATHERING_SECONDS;
}

bool script_await_barrier(Script *script)
{
    while (!script->child.ended) {
        script_listen(script, POLL_SECONDS);
        if (!script->rerun.refusal.kind && (script->barrier.open = are_all_waiting(script))) {
            if (script->training.is_new)
                greet(script);
            if (!script->rerun.refusal.kind)
                return true;
        }
        script_stop_during_request(script);
        script_publish(script);
    }
    return false;
}

static void hold_barrier(Script *script)
{
    if (script->training.is_new)
        greet(script);
    else if (script->steering.needs_schedule)
        script_send_rates(script); /* the last host may have died while sending the rates */
    script->steering.needs_schedule = false;
    if (script->rerun.is_under_way) /* it has been refused, and is being killed */
        return;
    if (*script->divergence.text)
        script_handle_divergence(script);
    nonfinite_check_pause(script->run);
    if (!script->barrier.mid_update && script_wants_checkpoint(script))
        script_save(script, false, &(Error){0});
    script_follow_timeline(script);
    changes_repeat(script);
    script_take_pending(script);
    script_stop_at_barrier(script);
    if (!script_can_steer(script) && !script->steering.frozen)
        script->run->paused = false;
    if (!script->run->paused)
        close_barrier(script);
}

/* Releases a rank that waits for others that will never come. They may have ended or be on another
 * machine, or this may be the only rank whose gradient is not finite. */
static void release_stranded(Script *script)
{
    Agents *agents = &script->agents;
    for (Agent *agent = agents->items; agent < agents->items + agents->count; agent++) {
        bool is_stranded = agent->is_new
                               ? !script->training.is_new && machine_clock() > agent->leaves_at
                               : !script_will_steer(script) || machine_clock() > agent->leaves_at;
        if (!agent->barrier || agent->is_alone || !is_stranded)
            continue;
        let_go(agent, json_object());
        script->barrier.asked = false;
        script->steering.needs_schedule = true;
        if (!script->divergence.is_late && *script->divergence.text) {
            script_warn(script, "non-finite", "%s", script->divergence.text);
            script->divergence.text[0] = '\0';
        }
    }
}

static void answer_offer(Script *script)
{
    bool is_scored = script_consider_offer(script);
    Agents *agents = &script->agents;
    for (Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->barrier && agent->is_alone && !agent->has_crashed)
            let_go(agent, json_pack("{sb}", "scored", is_scored));
    script->offer = OFFER_NONE;
}

static bool needs_barrier(Script *script)
{
    const ScriptSteering *steering = &script->steering;
    bool saves_by_time = !script->invocation.recipe.checkpoint.every || script->autosave.are_lost;
    return steering->pending_count || steering->needs_schedule ||
           script_has_stop_or_notice(script) ||
           (*script->divergence.text && script->divergence.is_late) ||
           (saves_by_time && script_wants_checkpoint(script));
}

void script_steer(Script *script)
{
    Barrier *barrier = &script->barrier;
    if (barrier->open && !are_all_waiting(script)) { /* a rank has left the barrier, or has died */
        script->run->paused &= script->steering.frozen || script->crash.is_held;
        close_barrier(script);
    }
    if (script->offer)
        answer_offer(script);
    inside_watch_crash(script);
    if (script->crash.is_held)
        return;
    if (barrier->open || (barrier->open = are_all_waiting(script))) {
        hold_barrier(script);
        return;
    }
    release_stranded(script);
    script_keep_stop_deadlines(script);
    if (!script_will_steer(script)) {
        script_take_pending(script);
        if (recorder_follows_printing(&script->recorder))
            script_follow_timeline(script);
    } else if (script_can_steer(script) && !barrier->asked && !script->training.is_new &&
               needs_barrier(script)) {
        agents_call_barrier(&script->agents);
        barrier->asked = true;
    }
}
