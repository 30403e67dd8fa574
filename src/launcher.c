#include "src/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/file_stream.h"
#include "engine/base/module.h"
#include "engine/base/process.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "src/plain.h"

#define OURS "STOKER_OWN_RANKS"
#define ANNOUNCEMENT "stoker run: "
#define PROCESS "stoker process: "
#define POLL_SECONDS 0.02
enum { SLICE_BYTES = 1 << 16 };

bool launcher_is_ours(void)
{
    return getenv(OURS) && ranks_launched_count() > 1;
}

void launcher_announce(const char *run)
{
    fprintf(stderr, PROCESS "%d %llu\n" ANNOUNCEMENT "%s\n", (int)getpid(),
            (unsigned long long)plain_start(run).offset, run);
}

/* Sets Open MPI's variables, unless the user has. They let ranks share the cores, however few there
 * are, and let root train. */
static void set_environment(void)
{
    static const char *const settings[][2] = {
        {OURS, "1"},
        {"OMPI_MCA_hwloc_base_binding_policy", "none"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
        {"PRTE_MCA_hwloc_default_binding_policy", "none"},
        {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], 0);
}

/* The first word of the command line that names a pipe, or NULL. */
static const char *find_pipe(const Options *options)
{
    for (size_t i = 0; i < options->words.count; i++) {
        const char *word = options->words.items[i], *equals = strrchr(word, '='),
                   *path = equals ? equals + 1 : word;
        path = text_equal(path, "-") ? "/dev/stdin" : path;
        if (file_stream_is_passing(path))
            return path;
    }
    return NULL;
}

static bool launch_ranks(Launcher *launcher, int count, const Options *options, Error *error)
{
    Path program = path_of_program(), module = module_find("stoker-mpi.so");
    if (!path_exists(module.text))
        return error_input(error,
                           "--ranks: this Stoker was built without MPI (Debian: libopenmpi-dev)");
    if (find_pipe(options))
        return error_input(error, "--ranks: each rank reads the data, so save %s to a file first",
                           find_pipe(options));
    const char **words = memory_array(options->words.count + 5, sizeof *words, error);
    if (!words)
        return false;
    Label number = text_label("%d", count);
    memcpy(mempcpy(words, (const char *[]){"mpirun", "-n", number.text, program.text},
                   4 * sizeof *words),
           options->words.items, options->words.count * sizeof *words);
    set_environment();
    /* mpirun must not get the terminal's Ctrl-C, because it would then give the ranks only a second
     * to save. */
    int failure = (launcher->output = memfd_create("ranks", MFD_CLOEXEC)) < 0
                      ? errno
                      : process_start(&launcher->pid, words[0], words, environ, launcher->output);
    free((void *)words);
    return !failure ||
           error_input(error, "--ranks needs mpirun (Debian: openmpi-bin): %s", strerror(failure));
}

static bool is_running(Launcher *launcher)
{
    if (launcher->pid && waitpid(launcher->pid, &launcher->status, WNOHANG))
        launcher->pid = 0;
    return launcher->pid;
}

static void take_line(Launcher *launcher, Job *job, const char *line)
{
    const char *ours = strstr(line, "stoker: "), *death = strstr(line, "that process ");
    char *rest;
    if (text_starts_with(line, ANNOUNCEMENT)) {
        job->run = path_format("%s", line + strlen(ANNOUNCEMENT));
    } else if (text_starts_with(line, PROCESS)) {
        pid_t first = (pid_t)strtol(line + strlen(PROCESS), &rest, 10);
        if (!launcher->first) {
            launcher->logged = strtoull(rest, NULL, 10);
            launcher->first = first;
        }
    } else if (text_starts_with(line, "----------")) {
        launcher->in_notice = !launcher->in_notice;
    } else if (ours) {
        if (!*launcher->error)
            TEXT_COPY(launcher->error, ours + strlen("stoker: "));
    } else if (!launcher->in_notice) {
        buffer_printf(&launcher->unlogged, "%s\n", line);
    } else if (!*launcher->notice) {
        TEXT_COPY(launcher->notice, line);
    }
    if (death && !*launcher->death)
        TEXT_COPY(launcher->death, death + strlen("that process "));
}

/* Reads the complete new lines, and frees the memory that they took in the file. */
static void read_output(Launcher *launcher, Job *job)
{
    char text[SLICE_BYTES + 1];
    for (ssize_t length;
         (length = pread(launcher->output, text, SLICE_BYTES, (off_t)launcher->read)) > 0;) {
        const char *last = memrchr(text, '\n', (size_t)length);
        if (!last && length < SLICE_BYTES)
            break;
        size_t whole = last ? (size_t)(last - text) : (size_t)length;
        text[whole] = '\0';
        launcher->read += whole + (last != NULL);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            take_line(launcher, job, line);
        fallocate(launcher->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  (off_t)launcher->read);
    }
}

/* Writes the ranks' lines to the run's log or, for a run that never began, to standard error. */
static void pass_on_output(Launcher *launcher, const char *run)
{
    int length;
    for (const char *rest = launcher->unlogged.data, *line; (line = text_line(&rest, &length));) {
        Path raw = path_format("%.*s", length, line), shown;
        text_printable(shown.text, sizeof shown.text, raw.text);
        if (run)
            run_log(run, "%s", raw.text);
        else if (length)
            fprintf(stderr, "%s\n", shown.text);
    }
    buffer_free(&launcher->unlogged);
}

static bool explain(const Launcher *launcher, Error *error)
{
    if (!*launcher->error)
        return error_failed(
            error,
            "the ranks have ended (%s); `stoker resume last` goes on from the newest checkpoint",
            *launcher->death    ? launcher->death
            : *launcher->notice ? launcher->notice
                                : "mpirun gave no reason");
    error_set(error, WEXITSTATUS(launcher->status) == ERROR_INPUT ? ERROR_INPUT : ERROR_FAILED,
              "%s", launcher->error);
    return false;
}

bool launcher_prepare(Launcher *launcher, Job *job, int count, const Options *options, Error *error)
{
    if (!launch_ranks(launcher, count, options, error))
        return false;
    for (bool running = true; running; ranks_sleep(POLL_SECONDS)) {
        running = is_running(launcher);
        read_output(launcher, job);
        if (*job->run.text) {
            status_read(job->run.text, &job->status, &(Error){0});
            return true;
        }
    }
    pass_on_output(launcher, NULL);
    return explain(launcher, error);
}

static void follow_output(Launcher *launcher, Job *job)
{
    read_output(launcher, job);
    if (launcher->unlogged.length && catalog_follow(&job->run, &job->status) &&
        job->status.state != RUN_STARTING && job->status.pid == launcher->first)
        pass_on_output(launcher, job->run.text);
}

bool launcher_run(Launcher *launcher, Job *job, CommandQueue *queue, Error *error)
{
    for (Command command; is_running(launcher); follow_output(launcher, job))
        if (queue_take(queue, &command, POLL_SECONDS) && launcher->first > 0)
            kill(launcher->first, command.kind == COMMAND_STOP ? SIGTERM : SIGUSR1);
    queue_close(queue);
    read_output(launcher, job);
    job->began = catalog_follow(&job->run, &job->status) && job->status.pid == launcher->first;
    pass_on_output(launcher, job->began ? job->run.text : NULL);
    if (job->began && launcher->status == 0)
        return true;
    explain(launcher, error);
    /* If mpirun killed rank 0, that rank could not log the reason. */
    if (job->began && job->status.state != RUN_FAILED)
        run_log(job->run.text, "%s", error->message);
    return false;
}
