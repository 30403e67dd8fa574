#include "src/sweep/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/api/run.h"
#include "engine/base/secrets.h"
#include "engine/run/directory.h"
#include "engine/script/job.h"
#include "engine/script/process/child.h"
#include "engine/script/relay.h"
#include "engine/sweep/halving.h"
#include "src/keeper.h"
#include "src/signals.h"
#include "src/sweep/files/mirror.h"
#include "src/sweep/plan.h"

enum { ORPHAN_MILLISECONDS = 200 };

static CommandQueue queue = QUEUE_INIT;

typedef struct Worker {
    Sweep sweep;
    const char *device;
    int threads, notices;
    bool leaving;
    SourceCache cache;
    StokerRun **plugins; /* one for each trial that has begun; its libraries stay loaded */
    size_t plugin_count, plugin_capacity;
} Worker;

static bool is_told_to_leave(Worker *worker)
{
    for (unsigned char notice; read(worker->notices, &notice, 1) == 1;)
        worker->leaving |= notice == SIGTERM || notice == SIGINT;
    return worker->leaving;
}

static bool train(Worker *worker, const Trial *trial, const char *folder, double rung, Error *error)
{
    Recipe recipe = {0};
    StokerRun *plugins = memory_array(1, sizeof *plugins, error);
    if (!plugins || !memory_reserve(&worker->plugins, &worker->plugin_capacity,
                                    worker->plugin_count + 1, sizeof(StokerRun *))) {
        free(plugins);
        return error_memory(error);
    }
    worker->plugins[worker->plugin_count++] = plugins;
    const TrainRequest request = {trial->exists ? JOB_RESUME : JOB_NEW,
                                  &recipe,
                                  trial->exists ? folder : NULL,
                                  .run_dir = folder,
                                  .device = worker->device,
                                  .rung = rung,
                                  .threads = worker->threads,
                                  .supplied.cache = &worker->cache,
                                  .add_callbacks = run_add_callbacks,
                                  .context = plugins};
    Job job;
    bool ok = (trial->exists ||
               (file_remove(folder, error) &&
                plan_trial_recipe(worker->sweep.plan, trial->settings, &recipe, error))) &&
              train_job_prepare(&job, &request, &queue, error) && job_run(&job, error);
    recipe_free(&recipe);
    return ok;
}

/* Whether no other trial has this argument, as with out-{trial}. */
static bool is_trials_own(const Sweep *sweep, const char *word)
{
    bool has_all_keys = true;
    for (size_t i = 0; i < sweep->keys.count; i++)
        has_all_keys &= strstr(word, text_label("{%s}", sweep->keys.words[i]).text) != NULL;
    return has_all_keys || strstr(word, "{trial}");
}

/* Goes to the trial's mirror, and tells the agent about it: see stoker_agent/mirror.py. */
static bool enter_mirror(const Sweep *sweep, const Trial *trial, const char *program, bool resumes,
                         Error *error)
{
    const json_t *command = json_object_get(sweep->plan, "command");
    Mirror mirror = mirror_of(sweep, trial);
    Path working, lines = path_format("%s\n%s", mirror.area.text, mirror.folder.text);
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *word = json_to_text(json_array_get(command, i));
        if (strchr(word, '/') && is_trials_own(sweep, word))
            text_append(
                lines.text, sizeof lines.text, "\n%s",
                space_fill_word(word, trial->settings, (size_t)(trial - sweep->trials) + 1).text);
    }
    if (!mirror_build(&mirror, program, &working, error) ||
        (resumes && !mirror_set_working_folder(&mirror, working.text, error)))
        return false;
    setenv("STOKER_FILES", lines.text, 1);
    setenv("PWD", working.text, 1);
    return chdir(working.text) == 0 ||
           error_failed(error, "cannot go to %s: %s", working.text, strerror(errno));
}

/* A script that cannot be resumed starts again. */
static bool run_script(Worker *worker, const Trial *trial, const char *folder, Error *error)
{
    const json_t *plan = worker->sweep.plan;
    bool resumes = trial->exists && trial->status.step && !*trial->status.refusals[ABILITY_RESUME];
    json_t *words = space_fill(json_object_get(plan, "command"), trial->settings,
                               (size_t)(trial - worker->sweep.trials) + 1, error);
    Arena arena = {0};
    const ScriptRequest request = {
        plan_words(words, &arena),
        resumes ? folder : NULL,
        plan_words(resumes ? NULL : json_object_get(plan, "set"), &arena),
        .run_dir = folder,
        .mode = RELAY_TERMINAL,
        .purpose = resumes ? PURPOSE_RESUME : PURPOSE_FIRST_START,
        .on_start = signals_take_along};
    Job job = {0};
    bool ok = words &&
              enter_mirror(&worker->sweep, trial, json_to_text(json_array_get(words, 0)), resumes,
                           error) &&
              (resumes || file_remove(folder, error)) &&
              script_job_prepare(&job, &request, &queue, error) &&
              /* A script that is stopped by a signal ends with a status, but has not failed. */
              (job_run(&job, error) || job.status.state == RUN_STOPPED);
    signals_take_along(0);
    arena_free(&arena);
    json_decref(words);
    if (!ok)
        secrets_mask_line(error->message, sizeof error->message);
    return ok;
}

static bool is_done(Sweep *sweep, Trial *trial, double rung)
{
    sweep_refresh_trial(sweep, trial);
    return trial_has_finished(trial) || trial_is_live(trial) ||
           (rung > 0 && trial->status.state == RUN_STOPPED && trial->status.rung >= rung);
}

/* A worker left over from a killed sweep may have the same task. The two take turns, and the second
 * finds the task done. */
static bool do_task(Worker *worker, const char *task, Error *error)
{
    Sweep *sweep = &worker->sweep;
    char *rest;
    size_t index = strtoull(task, &rest, 10);
    if (index >= sweep->count || *rest != ':')
        return error_input(error, "the sweep has no task \"%s\"", text_excerpt(task).text);
    Trial *trial = &sweep->trials[index];
    double rung = halving_share(sweep, strtoull(rest + 1, &rest, 10));
    if (*rest == ':')
        setenv("OMP_NUM_THREADS", rest + 1, 1);
    Path folder = path_absolute(trial_folder(sweep, trial).text);
    File turn = {0};
    if (!file_lock(&turn, trial_lock_path(sweep, trial).text, error))
        return false;
    queue_reopen(&queue);
    /* A script that has outlived its host is still running, so it must not be started a second
     * time. */
    while (!is_done(sweep, trial, rung) && run_has_relay(folder.text) && !is_told_to_leave(worker))
        poll(NULL, 0, ORPHAN_MILLISECONDS);
    bool ok = is_done(sweep, trial, rung) || is_told_to_leave(worker) ||
              ((trial->exists || !run_exists(folder.text) ||
                status_read(folder.text, &trial->status, error)) &&
               (sweep->of_script ? run_script(worker, trial, folder.text, error)
                                 : train(worker, trial, folder.text, rung, error)));
    file_close(&turn);
    return ok;
}

static void serve(Worker *worker)
{
    int sweep = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    keeper_redirect(path_join(worker->sweep.folder.text, RUN_LOG).text);
    struct pollfd waits[] = {{sweep, POLLIN, 0}, {worker->notices, POLLIN, 0}};
    while (!is_told_to_leave(worker)) {
        Label task = {""};
        Error error;
        if (poll(waits, COUNT_OF(waits), -1) <= 0 || !waits[0].revents)
            continue;
        if (read(sweep, task.text, sizeof task.text - 1) <= 0)
            break;
        Path answer = path_format("%s\n", do_task(worker, task.text, &error) ? "" : error.message);
        if (is_told_to_leave(worker) || write(sweep, answer.text, strlen(answer.text)) < 0)
            break;
    }
    close(sweep);
}

/* A script is given its share of the machine through its environment. */
static void confine_scripts(const Worker *worker)
{
    options_unset_own_variables();
    if (worker->threads)
        setenv("OMP_NUM_THREADS", text_label("%d", worker->threads).text, 1);
    if (!text_starts_with(worker->device, "cuda:"))
        return;
    const char *number = worker->device + strlen("cuda:"),
               *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (long i = strtol(number, NULL, 10); visible && i > 0 && strchr(visible, ','); i--)
        visible = strchr(visible, ',') + 1;
    setenv("CUDA_VISIBLE_DEVICES",
           visible ? text_label("%.*s", (int)strcspn(visible, ","), visible).text : number, 1);
}

/* While this job waited in Slurm's queue, a job of a resumed sweep may have ended the trial for
 * good. */
static bool is_needless(const Sweep *sweep, const char *task)
{
    size_t index = strtoull(task, NULL, 10);
    return index < sweep->count &&
           (*sweep->trials[index].trouble || (sweep->of_script && sweep->trials[index].pruned));
}

bool worker_serve(const Options *options, Error *error)
{
    static Worker worker;
    const char *path = options->arguments.items[0];
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!sweep_open(&worker.sweep, folder < 0 ? path : path_of_descriptor(folder).text, NULL,
                    error) ||
        !plan_enter(worker.sweep.plan, false, error))
        return false;
    worker.device = options->device;
    worker.threads = (int)CLAMP(json_integer_value(json_object_get(worker.sweep.plan, "threads")),
                                0, MOST_THREADS);
    if (worker.sweep.of_script)
        confine_scripts(&worker);
    sigset_t blocked = signals_block(false);
    if ((worker.notices = signals_start(&blocked, &queue, error)) < 0)
        return false;
    if (options->arguments.count > 1)
        return is_needless(&worker.sweep, options->arguments.items[1]) ||
               do_task(&worker, options->arguments.items[1], error);
    serve(&worker);
    return true;
}
