/* Following a sweep's trials, and judging how each task has ended. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/run/control/control.h"
#include "engine/run/directory.h"
#include "engine/sweep/halving.h"
#include "engine/sweep/script_scores.h"
#include "src/sweep/files/mirror.h"
#include "src/sweep/scheduler.h"

enum { MOST_SETBACKS = 8 };

static void send_to(const Sweep *sweep, const Trial *trial, const char *command)
{
    int connection = trial->status.elsewhere
                         ? -1
                         : control_send(trial_folder(sweep, trial).text, command, &(Error){0});
    if (connection >= 0)
        close(connection);
}

void trials_tell(const Scheduler *scheduler, const char *command)
{
    for (size_t i = 0; i < scheduler->sweep.count; i++)
        if (trial_is_live(&scheduler->sweep.trials[i]))
            send_to(&scheduler->sweep, &scheduler->sweep.trials[i], command);
}

void trials_forget_curves(TrialWatch *watch)
{
    if (watch->history)
        history_free(watch->history);
    free(watch->history);
    watch->history = NULL;
}

static void follow_script(Scheduler *scheduler, Trial *trial)
{
    TrialWatch *watch = &scheduler->watches[trial - scheduler->sweep.trials];
    if (!trial->exists ||
        (!watch->history && !(watch->history = calloc(1, sizeof *watch->history))))
        return;
    size_t records = watch->history->records;
    watch->history->reader.folder = trial_folder(&scheduler->sweep, trial);
    while (history_poll(watch->history))
        continue;
    script_scores_follow(&scheduler->sweep, trial, watch->history);
    script_scores_add_names(watch->history, &scheduler->metrics);
    scheduler->has_news |= records != watch->history->records;
    double began = script_scores_first_time(watch->history);
    if (!watch->has_shared_data && !isnan(began)) {
        Mirror mirror = mirror_of(&scheduler->sweep, trial);
        mirror_share_data(&mirror, began);
        watch->has_shared_data = true;
    }
}

static bool is_lack_of_room(const char *message)
{
    return strstr(message, strerror(ENOSPC)) || strstr(message, strerror(EDQUOT)) ||
           strstr(message, strerror(EFBIG));
}

/* Returns whether the trial is worth another try. */
static bool count_setback(TrialWatch *watch, const Trial *trial)
{
    watch->setbacks = trial->status.saved_step > watch->saved_step ? 0 : watch->setbacks + 1;
    watch->saved_step = trial->status.saved_step;
    return watch->setbacks < MOST_SETBACKS;
}

static void give_up(Trial *trial, const char *reason)
{
    text_printable(trial->trouble, sizeof trial->trouble, reason);
    secrets_mask_line(trial->trouble, sizeof trial->trouble);
}

/* A script may refuse the output folder of a start that was killed, or a file that the kill cut
 * short. This deletes those files, and returns whether the trial gets one more start. */
static bool drop_old_files(const Sweep *sweep, const Trial *trial, TrialWatch *watch)
{
    Mirror mirror = mirror_of(sweep, trial);
    bool had_them = watch->has_old_files && !trial->status.step;
    watch->has_old_files = false;
    return had_them && file_remove(mirror.store.text, &(Error){0});
}

/* `was_running` is false for a trial that had ended before this sweep began. */
static void judge(Scheduler *scheduler, Trial *trial, const char *answer, bool was_running,
                  bool has_gained_rung)
{
    const Sweep *sweep = &scheduler->sweep;
    size_t index = (size_t)(trial - sweep->trials);
    TrialWatch *watch = &scheduler->watches[index];
    const RunStatus *status = &trial->status;
    const char *failure = trial_was_killed(trial)                        ? ""
                          : answer && *answer                            ? answer
                          : trial->exists && status->state == RUN_FAILED ? status->trouble
                                                                         : "";
    /* Slurm's time limit stops a trial too. */
    bool was_stopped = trial->exists && status->state == RUN_STOPPED && !(status->rung > 0) &&
                       !watch->was_cut_off && !scheduler->slots.by_slurm &&
                       (answer || sweep->of_script);
    if (*failure && !is_lack_of_room(failure)) {
        if (!drop_old_files(sweep, trial, watch))
            give_up(trial, failure);
        return;
    }
    watch->has_old_files = path_exists(mirror_of(sweep, trial).store.text);
    if (!was_running || has_gained_rung || trial->pruned || scheduler->run->ending != RUN_RUNNING)
        return;
    if (was_stopped && !*failure)
        scheduler->held[index] = true;
    else if (!count_setback(watch, trial))
        give_up(trial, *failure
                           ? failure
                           : "its process was killed again and again, perhaps for lack of memory");
    else
        scheduler->lacks_room |= *failure != '\0';
}

static void tell_outcome(Scheduler *scheduler, const Trial *trial)
{
    const Sweep *sweep = &scheduler->sweep;
    char settings[1024] = "";
    for (size_t i = 0; i < sweep->keys.count; i++)
        text_append(settings, sizeof settings, " %s=%s",
                    sweep_cell(sweep, NULL, TRIAL_SETTINGS + i).text,
                    sweep_cell(sweep, trial, TRIAL_SETTINGS + i).text);
    if (*trial->trouble)
        live_run_warn(scheduler->run, 0, "trial-failed", "%s%s: %s", trial->name.text, settings,
                      trial->trouble);
    else if (trial_was_killed(trial))
        run_log(scheduler->run->path.text, "%s%s: its script was killed", trial->name.text,
                settings);
    else if (trial->exists && trial->status.state != RUN_LOST)
        run_log(scheduler->run->path.text, "%s%s: %s %s at step %s%s", trial->name.text, settings,
                sweep->monitor.text, number_brief(trial_score(sweep, trial)).text,
                status_steps(&trial->status).text, trial_is_pruned(trial) ? ", pruned" : "");
}

/* Updates the trial's status and, if the trial is not running, moves its files to its store.
 * Returns whether it is not running. */
static bool put_away(Scheduler *scheduler, Trial *trial)
{
    Sweep *sweep = &scheduler->sweep;
    int turn = open(trial_lock_path(sweep, trial).text, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    bool is_taken = turn >= 0 && flock(turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    sweep_refresh_trial(sweep, trial);
    bool rests = !is_taken && !trial_is_live(trial);
    if (rests && sweep->of_script) {
        Mirror mirror = mirror_of(sweep, trial);
        Error error;
        if (scheduler->busy[trial - sweep->trials] || isnan(trial->script_score) ||
            path_exists(mirror.area.text))
            follow_script(scheduler, trial);
        if (!mirror_gather(&mirror, &error))
            live_run_fail(scheduler->run, &error);
    }
    if (turn >= 0)
        close(turn);
    return rests;
}

void trials_collect(Scheduler *scheduler, Trial *trial, const char *answer)
{
    Sweep *sweep = &scheduler->sweep;
    size_t index = (size_t)(trial - sweep->trials), passed = trial->rungs_passed;
    TrialWatch *watch = &scheduler->watches[index];
    bool was_running = scheduler->busy[index];
    if ((scheduler->busy[index] = !put_away(scheduler, trial))) {
        watch->was_cut_off = false;
        return;
    }
    trials_forget_curves(watch);
    halving_record(sweep, trial);
    if (!trial_has_finished(trial) && !*trial->trouble)
        judge(scheduler, trial, answer, was_running,
              !sweep->of_script && trial->rungs_passed > passed);
    watch->was_told_to_stop = watch->was_cut_off = false;
    /* A script that starts again passes its rungs again. */
    if (!trial->exists || (sweep->of_script && !trial->pruned && !trial_has_finished(trial)))
        trial->rungs_passed = 0;
    if (was_running)
        tell_outcome(scheduler, trial);
    if (was_running && sweep->of_script)
        outcome_check_monitor(scheduler, trial);
    scheduler->has_news = true;
}

static Slot *slot_of(const Scheduler *scheduler, const Trial *trial)
{
    for (Slot *slot = scheduler->slots.items;
         slot < scheduler->slots.items + scheduler->slots.count; slot++)
        if (slot->trial == trial)
            return slot;
    return NULL;
}

static void hold_to_sweep(Scheduler *scheduler, Trial *trial, TrialWatch *watch)
{
    const Slot *slot = slot_of(scheduler, trial);
    bool ends = scheduler->run->ending != RUN_RUNNING;
    if ((ends || (scheduler->sweep.of_script && trial->pruned)) && !watch->was_told_to_stop) {
        watch->was_told_to_stop = true;
        if (slot && (ends || trial->status.elsewhere))
            slots_interrupt(&scheduler->slots, slot);
        else
            send_to(&scheduler->sweep, trial, "stop");
    } else if (scheduler->run->paused && !ends && trial->exists &&
               trial->status.state == RUN_RUNNING) {
        send_to(&scheduler->sweep, trial, "pause");
    }
}

void trials_follow(Scheduler *scheduler)
{
    Sweep *sweep = &scheduler->sweep;
    for (size_t i = 0; i < sweep->count; i++) {
        Trial *trial = &sweep->trials[i];
        if (!scheduler->busy[i])
            continue;
        sweep_refresh_trial(sweep, trial);
        if (sweep->of_script && trial_is_live(trial))
            follow_script(scheduler, trial);
        if (trial_is_live(trial) || slot_of(scheduler, trial))
            hold_to_sweep(scheduler, trial, &scheduler->watches[i]);
        else
            trials_collect(scheduler, trial, NULL);
    }
}
