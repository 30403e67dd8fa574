#include "src/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "src/terminal.h"

/* A signal to the process group arrives twice, the second time through the keeper. */
#define ECHO_SECONDS 1.0

static struct {
    sigset_t set;
    CommandQueue *queue;
    int notices[2];
    _Atomic pid_t group;
    bool suspends_group;
} signals;

sigset_t signals_block(bool dashboard)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (dashboard || numbers[i] != SIGTSTP)
            sigaddset(&set, numbers[i]);
    pthread_sigmask(SIG_SETMASK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead, as on a full disk */
    if (dashboard)
        /* So that the terminal can be restored even from the background. */
        signal(SIGTTOU, SIG_IGN);
    return set;
}

void signals_share_suspension(sigset_t *blocked)
{
    sigaddset(blocked, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, blocked, NULL);
    signals.suspends_group = true;
}

/* Returns once the shell has continued this process. A script that was paused stays so. */
static void suspend(void)
{
    pid_t group = signals.group;
    bool was_running = group && !machine_is_suspended(group);
    if (was_running)
        kill(-group, SIGSTOP);
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &own, NULL);
    pthread_sigmask(SIG_BLOCK, &own, NULL);
    if (was_running)
        kill(-group, SIGCONT);
}

void signals_take_along(pid_t group)
{
    signals.group = group;
}

void signals_notify(unsigned char notice)
{
    ssize_t ignored = write(signals.notices[1], &notice, 1);
    (void)ignored;
}

static void *attend(void *unused)
{
    double first_stop = 0;
    for (int number; sigwait(&signals.set, &number) == 0;) {
        if (number == SIGTSTP && signals.suspends_group)
            suspend();
        bool stops = number == SIGINT || number == SIGTERM;
        if (stops && first_stop > 0 && machine_clock() - first_stop > ECHO_SECONDS) {
            pid_t group = signals.group;
            if (group)
                kill(-group, SIGTERM);
            terminal_rescue();
            _exit(128 + number);
        }
        if (stops && first_stop > 0)
            continue;
        first_stop = stops ? machine_clock() : first_stop;
        if (signals.queue && (stops || number == SIGUSR1 || number == SIGUSR2))
            queue_post(signals.queue, &(Command){.kind = stops ? COMMAND_STOP : COMMAND_CHECKPOINT,
                                                 .count = number,
                                                 .reply = -1});
        signals_notify((unsigned char)number);
    }
    return unused;
}

int signals_start(const sigset_t *blocked, CommandQueue *queue, Error *error)
{
    signals.set = *blocked;
    signals.queue = queue;
    pthread_t thread = {0};
    int failure = pipe2(signals.notices, O_CLOEXEC | O_NONBLOCK) != 0
                      ? errno
                      : pthread_create(&thread, NULL, attend, NULL);
    if (failure) {
        error_set(error, ERROR_FAILED, "cannot start a thread: %s", strerror(failure));
        return -1;
    }
    pthread_detach(thread);
    return signals.notices[0];
}
