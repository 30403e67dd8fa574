#include "engine/script/rerun/rate_trials.h"

#include "engine/script/script.h"

#define POLL_SECONDS 0.02

void script_hear_trial_update(Script *script, const json_t *update)
{
    RunningTrial *running = &script->trial;
    double loss;
    if (!running->trial || running->done == running->steps ||
        !text_equal(json_text_at(update, "group"), script->run->status.groups->name))
        return;
    if (json_to_python_number(json_object_get(update, "loss"), &loss))
        rate_trial_add(running->trial, running->done, running->steps, loss);
    running->done++;
}

/* The next barrier is at the trial's end, unless a non-finite value brings it sooner. */
static bool run_trial(Script *script, RateTrial *trial, double factor, int64_t from, Error *error)
{
    RunStatus *status = &script->run->status;
    RunningTrial *running = &script->trial;
    if (!rerun_restart_and_wait(script, PURPOSE_TRIAL, from, error))
        return false;
    GroupRate present[MOST_GROUPS];
    memcpy(present, status->groups, sizeof present);
    for (size_t i = 0; i < status->group_count; i++)
        status->groups[i].manual *= factor;
    script_send_rates(script);
    memcpy(status->groups, present, sizeof present);
    *running = (RunningTrial){trial, .steps = running->steps};
    script_release_barrier(script, from + running->steps);
    script_await_barrier(script);
    running->trial = NULL;
    if (running->done < running->steps)
        trial->loss = INFINITY;
    return script->run->ending == RUN_RUNNING ||
           error_failed(error, "the trials were broken off by a stop");
}

static bool save_start(Script *script, Error *error)
{
    int64_t step = script->recorder.step;
    if (step && !script_has_loop_state(script, step) && !script_save(script, false, error))
        return false;
    return !step || script_has_loop_state(script, step) ||
           error_input(error, "the script's state cannot be saved here; try after the next update");
}

bool script_try_rates(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    RunStatus *status = &script->run->status;
    int64_t from = script->recorder.step;
    double rate = status->groups->scheduled * status->groups->manual;
    int64_t steps =
        command->count ? command->count : rate_trials_steps(status->script.steps_per_second);
    /* A script that gets to its end may publish its model. */
    if (status->steps > from)
        steps = MIN(steps, status->steps - from);
    if (!(rate > 0))
        return error_input(outcome, "the scheduled rate is 0 here, so there is none to try around");
    if (!save_start(script, outcome))
        return false;
    RateTrial trials[RATE_TRIALS] = {0};
    const RunStatus before = *status;
    bool ok = true;
    for (size_t i = 0; ok && i < RATE_TRIALS; i++) {
        text_format(status->phase, sizeof status->phase, "trying rate %zu of %d", i + 1,
                    RATE_TRIALS);
        script->trial.steps = steps;
        trials[i].rate = rate * rate_trial_factor(i);
        ok = run_trial(script, &trials[i], rate_trial_factor(i), from, outcome);
    }
    status->phase[0] = '\0';
    status->steps = before.steps;
    Error failure;
    if (script->run->ending != RUN_RUNNING)
        return false;
    if (!rerun_restart_and_wait(script, PURPOSE_RETURN, from, &failure))
        return error_failed(outcome, "%s", failure.message);
    if (ok)
        rate_trials_report(script->run, from, trials, steps, outcome);
    return ok;
}
