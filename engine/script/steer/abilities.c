#include "engine/script/steer/abilities.h"

#include "engine/script/script.h"

bool script_can_steer(const Script *script)
{
    const Training *training = &script->training;
    return training->count && !training->is_over &&
           (int64_t)agents_training(&script->agents) == training->ranks;
}

bool script_will_steer(const Script *script)
{
    return script_can_steer(script) || (script->rerun.is_under_way && !script->child.ended) ||
           (script->training.is_away && !script->training.is_over);
}

static bool is_spread_out(const Training *training)
{
    return training->count && !training->is_over && training->local_ranks < training->ranks;
}

const char *script_agent_refusal(const void *worker)
{
    const Script *script = worker;
    const Training *training = &script->training;
    if (script->crash.is_held)
        return "the script has crashed";
    if (script->silence.is_stuck)
        return script->silence.refusal;
    if (script_will_steer(script))
        return script->steering.frozen && !script->barrier.open
                   ? "the script was paused before its first update; continue first"
                   : "";
    if (is_spread_out(training))
        return "some ranks cannot be reached, and all of them must act at once";
    if (training->count && training->is_over)
        return "the script's training has ended, or its agent is off";
    return "no PyTorch optimizer in the script has made a step, so there is nothing to steer yet";
}

const char *script_pause_refusal(const void *worker)
{
    const Script *script = worker;
    return is_spread_out(&script->training) || script->silence.is_stuck
               ? script_agent_refusal(script)
               : "";
}

const char *script_checkpoint_refusal(const void *worker)
{
    const Script *script = worker;
    return *script_agent_refusal(script) ? script_agent_refusal(script)
                                         : script->training.no_checkpoint;
}

const char *script_eval_refusal(const void *worker)
{
    const Script *script = worker;
    if (!*script->training.framework)
        return "only Trainer and Lightning validate on request";
    return *script_agent_refusal(script) ? script_agent_refusal(script) : script->training.no_eval;
}

const char *script_input_refusal(const void *worker)
{
    const Script *script = worker;
    return script->has_terminal ? "" : "the script reads the input that `stoker run` was given";
}

const char *script_fork_refusal(const void *worker)
{
    const Script *script = worker;
    const Training *training = &script->training;
    const Recorder *recorder = &script->recorder;
    /* A script that has not trained yet loses nothing if it starts again from the beginning. */
    bool is_starting_up =
        (recorder->has_torch || script->rerun.purpose) && !(recorder->has_points && recorder->step);
    if (!training->count && !script->rerun.from && !is_starting_up)
        return "no PyTorch optimizer has reported, so Stoker has not saved the script's state";
    if (training->local_ranks < training->ranks && !*training->framework)
        return "some ranks could not be reached, so Stoker has not saved the script's state";
    return *training->no_resume ? training->no_resume : training->no_checkpoint;
}

const char *script_resume_refusal(const void *worker)
{
    const Script *script = worker;
    return script->run->ending == RUN_FINISHED
               ? "the script has finished, and it alone sets its length"
               : script_fork_refusal(script);
}

const char *script_restart_refusal(const void *worker)
{
    return *script_checkpoint_refusal(worker) ? script_checkpoint_refusal(worker)
                                              : script_fork_refusal(worker);
}

const char *script_rate_refusal(const void *worker)
{
    const Script *script = worker;
    return *script_agent_refusal(script) ? script_agent_refusal(script) : script->training.no_rate;
}

const char *script_trials_refusal(const void *worker)
{
    return *script_rate_refusal(worker) ? script_rate_refusal(worker)
                                        : script_restart_refusal(worker);
}
