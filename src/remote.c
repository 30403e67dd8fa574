#include "src/remote.h"

#include <ctype.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/formats/run_files.h"
#include "engine/run/status.h"

#define FORWARDED \
    "STOKER_FORWARDED" /* is set at the other end, so that a command goes no further */
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

enum { SSH_FAILED = 255 };

/* The host's name comes from a file, so it must be one that no program can take for an option or a
 * command. */
bool remote_can_reach(const char *run)
{
    RunStatus status;
    struct stat facts;
    return !getenv(FORWARDED) && status_read(run, &status, &(Error){0}) &&
           state_is_live(status.state) && status.elsewhere &&
           stat(path_join(run, RUN_STATUS).text, &facts) == 0 && facts.st_uid == geteuid() &&
           isalnum((unsigned char)*status.host) &&
           !status.host[strspn(status.host, HOST_CHARACTERS)];
}

/* Returns the exit status, or -1 with errno set. */
static int run_here(const char *const *words)
{
    pid_t pid;
    int status;
    if ((errno = posix_spawnp(&pid, words[0], NULL, NULL, (char *const *)words, environ)) ||
        waitpid(pid, &status, 0) < 0)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Both ways hand this line to a shell. */
static void add_word(Buffer *line, const char *word)
{
    buffer_add(line, " '");
    for (; *word; word++)
        buffer_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_add(line, "'");
}

bool remote_run(const char *command, const char *flag, const char *run, TextList words,
                Error *error)
{
    RunStatus status;
    if (!status_read(run, &status, error))
        return false;
    Buffer line = {0};
    buffer_add(&line, "env " FORWARDED "=1");
    add_word(&line, path_of_program().text);
    buffer_printf(&line, " %s", command);
    if (flag)
        add_word(&line, flag);
    buffer_add(&line, " --");
    add_word(&line, path_absolute(run).text);
    for (size_t i = 0; i < words.count; i++)
        add_word(&line, words.items[i]);
    if (line.failed)
        return error_memory(error);
    bool draws = text_equal(command, "attach");
    int ended = -1;
    if (*status.slurm_job && !status.slurm_job[strspn(status.slurm_job, "0123456789")])
        ended = run_here((const char *[]){
            "srun", "--overlap", "--quiet", "--jobid", status.slurm_job, "--nodelist",
            text_label("%.*s", (int)strcspn(status.host, "."), status.host).text, "--nodes=1",
            "--ntasks=1", draws ? "--pty" : "--input=none", "sh", "-c", line.data, NULL});
    if (ended < 0)
        ended = run_here(
            (const char *[]){"ssh", draws ? "-qt" : "-n", "--", status.host, line.data, NULL});
    buffer_free(&line);
    if (ended < 0 || ended == SSH_FAILED)
        return error_failed(error, "%s is %s, which ssh cannot reach; log in there to steer it",
                            run, status_state_text(&status).text);
    *error = (Error){.kind = (ErrorKind)ended};
    return ended == 0;
}
