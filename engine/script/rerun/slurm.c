#include "engine/script/rerun/slurm.h"

#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/process.h"
#include "engine/run/directory.h"
#include "engine/script/script.h"

/* The stop comes this long before the time limit, and earlier if updates or saves are slow. */
#define LEAST_MARGIN_SECONDS 20.0
#define MOST_MARGIN_SHARE 0.25
/* The limit may be changed while the job runs. Slurm's controller is shared, so it is seldom asked.
 */
#define ASKING_SECONDS 600.0
#define FRESH_SECONDS 5.0

static const char *variable(const char *name)
{
    return getenv(name) ? getenv(name) : "";
}

static Label task_name(const char *task)
{
    if (!*variable("SLURM_JOB_ID"))
        return (Label){""};
    return text_label("%s/%s/%s", variable("SLURM_CLUSTER_NAME"), variable("SLURM_JOB_ID"), task);
}

Label slurm_task_name(void)
{
    return task_name(variable("SLURM_PROCID"));
}

/* Such a flag of a launcher's may get another value when the job runs again, on other machines. */
static bool names_machines(const char *word)
{
    static const char *const starts[] = {"--rdzv",      "--master",    "--main_process",
                                         "--node_rank", "--node-rank", "--machine_rank"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(word, starts[i]))
            return true;
    return false;
}

static bool are_alike(const Invocation *stored, TextList command, size_t i)
{
    const char *word = invocation_word(stored, i), *before = i ? command.items[i - 1] : "";
    return text_equal(word, command.items[i]) ||
           (names_machines(word) && names_machines(command.items[i])) ||
           (names_machines(before) && !strchr(before, '='));
}

static bool is_run_of(const char *run, TextList command, const char *task)
{
    Invocation stored = {0};
    bool is_same = invocation_read(&stored, run, &(Error){0}) &&
                   text_equal(stored.slurm_task.text, task) &&
                   text_equal(stored.folder.text, path_absolute(".").text) &&
                   json_array_size(stored.words) == command.count;
    for (size_t i = 0; is_same && i < command.count; i++)
        is_same = are_alike(&stored, command, i);
    invocation_free(&stored);
    return is_same;
}

bool slurm_find_run(TextList command, const char *wanted, bool of_first_task, Path *run)
{
    Label task = of_first_task ? task_name("0") : slurm_task_name();
    if (strtol(variable("SLURM_RESTART_COUNT"), NULL, 10) < 1)
        return false;
    *run = path_format("%s", wanted ? wanted : "");
    if (wanted)
        return is_run_of(wanted, command, task.text);
    Listing names = folder_list(run_root());
    bool found = false;
    for (size_t i = names.count; !found && i-- > 0;) {
        *run = path_join(run_root(), listing_name(&names, i));
        found = is_run_of(run->text, command, task.text);
    }
    listing_free(&names);
    return found;
}

static bool control(const char *const *words, Buffer *output, Error *error)
{
    Buffer values = {0};
    buffer_printf(&values, "SLURM_TIME_FORMAT=%%s%c", '\0');
    char **environment = process_environment(&values);
    bool ok = process_output(words, environment, output, error);
    free((void *)environment);
    buffer_free(&values);
    return ok;
}

static Label field(const Buffer *description, const char *name)
{
    const char *at =
        description->data ? strstr(description->data, text_label(" %s=", name).text) : NULL;
    at = at ? strchr(at, '=') + 1 : "";
    return text_label("%.*s", (int)strcspn(at, " \n"), at);
}

/* Returns the job's state and the reason for it, as in "COMPLETING TimeLimit". */
static Label ask(SlurmJob *job)
{
    Buffer text = {0};
    bool ok = control((const char *[]){"scontrol", "show", "job", variable("SLURM_JOB_ID"), NULL},
                      &text, &(Error){0});
    double ends = strtod(field(&text, "EndTime").text, NULL);
    job->can_requeue = ok && text_equal(field(&text, "BatchFlag").text, "1") &&
                       text_equal(field(&text, "Requeue").text, "1");
    job->starts = strtod(field(&text, "StartTime").text, NULL);
    job->ends = ends > 0 ? ends : INFINITY;
    job->asked_at = machine_clock();
    Label state = text_label("%s %s", field(&text, "JobState").text, field(&text, "Reason").text);
    buffer_free(&text);
    return state;
}

static bool is_in_job(const Script *script)
{
    return script->request->requeues && *script->invocation.slurm_task.text &&
           text_equal(script->invocation.slurm_task.text, slurm_task_name().text);
}

static bool is_nearly_over(const Script *script)
{
    const SlurmJob *job = &script->slurm;
    double margin =
        LEAST_MARGIN_SECONDS + 2 * (script->training.longest_gap + script->autosave.seconds);
    return machine_time() > job->ends - fmin(margin, MOST_MARGIN_SHARE * (job->ends - job->starts));
}

/* A job that makes no progress would be requeued for ever. */
static bool can_come_back(const Script *script)
{
    return script->training.count && script->recorder.step > script->rerun.from &&
           !*script_resume_refusal(script);
}

void slurm_watch(Script *script)
{
    SlurmJob *job = &script->slurm;
    if (script->run->ending != RUN_RUNNING || !script->training.count || !is_in_job(script))
        return;
    double age = job->asked_at > 0 ? machine_clock() - job->asked_at : INFINITY;
    if (age > ASKING_SECONDS || (age > FRESH_SECONDS && job->can_requeue && is_nearly_over(script)))
        ask(job);
    if (!job->can_requeue || !is_nearly_over(script) || !can_come_back(script) ||
        !script_can_steer(script))
        return;
    script_tell(script, TAG_NOTE, "the Slurm job's time is nearly up");
    script_receive(script, &(Command){.kind = COMMAND_STOP, .count = SIGTERM, .reply = -1});
}

/* A job that Slurm is ending already may be killed before the checkpoint is complete, so it is
 * requeued at once. Any other is requeued after the save, since requeueing kills it. */
void slurm_requeue(Script *script, bool has_saved)
{
    SlurmJob *job = &script->slurm;
    if (job->is_requeued || script->stopping.signal != SIGTERM || !is_in_job(script) ||
        !(can_come_back(script) || script->rerun.is_under_way))
        return;
    Label state = ask(job);
    bool is_running = text_starts_with(state.text, "RUNNING ");
    bool is_ended_by_slurm = strstr(state.text, "TimeLimit") || strcasestr(state.text, "preempt") ||
                             text_starts_with(state.text, "TIMEOUT ");
    if (!job->can_requeue || !(is_running ? has_saved : is_ended_by_slurm))
        return;
    Buffer output = {0};
    Error error;
    job->is_requeued = true;
    run_log(script->run->path.text, "requeueing Slurm job %s", variable("SLURM_JOB_ID"));
    if (!control((const char *[]){"scontrol", "requeue", variable("SLURM_JOB_ID"), NULL}, &output,
                 &error))
        run_log(script->run->path.text, RUN_LOG_WARNING "%s", error.message);
    buffer_free(&output);
}
