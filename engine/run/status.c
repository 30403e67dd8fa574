#include "engine/run/status.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/run/control/abilities.h"
#include "engine/run/directory.h"
#include "engine/run/migration.h"

/* A live run rewrites its status every few seconds. The rest of this time allows for skewed clocks
 * and file caches. */
enum { FRESH_SECONDS = 90 };

static const char *const state_names[] = {"starting", "queued",  "running", "paused",
                                          "finished", "stopped", "failed",  "lost"};

static const char *const trouble_ids[TROUBLE_KINDS] = {
    "",      "non-finite", "non-finite-weights", "no-room", "out-of-memory", "usage",
    "stuck", "crashed"};

#define FIELD(member) JSON_FIELD(RunStatus, member)

static const JsonField fields[] = {
    FIELD(step),
    FIELD(steps),
    FIELD(epoch),
    FIELD(epochs),
    FIELD(epoch_steps),
    FIELD(examples),
    FIELD(train_seconds),
    FIELD(elapsed_seconds),
    FIELD(examples_per_second),
    FIELD(tokens_per_second),
    FIELD(eta_seconds),
    FIELD(flops_per_example),
    FIELD(name),
    FIELD(note),
    FIELD(former_name),
    FIELD(phase),
    FIELD(trouble),
    FIELD(host),
    FIELD(slurm_job),
    FIELD(pid),
    FIELD(created),
    FIELD(started),
    FIELD(updated),
    FIELD(saved_step),
    FIELD(saved_time),
    FIELD(model),
    FIELD(parameters),
    FIELD(device),
    FIELD(threads),
    FIELD(ranks),
    FIELD(own_ranks),
    FIELD(waiting_share),
    FIELD(instruction_set),
    FIELD(build),
    FIELD(memory_bytes),
    FIELD(cpu_percent),
    FIELD(loss),
    FIELD(monitor),
    FIELD(headline),
    FIELD(best_step),
    FIELD(best_headline),
    FIELD(higher_is_better),
    FIELD(by_epochs),
    FIELD(epoch_offset),
    FIELD(score),
    FIELD(score_rises),
    FIELD(rung),
    FIELD(is_sweep),
};

#define FACT(member) JSON_FIELD(RunFacts, member)

static const JsonField fact_fields[] = {
    FACT(pretrained),
    FACT(can_split_by),
    FACT(has_patience),
    FACT(dropout),
    FACT(leak),
    FACT(ignored),
    FACT(dropped),
    FACT(leak_error),
    FACT(overlap),
    FACT(seconds),
    FACT(data_seconds),
    FACT(validation_seconds),
    FACT(saving_seconds),
    FACT(preempted_seconds),
    FACT(is_language_model),
};

static const JsonField group_fields[] = {
    JSON_FIELD(GroupRate, name),
    JSON_FIELD(GroupRate, lr),
    JSON_FIELD(GroupRate, scheduled),
    JSON_FIELD(GroupRate, manual),
};

static const JsonField script_fields[] = {
    JSON_FIELD(ScriptStatus, command),          JSON_FIELD(ScriptStatus, exit_status),
    JSON_FIELD(ScriptStatus, steps_per_second), JSON_FIELD(ScriptStatus, wants_input),
    JSON_FIELD(ScriptStatus, keeps_last),       JSON_FIELD(ScriptStatus, output_read),
};

static const JsonField resume_fields[] = {
    JSON_FIELD(ResumeStatus, from),
    JSON_FIELD(ResumeStatus, compared),
    JSON_FIELD(ResumeStatus, detail),
};

const char *status_refusal(const RunStatus *status, int ability)
{
    bool is_live = state_is_live(status->state);
    if (ability == ABILITY_RESUME && is_live)
        return "the run is still live";
    if (ability < COMMAND_KINDS && !is_live)
        return "the run has ended";
    if (ability < COMMAND_KINDS && status->elsewhere)
        return "the run is on another machine; log in there to steer it";
    return status->refusals[ability];
}

bool status_needs_model(const char *run, const RunStatus *status, const char *verb, Error *error)
{
    return !status_is_script(status) ||
           error_input(error,
                       "%s is the run of a script, so Stoker cannot %s it; `stoker export RUN "
                       "FILE.safetensors` gives its weights",
                       run, verb);
}

Label status_steps(const RunStatus *status)
{
    if (status_traits(status)->has_open_length && !status->steps)
        return text_label("%lld", (long long)status->step);
    return text_label("%lld/%lld", (long long)status->step, (long long)status->steps);
}

const char *state_name(RunState state)
{
    return state_names[state];
}

Label status_state_text(const RunStatus *status)
{
    if (status->elsewhere)
        return text_label("%s on %s", state_name(status->state), status->host);
    return text_label("%s", state_name(status->state));
}

Label status_devices(const RunStatus *status)
{
    return text_label(
        "%s%s x%lld",
        status->ranks > 1 ? text_label("%lld ranks of ", (long long)status->ranks).text : "",
        status->device, (long long)status->threads);
}

double status_kept_score(const RunStatus *status)
{
    const Metric *latest = metrics_find(&status->metrics, status->headline);
    if (!latest && status_is_script(status))
        latest = metrics_find(&status->test_metrics, status->headline);
    if (status->script.keeps_last)
        return latest ? latest->value : NAN;
    bool keeps_last = !status_keeps_best(status) && latest;
    return keeps_last ? latest->value : status->best_step ? status->best_headline : NAN;
}

Label status_headline(const RunStatus *status)
{
    double score = status_kept_score(status);
    return isnan(score) ? (Label){""}
                        : text_label("%s %s", status->headline, number_brief(score).text);
}

void status_claim(RunStatus *status)
{
    status->state = RUN_STARTING;
    status->pid = getpid();
    status->started = status->updated = machine_time();
    status->trouble[0] = '\0';
    status->trouble_kind = TROUBLE_OTHER;
    status->rung = NAN;
    status->test_metrics.count = 0;
    TEXT_COPY(status->host, machine_name().text);
    TEXT_COPY(status->slurm_job, getenv("SLURM_JOB_ID") ? getenv("SLURM_JOB_ID") : "");
}

RunStatus status_fresh(const char *name)
{
    RunStatus status = {0};
    json_to_fields(NULL, &status, fields, COUNT_OF(fields));
    json_to_fields(NULL, &status.facts, fact_fields, COUNT_OF(fact_fields));
    status.train_seconds = status.elapsed_seconds = 0;
    text_printable(status.name, sizeof status.name, name);
    status_claim(&status);
    status.created = status.started;
    return status;
}

static void add_metrics(json_t *object, const char *key, const Metrics *metrics)
{
    if (metrics->count && json_object_set_new(object, key, json_object()) == 0)
        metrics_to_json(metrics, json_object_get(object, key));
}

static json_t *resume_to_json(const ResumeStatus *resume)
{
    json_t *object = json_from_fields(resume, resume_fields, COUNT_OF(resume_fields));
    json_object_set_new(object, "exact",
                        resume->exactness ? json_boolean(resume->exactness == EXACTNESS_EXACT)
                                          : json_null());
    return object;
}

static ResumeStatus resume_from_json(const json_t *object)
{
    const json_t *exact = json_object_get(object, "exact");
    ResumeStatus resume = {object != NULL, .exactness = json_is_true(exact)    ? EXACTNESS_EXACT
                                                        : json_is_false(exact) ? EXACTNESS_DIFFERS
                                                                               : EXACTNESS_UNKNOWN};
    json_to_fields(object, &resume, resume_fields, COUNT_OF(resume_fields));
    return resume;
}

static json_t *to_json(const RunStatus *status)
{
    json_t *object = json_pack("{si ss}", "format", RUN_FORMAT, "state", state_name(status->state));
    metrics_to_json(&status->metrics, object);
    add_metrics(object, "test", &status->test_metrics);
    add_metrics(object, "baseline", &status->baselines);
    json_object_update_new(object, json_from_fields(status, fields, COUNT_OF(fields)));
    json_t *groups = json_array();
    for (size_t i = 0; i < status->group_count; i++)
        json_array_append_new(
            groups, json_from_fields(&status->groups[i], group_fields, COUNT_OF(group_fields)));
    json_object_set_new(object, "groups", groups);
    json_object_set_new(object, "trouble_id", json_string(trouble_ids[status->trouble_kind]));
    json_object_update_new(object, json_pack("{so*}", "time", time_shares_to_json(&status->time)));
    json_t *abilities = abilities_to_json(status);
    if (status_is_script(status)) {
        json_t *script = json_from_fields(&status->script, script_fields, COUNT_OF(script_fields));
        json_object_update(script, abilities);
        json_object_set_new(object, "script", script);
    }
    if (status->resume.is_resumed)
        json_object_set_new(object, "resume", resume_to_json(&status->resume));
    json_object_update_new(object, abilities);
    return object;
}

json_t *status_report(const char *run, const RunStatus *status)
{
    json_t *report = json_pack("{so}", "run", json_from_text(run));
    json_object_update_new(report, to_json(status));
    return report;
}

/* A full disk has no room for a new file, so this overwrites the old status in place. The status
 * can then still report that the disk is full. */
static void write_in_place(const char *path, const json_t *object)
{
    File file = {0};
    Buffer text = {0};
    char *compact = path_exists(path) ? json_dumps(object, JSON_COMPACT) : NULL;
    /* A write that stopped half-way would leave neither the old status nor the new one. */
    struct rlimit limit;
    if (compact && file_open(&file, path, &(Error){0}) && strlen(compact) <= file.size &&
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && file.size <= limit.rlim_cur) {
        buffer_printf(&text, "%-*s", (int)file.size, compact);
        file_write_at(&file, 0, text.data, text.length, &(Error){0});
    }
    file_close(&file);
    buffer_free(&text);
    free(compact);
}

bool status_write(const char *run, const RunStatus *status, Durability durability, Error *error)
{
    json_t *object = to_json(status);
    json_object_set_new(object, "spark", json_from_numbers(status->spark, status->spark_count));
    json_object_set_new(object, "facts",
                        json_from_fields(&status->facts, fact_fields, COUNT_OF(fact_fields)));
    Path path = path_join(run, RUN_STATUS);
    bool ok = json_write_file(path.text, object, durability, error);
    if (!ok && json_object_del(object, "facts") == 0)
        write_in_place(path.text, object);
    json_decref(object);
    return ok;
}

static TroubleKind read_trouble_kind(const json_t *object, const RunStatus *status)
{
    if (!json_object_get(object, "trouble_id"))
        return migration_trouble_kind(status);
    TroubleKind kind = TROUBLE_KINDS - 1;
    while (kind > TROUBLE_OTHER &&
           !text_equal(trouble_ids[kind], json_text_at(object, "trouble_id")))
        kind--;
    return kind;
}

static bool from_json(const char *run, const json_t *object, RunStatus *status, Error *error)
{
    json_int_t format = json_integer_value(json_object_get(object, "format"));
    if (format > RUN_FORMAT)
        return error_input(error, "%s is of format %lld, from a newer Stoker; upgrade to open it",
                           run, format);
    *status = (RunStatus){.state = RUN_STARTING};
    while (status->state < RUN_LOST &&
           !text_equal(state_name(status->state), json_text_at(object, "state")))
        status->state++;
    json_to_fields(object, status, fields, COUNT_OF(fields));
    json_to_fields(json_object_get(object, "script"), &status->script, script_fields,
                   COUNT_OF(script_fields));
    status->time = time_shares_from_json(json_object_get(object, "time"));
    status->resume = resume_from_json(json_object_get(object, "resume"));
    secrets_mask_line(status->script.command, sizeof status->script.command);
    secrets_mask_line(status->trouble, sizeof status->trouble);
    metrics_from_json(&status->metrics, object);
    metrics_from_json(&status->test_metrics, json_object_get(object, "test"));
    metrics_from_json(&status->baselines, json_object_get(object, "baseline"));
    json_to_fields(json_object_get(object, "facts"), &status->facts, fact_fields,
                   COUNT_OF(fact_fields));
    status->spark_count =
        json_to_numbers(json_object_get(object, "spark"), status->spark, SPARK_POINTS);
    const json_t *groups = json_object_get(object, "groups");
    status->group_count = MIN(json_array_size(groups), MOST_GROUPS);
    for (size_t i = 0; i < status->group_count; i++)
        json_to_fields(json_array_get(groups, i), &status->groups[i], group_fields,
                       COUNT_OF(group_fields));
    status->is_sweep |= status->state == RUN_LOST && run_is_sweep(run);
    status->trouble_kind = read_trouble_kind(object, status);
    abilities_from_json(status, object);
    return format > 0 ||
           error_input(error, "%s is not a Stoker run: its status has no format", run);
}

static bool read_stored(const char *run, RunStatus *status, Error *error)
{
    json_t *object = json_read_file(path_join(run, RUN_STATUS).text, error);
    /* The status is not synced while live, so a power cut can leave it empty. */
    if (!object && !run_is_locked(run) &&
        (path_exists(path_join(run, RUN_JOURNAL).text) || run_is_sweep(run) ||
         path_exists(path_join(run, RUN_COMMAND).text)) &&
        access(path_join(run, RUN_STATUS).text, R_OK) == 0)
        object = json_pack("{si ss}", "format", RUN_FORMAT, "state", "lost");
    bool ok = object && from_json(run, object, status, error);
    json_decref(object);
    return ok;
}

bool status_may_resume(const RunStatus *status)
{
    return status->state != RUN_FINISHED && !*status->refusals[ABILITY_RESUME];
}

static bool read_with_true_state(const char *run, RunStatus *status, Error *error)
{
    if (!read_stored(run, status, error))
        return false;
    if (!state_is_live(status->state))
        return true;
    bool here = text_equal(status->host, machine_name().text);
    status->elsewhere = !here;
    if (run_is_locked(run) || run_has_relay(run) ||
        (!here && machine_time() - status->updated < FRESH_SECONDS))
        return true;
    /* A run that ends writes its last status and then unlocks. It may have done both since the
     * first read, so read again. */
    if (!read_stored(run, status, error))
        return false;
    if (state_is_live(status->state) && !run_is_locked(run)) {
        status->state = RUN_LOST;
        status->phase[0] = '\0';
    }
    return true;
}

bool status_read(const char *run, RunStatus *status, Error *error)
{
    if (!read_with_true_state(run, status, error))
        return false;
    abilities_check_folder(status, run);
    return true;
}
