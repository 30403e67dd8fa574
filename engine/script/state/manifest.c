#include "engine/script/state/manifest.h"

#include "engine/formats/run_files.h"
#include "engine/script/script.h"

#define TRAINING(member) JSON_FIELD(Training, member)

static const JsonField training_fields[] = {
    TRAINING(count),     TRAINING(first_step),    TRAINING(ranks),   TRAINING(local_ranks),
    TRAINING(framework), TRAINING(no_checkpoint), TRAINING(no_eval), TRAINING(no_rate),
    TRAINING(bytes),     TRAINING(keeps_best),    TRAINING(is_over), TRAINING(no_resume),
};

static const JsonField loss_fields[] = {
    JSON_FIELD(LossWatch, count),
    JSON_FIELD(LossWatch, mean),
    JSON_FIELD(LossWatch, lowest),
    JSON_FIELD(LossWatch, calm_step),
};

static const JsonField stop_fields[] = {JSON_FIELD(Stopping, is_asked),
                                        JSON_FIELD(Stopping, signal), JSON_FIELD(Stopping, sent)};

static const JsonField cooldown_fields[] = {JSON_FIELD(Recorder, cooldown_start),
                                            JSON_FIELD(Recorder, finish_at)};

#define RERUN(member) JSON_FIELD(Rerun, member)

static const JsonField rerun_fields[] = {RERUN(purpose),     RERUN(from),
                                         RERUN(has_run_up),  RERUN(is_under_way),
                                         RERUN(is_restored), RERUN(last_event)};

static const JsonField count_fields[] = {
    JSON_FIELD(Manifest, changes_made), JSON_FIELD(Manifest, stops_at),
    JSON_FIELD(Manifest, retried), JSON_FIELD(Manifest, failed_step)};

static json_t *array_at(const json_t *object, const char *key)
{
    json_t *array = json_object_get(object, key);
    return json_is_array(array) ? json_incref(array) : json_array();
}

static void read_training(Script *script, const json_t *stored)
{
    json_object_update(script->manifest.checks, json_object_get(stored, "checks"));
    json_to_fields(json_object_get(stored, "training"), &script->training, training_fields,
                   COUNT_OF(training_fields));
    json_to_fields(json_object_get(stored, "cooldown"), &script->recorder, cooldown_fields,
                   COUNT_OF(cooldown_fields));
    score_from_json(&script->recorder.score, json_object_get(stored, "best"));
    json_to_fields(json_object_get(stored, "rerun"), &script->rerun, rerun_fields,
                   COUNT_OF(rerun_fields));
    script->rerun.purpose = MIN(script->rerun.purpose, PURPOSES - 1);
    json_to_fields(stored, &script->manifest, count_fields, COUNT_OF(count_fields));
    json_to_fields(json_object_get(stored, "stop"), &script->stopping, stop_fields,
                   COUNT_OF(stop_fields));
    for (RunState state = RUN_FINISHED; state <= RUN_STOPPED; state++)
        if (text_equal(json_text_at(stored, "ending"), state_name(state)))
            script->run->ending = state;
}

void manifest_read(Script *script, const char *run, bool with_training)
{
    json_t *stored = json_read_file(path_join(run, RUN_SCRIPT).text, &(Error){0});
    script->manifest =
        (Manifest){array_at(stored, "checkpoints"), array_at(stored, "own_checkpoints"),
                   .changes = array_at(stored, "changes"), .checks = json_object()};
    json_to_fields(json_object_get(stored, "loss"), &script->loss_watch, loss_fields,
                   COUNT_OF(loss_fields));
    if (with_training)
        read_training(script, stored);
    json_decref(stored);
}

/* A failure is not reported here: the host warns when it cannot write the run's folder. */
void manifest_write(Script *script)
{
    json_t *stored = json_pack(
        "{sO sO sO sO so so so so so so ss}", "checks", script->manifest.checks, "changes",
        script->manifest.changes, "checkpoints", script->manifest.ours, "own_checkpoints",
        script->manifest.scripts, "loss",
        json_from_fields(&script->loss_watch, loss_fields, COUNT_OF(loss_fields)), "training",
        json_from_fields(&script->training, training_fields, COUNT_OF(training_fields)), "cooldown",
        json_from_fields(&script->recorder, cooldown_fields, COUNT_OF(cooldown_fields)), "best",
        score_to_json(&script->recorder.score), "rerun",
        json_from_fields(&script->rerun, rerun_fields, COUNT_OF(rerun_fields)), "stop",
        json_from_fields(&script->stopping, stop_fields, COUNT_OF(stop_fields)), "ending",
        state_name(script->run->ending));
    json_object_update_new(
        stored, json_from_fields(&script->manifest, count_fields, COUNT_OF(count_fields)));
    if (stored)
        json_write_file(path_join(script->run->path.text, RUN_SCRIPT).text, stored, FILE_ATOMIC,
                        &(Error){0});
    json_decref(stored);
}

void manifest_free(Manifest *manifest)
{
    json_decref(manifest->ours);
    json_decref(manifest->scripts);
    json_decref(manifest->changes);
    json_decref(manifest->checks);
}

void manifest_put_rates(const Script *script, json_t *object)
{
    const RunStatus *status = &script->run->status;
    json_t *factors = json_object();
    for (size_t i = 0; i < status->group_count; i++)
        json_object_set_new(factors, status->groups[i].name, json_real(status->groups[i].manual));
    json_object_set_new(object, "factors", factors);
    json_object_update_new(
        object, json_from_fields(&script->recorder, cooldown_fields, COUNT_OF(cooldown_fields)));
}

json_t *manifest_add(Script *script, json_t *entries, int64_t step)
{
    const RunStatus *status = &script->run->status;
    const Score *score = &script->recorder.score;
    json_t *entry =
        json_pack("{sI so sI sI sb}", "step", (json_int_t)step, "best", score_to_json(score),
                  "changes", (json_int_t)script->manifest.changes_made, "first_step",
                  (json_int_t)script->training.first_step, "plain", !*script->training.framework);
    manifest_put_rates(script, entry);
    metrics_to_json(&status->metrics, entry);
    if (step && score->step == step)
        json_object_set_new(entry, "score", json_from_number(score->value));
    manifest_remove(entries, step, step);
    return json_array_append_new(entries, entry) == 0 ? entry : NULL;
}

json_t *manifest_find(const json_t *entries, int64_t step)
{
    size_t i;
    json_t *entry;
    json_array_foreach (entries, i, entry)
        if (recorder_count_at(entry, "step") == step)
            return entry;
    return NULL;
}

void manifest_remove(json_t *entries, int64_t first, int64_t last)
{
    for (size_t i = json_array_size(entries); i-- > 0;) {
        int64_t step = recorder_count_at(json_array_get(entries, i), "step");
        if (step >= first && step <= last)
            json_array_remove(entries, i);
    }
}

json_t *manifest_best(const Script *script)
{
    size_t i;
    json_t *entry, *best = NULL;
    json_array_foreach (script->manifest.ours, i, entry) {
        bool is_comparable = text_equal(json_text_at(json_object_get(entry, "best"), "tag"),
                                        script->recorder.score.tag);
        if (is_comparable && score_is_better(&script->run->status, json_number_at(entry, "score"),
                                             json_number_at(best, "score")))
            best = entry;
    }
    return best;
}
