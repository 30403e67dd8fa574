#include "src/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "src/terminal.h"

static int link_to_keeper = -1;
/* The descriptors that the program was started with, beyond the standard three. */
static int *inherited;
static size_t inherited_count;

static void pass_on_signal(int signals, pid_t child)
{
    struct signalfd_siginfo got;
    if (read(signals, &got, sizeof got) != sizeof got)
        return;
    /* Signals from the terminal's keys reach the child directly. A hang-up may reach only the
     * keeper, so it is passed on. */
    if (got.ssi_code != SI_KERNEL || got.ssi_signo == SIGHUP)
        kill(child, (int)got.ssi_signo);
}

static _Noreturn void keep(pid_t child, int link, const sigset_t *blocked, const char *if_killed)
{
    struct pollfd waits[] = {{link, POLLIN, 0}, {signalfd(-1, blocked, 0), POLLIN, 0}};
    while (!waits[0].revents)
        if (poll(waits, COUNT_OF(waits), -1) > 0 && waits[1].revents)
            pass_on_signal(waits[1].fd, child);
    char released;
    int status = 0;
    if (read(link, &released, 1) == 1)
        _exit(released);
    waitpid(child, &status, 0);
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    terminal_rescue();
    fprintf(stderr, "stoker: the run was killed (%s); %s\n", strsignal(WTERMSIG(status)),
            if_killed);
    _exit(128 + WTERMSIG(status));
}

/* Only Stoker's own code has run so far, and everything that it opens is close-on-exec. So any
 * other descriptor was inherited. */
static void list_inherited(void)
{
    Listing open_ones = folder_list("/proc/self/fd");
    inherited = calloc(open_ones.count + 1, sizeof *inherited);
    for (size_t i = 0; inherited && i < open_ones.count; i++) {
        int descriptor = (int)strtol(listing_name(&open_ones, i), NULL, 10);
        if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
            inherited[inherited_count++] = descriptor;
    }
    listing_free(&open_ones);
}

bool keeper_fork(const sigset_t *blocked, const char *if_killed, Error *error)
{
    int link[2];
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = pipe2(link, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return error_failed(error, "cannot start a process: %s", strerror(errno));
    close(link[child ? 1 : 0]);
    if (child)
        keep(child, link[0], blocked, if_killed);
    link_to_keeper = link[1];
    list_inherited();
    prctl(PR_SET_PDEATHSIG, SIGHUP); /* a keeper that is killed counts as a hang-up */
    return true;
}

static void reopen(int stream, const char *path, int flags)
{
    int file = open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file < 0)
        file = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(file, stream);
    close(file);
}

void keeper_redirect(const char *log)
{
    fflush(NULL);
    reopen(STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_APPEND);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    clearerr(stdout);
}

void keeper_release(const char *log, char status)
{
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    keeper_redirect(log);
    reopen(STDIN_FILENO, "/dev/null", O_RDONLY);
    while (inherited_count)
        close(inherited[--inherited_count]);
    ssize_t ignored = write(link_to_keeper, &status, 1);
    (void)ignored;
    close(link_to_keeper);
}
