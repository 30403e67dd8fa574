#include "src/launcher.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/module.h"
#include "engine/base/process.h"
#include "engine/run/directory.h"
#include "src/plain.h"

#define OURS "STOKER_OWN_RANKS"
#define ANNOUNCEMENT "stoker run: "
#define PROCESS "stoker process: "
#define POLL_SECONDS 0.02
enum { OUTPUT_LIMIT = 1 << 20 };

bool launcher_is_ours(void)
{
    return getenv(OURS) && ranks_launched_count() > 1;
}

void launcher_announce(const char *run)
{
    fprintf(stderr, PROCESS "%d %llu\n" ANNOUNCEMENT "%s\n", (int)getpid(),
            (unsigned long long)plain_start(run).offset, run);
}

/* Open MPI's, unless the user has set them: share the cores, however few, and let root train. */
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
        struct stat about;
        if (text_equal(path, "/dev/stdin") || (stat(path, &about) == 0 && S_ISFIFO(about.st_mode)))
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
    /* The terminal must not reach mpirun: at Ctrl-C, it would leave the ranks a second to save. */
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

/* The rest of the first whole line of output that has these words, or "". */
static Path find_output(const Launcher *launcher, const char *words)
{
    Buffer text = {0};
    char *room = buffer_extend(&text, OUTPUT_LIMIT);
    ssize_t length = room ? pread(launcher->output, room, OUTPUT_LIMIT, 0) : -1;
    buffer_truncate(&text, (size_t)MAX(length, 0));
    const char *found = length > 0 ? strstr(text.data, words) : NULL,
               *rest = found ? found + strlen(words) : "";
    Path line = path_format("%.*s", strchr(rest, '\n') ? (int)strcspn(rest, "\n") : 0, rest);
    buffer_free(&text);
    return line;
}

static bool explain(const Launcher *launcher, Error *error)
{
    Path ours = find_output(launcher, "stoker: "), theirs = find_output(launcher, "that process ");
    if (!*ours.text)
        return error_failed(
            error,
            "the ranks have ended (%s); `stoker resume last` goes on from the newest checkpoint",
            *theirs.text                          ? theirs.text
            : *find_output(launcher, "--\n").text ? find_output(launcher, "--\n").text
                                                  : "mpirun gave no reason");
    error_set(error, WEXITSTATUS(launcher->status) == ERROR_INPUT ? ERROR_INPUT : ERROR_FAILED,
              "%s", ours.text);
    return false;
}

bool launcher_prepare(Launcher *launcher, Job *job, int count, const Options *options, Error *error)
{
    if (!launch_ranks(launcher, count, options, error))
        return false;
    for (bool running = true; running; ranks_sleep(POLL_SECONDS)) {
        running = is_running(launcher);
        if (!*(job->run = find_output(launcher, ANNOUNCEMENT)).text)
            continue;
        Path numbers = find_output(launcher, PROCESS);
        char *rest;
        launcher->first = (pid_t)strtol(numbers.text, &rest, 10);
        launcher->logged = strtoull(rest, NULL, 10);
        return true;
    }
    return explain(launcher, error);
}

bool launcher_run(Launcher *launcher, Job *job, CommandQueue *queue, Error *error)
{
    for (Command command; is_running(launcher);)
        if (queue_take(queue, &command, POLL_SECONDS) && launcher->first > 0)
            kill(launcher->first, command.kind == COMMAND_STOP ? SIGTERM : SIGUSR1);
    queue_close(queue);
    job->began =
        status_read(job->run.text, &job->status, error) && job->status.pid == launcher->first;
    if (job->began && launcher->status == 0)
        return true;
    explain(launcher, error);
    /* Where mpirun ended rank 0, that one never learnt why. */
    if (job->began && job->status.state != RUN_FAILED)
        run_log(job->run.text, "%s", error->message);
    return false;
}
