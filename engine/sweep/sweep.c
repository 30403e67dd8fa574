#include "engine/sweep/sweep.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/formats/run_files.h"

static const JsonField trial_fields[] = {JSON_FIELD(Trial, script_score), JSON_FIELD(Trial, pruned),
                                         JSON_FIELD(Trial, trouble)};

json_t *sweep_read_plan(const char *folder, Error *error)
{
    Path path = path_join(folder, RUN_SWEEP);
    json_t *plan = json_read_file(path.text, error);
    size_t count = json_array_size(json_object_get(plan, "trials"));
    if (!plan || (json_number_at(plan, "format") == RUN_FORMAT && count && count <= MOST_TRIALS))
        return plan;
    error_set(error, ERROR_INPUT, "%s is damaged, or from a newer Stoker", path.text);
    json_decref(plan);
    return NULL;
}

bool sweep_open(Sweep *sweep, const char *folder, json_t *plan, Error *error)
{
    *sweep = (Sweep){path_format("%s", folder),
                     .plan = plan ? json_incref(plan) : sweep_read_plan(folder, error)};
    const json_t *trials = json_object_get(sweep->plan, "trials");
    if (!sweep->plan ||
        !(sweep->trials = memory_array(json_array_size(trials), sizeof(Trial), error)))
        return false;
    sweep->count = json_array_size(trials);
    sweep->rungs =
        (size_t)CLAMP(json_integer_value(json_object_get(sweep->plan, "rungs")), 0, MOST_RUNGS);
    sweep->of_script = json_object_get(sweep->plan, "command");
    sweep->maximise = json_is_true(json_object_get(sweep->plan, "maximise"));
    text_printable(sweep->monitor.text, sizeof sweep->monitor.text,
                   json_text_at(sweep->plan, "monitor"));
    for (size_t i = 0; i < sweep->count; i++) {
        sweep->trials[i].name = text_label("trial-%zu", i + 1);
        sweep->trials[i].settings = json_array_get(trials, i);
    }
    const char *key;
    json_t *value;
    json_object_foreach (json_array_get(trials, 0), key, value)
        if (sweep->keys.count < MOST_VARIED)
            dictionary_add(&sweep->keys, key);
    sweep_refresh(sweep);
    return true;
}

void sweep_close(Sweep *sweep)
{
    json_decref(sweep->plan);
    free(sweep->trials);
    dictionary_free(&sweep->keys);
    *sweep = (Sweep){0};
}

void sweep_refresh_trial(Sweep *sweep, Trial *trial)
{
    const RunStatus *status = &trial->status;
    if (!(trial->exists =
              status_read(trial_folder(sweep, trial).text, &trial->status, &(Error){0})))
        trial->status = (RunStatus){.score = NAN, .rung = NAN};
    if (trial->exists && !sweep->of_script && *status->headline) {
        sweep->monitor = text_label("%s", *status->monitor ? status->monitor : status->headline);
        sweep->maximise = status->score_rises;
    }
}

/* If trials.json is missing, each trial's present rung is recovered from its status. */
void sweep_refresh(Sweep *sweep)
{
    json_t *stored = json_read_file(path_join(sweep->folder.text, RUN_TRIALS).text, &(Error){0});
    for (Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++) {
        const json_t *own = json_object_get(stored, trial->name.text);
        json_to_fields(own, trial, trial_fields, COUNT_OF(trial_fields));
        trial->rungs_passed =
            json_to_numbers(json_object_get(own, "rung_scores"), trial->rung_scores, sweep->rungs);
        sweep_refresh_trial(sweep, trial);
    }
    text_printable(sweep->files_note, sizeof sweep->files_note, json_text_at(stored, "files"));
    json_decref(stored);
}

bool sweep_write_trials(const Sweep *sweep, Error *error)
{
    json_t *stored = json_object();
    for (const Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++) {
        json_t *own = json_from_fields(trial, trial_fields, COUNT_OF(trial_fields));
        json_object_set_new(own, "rung_scores",
                            json_from_numbers(trial->rung_scores, trial->rungs_passed));
        json_object_set_new(stored, trial->name.text, own);
    }
    if (*sweep->files_note)
        json_object_set_new(stored, "files", json_from_text(sweep->files_note));
    bool ok =
        json_write_file(path_join(sweep->folder.text, RUN_TRIALS).text, stored, FILE_ATOMIC, error);
    json_decref(stored);
    return ok;
}

Path trial_folder(const Sweep *sweep, const Trial *trial)
{
    return path_join(sweep->folder.text, trial->name.text);
}

Path trial_lock_path(const Sweep *sweep, const Trial *trial)
{
    return path_format("%s/.%s", sweep->folder.text, trial->name.text);
}

bool trial_is_live(const Trial *trial)
{
    return trial->exists && state_is_live(trial->status.state);
}

bool trial_has_finished(const Trial *trial)
{
    return trial->exists && trial->status.state == RUN_FINISHED &&
           !(*trial->trouble && status_is_script(&trial->status));
}

bool trial_was_killed(const Trial *trial)
{
    double number = trial->status.script.exit_status - 128;
    return trial->exists && trial->status.state == RUN_FAILED &&
           (number == SIGKILL || number == SIGTERM || number == SIGHUP || number == SIGINT);
}

bool trial_is_pruned(const Trial *trial)
{
    return trial->pruned && trial->exists && trial->status.state == RUN_STOPPED;
}

static bool has_failed(const Trial *trial)
{
    return !trial_has_finished(trial) && !trial_is_live(trial) &&
           (*trial->trouble || trial->status.state == RUN_FAILED);
}

const char *trial_state(const Trial *trial)
{
    if (has_failed(trial))
        return trial->exists && status_has_diverged(&trial->status) ? "diverged" : "failed";
    return trial_is_pruned(trial) ? "pruned"
           : !trial->exists || (trial->status.state == RUN_STOPPED && trial->status.rung > 0)
               ? "waiting"
               : state_name(trial->status.state);
}

double trial_score(const Sweep *sweep, const Trial *trial)
{
    double score = sweep->of_script ? trial->script_score : trial->status.score;
    return has_failed(trial) || !isfinite(score) ? NAN : score;
}

bool sweep_prefers(const Sweep *sweep, double score, double other)
{
    return !isnan(score) && (isnan(other) || (sweep->maximise ? score > other : score < other));
}
