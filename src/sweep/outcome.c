/* How a sweep ends: whether it has a result, and what becomes of its trials' files. */
#include <math.h>

#include "engine/run/directory.h"
#include "src/sweep/files/placing.h"
#include "src/sweep/scheduler.h"

enum { NAMES_SHOWN = 12, UNSCORED_TO_END = 2 };

static Path say_monitor_is_missing(const Scheduler *scheduler)
{
    const Dictionary *names = &scheduler->metrics;
    Path text = path_format("no trial has given \"%s\"", scheduler->sweep.monitor.text);
    for (size_t i = 0; i < MIN(names->count, NAMES_SHOWN); i++)
        text_append(text.text, sizeof text.text, "%s%s", i ? ", " : "; the script gives ",
                    names->words[i]);
    text_append(text.text, sizeof text.text, "%s",
                !names->count                ? ", or any other metric"
                : names->count > NAMES_SHOWN ? " and more"
                                             : "");
    if (names->count)
        text_append(text.text, sizeof text.text,
                    "; start a new sweep with --set eval.monitor=NAME");
    return text;
}

static bool has_any_score(const Sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++)
        if (!isnan(sweep->trials[i].script_score))
            return true;
    return false;
}

static bool has_trials_left(const Sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++)
        if (!sweep->trials[i].exists && !*sweep->trials[i].trouble)
            return true;
    return false;
}

/* One trial's settings may have switched its validation off, so the first only gets a warning. A
 * sweep that the user has resumed goes on regardless. */
void outcome_check_monitor(Scheduler *scheduler, const Trial *trial)
{
    LiveRun *run = scheduler->run;
    if (!trial_has_finished(trial) || has_any_score(&scheduler->sweep))
        return;
    Path text = say_monitor_is_missing(scheduler);
    Error error;
    if (++scheduler->unscored == 1) {
        live_run_warn(run, 0, "monitor-missing", "%s has finished, and %s", trial->name.text,
                      text.text);
    } else if (scheduler->unscored == UNSCORED_TO_END && scheduler->metrics.count && !run->before &&
               has_trials_left(&scheduler->sweep)) {
        error_set(&error, ERROR_FAILED,
                  "%s, or run the other trials anyway with `stoker resume %s`", text.text,
                  path_quoted(path_absolute(run->path.text).text).text);
        live_run_fail(run, &error);
    }
}

static void decide(Scheduler *scheduler)
{
    const Sweep *sweep = &scheduler->sweep;
    Error error;
    scheduler->run->ending = RUN_FINISHED;
    if (sweep_best(sweep))
        return;
    if (*sweep->trials->trouble)
        error_set(&error, ERROR_FAILED, "no trial has a score; the first: %s",
                  sweep->trials->trouble);
    else if (sweep->of_script)
        error_set(&error, ERROR_FAILED, "%s", say_monitor_is_missing(scheduler).text);
    else
        error_set(&error, ERROR_FAILED, "no trial has a score");
    live_run_fail(scheduler->run, &error);
}

/* A built-in trial that someone has stopped still has rungs to reach. Reaching one can open a place
 * for a pruned trial. */
static bool may_still_promote(const Scheduler *scheduler)
{
    for (size_t i = 0; !scheduler->sweep.of_script && i < scheduler->sweep.count; i++)
        if (scheduler->held[i])
            return true;
    return false;
}

static void discard_pruned(Scheduler *scheduler)
{
    Sweep *sweep = &scheduler->sweep;
    const Trial *best = sweep_best(sweep);
    Error error;
    for (Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++) {
        sweep_refresh_trial(sweep, trial);
        /* A built-in trial that is at no rung has been resumed by hand since it was pruned. */
        if (trial_is_pruned(trial) && trial != best &&
            (sweep->of_script || trial->status.rung > 0) && !placing_discard(sweep, trial, &error))
            live_run_warn(scheduler->run, 0, "discard-failed", "%s", error.message);
    }
}

void outcome_conclude(Scheduler *scheduler)
{
    LiveRun *run = scheduler->run;
    Sweep *sweep = &scheduler->sweep;
    Error error;
    if (run->ending == RUN_RUNNING)
        decide(scheduler);
    if (run->ending == RUN_FINISHED && !may_still_promote(scheduler))
        discard_pruned(scheduler);
    /* The note is still there if no trial has run since the files were last placed. */
    if (!sweep->of_script || *sweep->files_note)
        return;
    if (!placing_place(sweep, &error)) {
        error_add_context(&error, "the best trial's files are only in files/ in its folder");
        live_run_fail(run, &error);
    } else if (*sweep->files_note) {
        run_log(run->path.text, "%s", sweep->files_note);
    }
}
