#include "src/nodes/node.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/process.h"
#include "engine/formats/run_files.h"
#include "engine/script/process/child.h"
#include "engine/script/process/process_tree.h"
#include "engine/script/rerun/launch.h"
#include "engine/script/rerun/slurm.h"
#include "src/keeper.h"
#include "src/signals.h"
#include "src/workplace.h"

#define TURN_NANOSECONDS 200000000
/* In a requeued job, how long the first task may take to resume the run. */
#define REQUEUE_SECONDS 120.0

enum { COPY_BYTES = 1 << 16 };

typedef struct Node {
    const Options *options;
    Invocation invocation;
    bool checks;
    NodeRecord record;
    Path temporary;
    Path run;        /* "" unless this machine sees the run's folder */
    bool has_joined; /* its ranks have found the host */
    Launch launch;   /* the one that the command was last started by */
    Workplace workplace;
    sigset_t blocked;
    int signals_heard;
    bool has_asked_to_stop; /* the latest signal has gone to the host, and not to the command */
    pid_t child;            /* 0 while the command is not running */
    int status;             /* as from waitpid */
    /* The command writes to a file, so that neither a hang-up nor this process's death breaks a
     * pipe. */
    int output;
    off_t shown, kept; /* how much of it has gone to standard output, and into the record */
} Node;

static Path own_file(const Node *node, const char *name)
{
    return path_join(node->temporary.text, name);
}

static bool start_command(Node *node, Error *error)
{
    Path folder =
        *node->run.text ? path_join(node->run.text, RUN_RESUME) : own_file(node, RUN_RESUME);
    const char *seeds = *node->record.folder.text ? node->record.folder.text : node->temporary.text;
    Buffer variables = {0};
    launch_add_variables(
        &node->launch,
        &(LaunchPlace){"elsewhere", folder.text, seeds, &node->workplace, node->checks},
        &variables);
    child_add_agent_path(&variables);
    buffer_printf(&variables, "STOKER_NODE=%s%c", node->temporary.text, '\0');
    unlink(own_file(node, "stopped").text);
    size_t count = json_array_size(node->invocation.words);
    char **environment = process_environment(&variables);
    const char **words = (const char **)calloc(count + 1, sizeof *words);
    for (size_t i = 0; words && i < count; i++)
        words[i] = invocation_word(&node->invocation, i);
    int failure = !environment || !words ? ENOMEM
                  : chdir(node->workplace.folder.text) != 0
                      ? errno
                      : process_start(&node->child, words[0], words, environment, node->output);
    free((void *)words);
    free((void *)environment);
    buffer_free(&variables);
    if (failure)
        error_set(error, failure == ENOENT ? ERROR_NOT_FOUND : ERROR_CANNOT_RUN,
                  "cannot run %s: %s", invocation_word(&node->invocation, 0), strerror(failure));
    return !failure;
}

/* Output that cannot be written is dropped. */
static void copy_output(const Node *node, off_t *offset, int to)
{
    char bytes[COPY_BYTES];
    for (ssize_t length; (length = pread(node->output, bytes, sizeof bytes, *offset)) > 0;
         *offset += length) {
        ssize_t ignored = write(to, bytes, (size_t)length);
        (void)ignored;
    }
}

static void pass_on_output(Node *node)
{
    if (!node->options->detach)
        copy_output(node, &node->shown,
                    node->checks || node->options->json ? STDERR_FILENO : STDOUT_FILENO);
    if (!*node->record.folder.text || node->kept == lseek(node->output, 0, SEEK_END))
        return;
    int log = open(path_join(node->record.folder.text, RUN_OUTPUT).text,
                   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log < 0)
        return;
    copy_output(node, &node->kept, log);
    close(log);
}

static void notice_joining(Node *node)
{
    json_t *joined =
        node->has_joined ? NULL : json_read_file(own_file(node, "joined").text, &(Error){0});
    if (!joined)
        return;
    const char *run = json_text_at(joined, "run");
    Label machine = text_excerpt(json_text_at(joined, "machine"));
    Error error;
    node->has_joined = true;
    if (node->checks)
        fprintf(stderr, "stoker: the check's findings are printed on %s\n", machine.text);
    else
        fprintf(stderr, "stoker: this machine has joined the run %s, on %s\n",
                path_quoted(run).text, machine.text);
    if (!node->checks && !*node->record.folder.text &&
        json_is_true(json_object_get(joined, "sees_folder"))) {
        if (!*node->run.text)
            launch_read(&node->launch, run);
        node->run = path_format("%s", run);
        if (record_make(&node->record, run, node->record.number, &node->invocation, &error))
            launch_copy_seed(node->temporary.text, node->record.folder.text);
        else
            fprintf(stderr, "warning: %s, so this machine cannot resume\n", error.message);
    }
    json_decref(joined);
}

/* The first Ctrl-C or SIGTERM stops the whole run, with a checkpoint. The next goes to the command.
 */
static void wait_for_signal(Node *node)
{
    int signal =
        sigtimedwait(&node->blocked, NULL, &(struct timespec){.tv_nsec = TURN_NANOSECONDS});
    if (signal != SIGINT && signal != SIGTERM)
        return;
    node->has_asked_to_stop =
        !node->signals_heard++ && node->has_joined && node->child &&
        symlink(text_label("%d", signal).text, own_file(node, "leave").text) == 0;
    if (node->child && !node->has_asked_to_stop)
        kill(-node->child, signal);
}

static RunState state_of_run(const Node *node)
{
    RunStatus status;
    return *node->run.text && status_read(node->run.text, &status, &(Error){0}) ? status.state
                                                                                : RUN_LOST;
}

/* A run that has lost its power still has the launch of its first start. */
static bool has_new_launch(Node *node)
{
    Launch launch;
    if (!*node->run.text || node->signals_heard || !launch_read(&launch, node->run.text) ||
        launch.time == node->launch.time || !*launch.purpose || !state_is_live(state_of_run(node)))
        return false;
    node->launch = launch;
    return true;
}

/*
 * After its command has ended, the node stays until the run has too. The host may start again, and
 * a user who has stopped the run from here expects to be able to resume it at once.
 */
static bool has_to_stay(const Node *node)
{
    if (node->signals_heard)
        return node->has_asked_to_stop && state_is_live(state_of_run(node));
    return node->launch.time == 0 || state_is_live(state_of_run(node));
}

static bool serve(Node *node, Error *error)
{
    do {
        wait_for_signal(node);
        if (node->child && waitpid(node->child, &node->status, WNOHANG) == node->child)
            node->child = 0;
        notice_joining(node);
        pass_on_output(node);
        if (!has_new_launch(node))
            continue;
        if (node->child) {
            process_tree_kill(node->child);
            waitpid(node->child, NULL, 0);
        }
        if (!start_command(node, error))
            return false;
    } while (node->child || has_to_stay(node));
    return true;
}

static bool conclude(const Node *node, Error *error)
{
    RunState state = state_of_run(node);
    int code = WIFEXITED(node->status) ? WEXITSTATUS(node->status) : 128 + WTERMSIG(node->status);
    if (!node->has_joined && !code && !node->signals_heard)
        fputs("warning: this machine's ranks have joined no run; `stoker run` must also start the "
              "job's first machine\n",
              stderr);
    if (state == RUN_FAILED)
        return error_failed(error, "%s has failed; `stoker why` there has the cause",
                            node->run.text);
    *error = (Error){.kind = (ErrorKind)code};
    return !code || state == RUN_STOPPED || path_exists(own_file(node, "stopped").text);
}

static bool prepare(Node *node, Error *error)
{
    node->workplace.folder = node->invocation.folder;
    if (!folder_make_temporary("stoker-node", &node->temporary, error))
        return false;
    node->output =
        open(own_file(node, RUN_OUTPUT).text, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (node->output < 0)
        return error_failed(error, "cannot make %s: %s", node->temporary.text, strerror(errno));
    return folder_make(own_file(node, RUN_RESUME "/workers").text, error) &&
           (!node->checks ||
            workplace_enter_mirror(node->temporary.text, invocation_word(&node->invocation, 0),
                                   &node->workplace, error));
}

/* The temporary folder stays if it has the only copy of the output, or of any of the user's files.
 */
static bool work(Node *node, Error *error)
{
    bool detaches = node->options->detach;
    options_unset_own_variables();
    node->blocked = signals_block(false);
    if ((detaches && !keeper_fork(&node->blocked, "the script goes on", error)) ||
        !prepare(node, error))
        return false;
    bool ok = node->launch.time == 0 || start_command(node, error);
    if (ok && detaches) {
        fprintf(
            stderr,
            "This machine's part of the run goes on in the background. Its output is in\n  %s\n",
            path_quoted(own_file(node, RUN_OUTPUT).text).text);
        keeper_release(own_file(node, RUN_OUTPUT).text, 0);
    }
    bool is_released = ok && detaches;
    ok = ok && serve(node, error) && conclude(node, error);
    close(node->output);
    if ((!node->checks ||
         workplace_leave(node->temporary.text, node->invocation.folder.text, &(Error){0})) &&
        (!is_released || *node->record.folder.text))
        file_remove(node->temporary.text, &(Error){0});
    return ok;
}

/* In a requeued job, waits for the first task to take the run up again. Returns the run's state. */
static RunState find_requeued_run(Node *node)
{
    const Options *options = node->options;
    double deadline = machine_clock() + REQUEUE_SECONDS;
    Path run;
    Launch launch;
    while (slurm_find_run(options->arguments, options->run_dir, true, &run) &&
           machine_clock() < deadline) {
        node->run = path_absolute(run.text);
        RunState state = state_of_run(node);
        bool is_launched = state_is_live(state) && launch_read(&launch, run.text);
        if (state == RUN_FINISHED || (is_launched && *launch.purpose))
            return state;
        if (is_launched && launch.time > machine_time() - REQUEUE_SECONDS)
            break; /* it has begun a new run */
        usleep(TURN_NANOSECONDS / 1000);
    }
    node->run.text[0] = '\0';
    return RUN_LOST;
}

bool node_run(int number, bool checks, const Options *options, Error *error)
{
    Node node = {options, .checks = checks, .record.number = number};
    RunState state = checks ? RUN_LOST : find_requeued_run(&node);
    node.launch.time = state_is_live(state) ? 0 : machine_time();
    bool ok = state == RUN_FINISHED ||
              (invocation_make(&node.invocation, options->arguments, error) &&
               invocation_apply_overrides(&node.invocation, (TextList){0}, error) &&
               invocation_check_trust(&node.invocation, true, error) &&
               (!*node.run.text ||
                record_make(&node.record, node.run.text, number, &node.invocation, error)) &&
               work(&node, error));
    invocation_free(&node.invocation);
    return ok;
}

bool node_resume(const char *run, const NodeRecord *record, const Options *options, Error *error)
{
    Node node = {options, .record = {record->number, path_absolute(record->folder.text)},
                 .run = path_absolute(run)};
    if (state_of_run(&node) == RUN_FINISHED)
        return error_input(error, "cannot resume %s: the script has finished", run);
    bool ok = invocation_read(&node.invocation, record->folder.text, error) &&
              invocation_check_trust(&node.invocation, options->trust, error);
    if (ok)
        fprintf(stderr,
                "stoker: this machine is node %d of %s, and starts when the first machine does\n",
                record->number, run);
    ok = ok && work(&node, error);
    invocation_free(&node.invocation);
    return ok;
}
