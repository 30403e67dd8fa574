/* The relay's link to the host, and starting a new host when that one has died. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "engine/formats/run_files.h"
#include "engine/script/relay/parts.h"

/* A host that dies sooner than this after starting may do so every time, so the relay waits longer
 * before the next. */
#define SETTLED_SECONDS 5.0
static const double waits[] = {0, 0, 0.1, 0.5, 2, 10, 60};
enum { WAITS = sizeof waits / sizeof *waits, FAILURES_AFTER_END = 5 };

double relay_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void hosts_tell(Relay *relay, RelayNoticeKind kind, int value)
{
    RelayNotice notice = relay->position;
    notice.kind = kind;
    notice.value = value;
    notice.step = *relay->step;
    if (relay->link >= 0)
        send(relay->link, &notice, sizeof notice, kind == RELAY_OUTPUT ? MSG_DONTWAIT : 0);
}

static int open_run_log(const Relay *relay)
{
    return openat(relay->run, RUN_LOG, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
}

static void finish(Relay *relay)
{
    relay->is_done = true;
    fcntl(relay->log, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(relay->succession.listener);
}

static void give_up(Relay *relay)
{
    int log = open_run_log(relay);
    dprintf(log, "the script went on without Stoker, and ended with status %d\n",
            WIFEXITED(relay->status) ? WEXITSTATUS(relay->status) : 128 + WTERMSIG(relay->status));
    close(log);
    finish(relay);
}

static void lose_host(Relay *relay)
{
    Succession *succession = &relay->succession;
    close(relay->link);
    relay->link = -1;
    if (relay->is_done)
        return;
    if (!relay->has_ended)
        kill(-relay->script, SIGCONT); /* the host may have paused it */
    bool was_settled = relay_clock() - succession->started_at > SETTLED_SECONDS;
    succession->failures = was_settled ? 0 : succession->failures + 1;
    if (relay->has_ended && succession->failures >= FAILURES_AFTER_END)
        give_up(relay);
    else
        succession->due_at =
            relay_clock() + waits[succession->failures < WAITS ? succession->failures : WAITS - 1];
}

void hosts_hear(Relay *relay)
{
    char packet[sizeof(Path)] = "";
    ssize_t length = recv(relay->link, packet, sizeof packet - 1, 0);
    if (length < 0 && errno == ECONNRESET)
        return; /* the host left notices unread; its last packets, or the link's end, come next */
    if (length <= 0) {
        lose_host(relay);
    } else if (*packet == RELAY_MOVE_LOG) {
        output_move_log(relay, packet + 1);
    } else if (*packet == RELAY_PRINT) {
        output_log(relay, packet + 1, (size_t)length - 1);
    } else if (*packet == RELAY_CATCH_UP) {
        output_catch_up(relay);
        hosts_tell(relay, RELAY_CAUGHT_UP, 0);
    } else if (*packet == RELAY_DONE) {
        finish(relay);
    } else if (*packet == RELAY_TYPE && relay->own_terminal) {
        ssize_t ignored = write(relay->channels->from, packet + 1, (size_t)length - 1);
        (void)ignored;
    }
}

/* The new host has no terminal. What it prints goes to run.log. */
static _Noreturn void become_host(const Relay *relay, int link)
{
    const Succession *succession = &relay->succession;
    char own_name[32], run[PATH_MAX + 1] = "";
    snprintf(own_name, sizeof own_name, "/proc/self/fd/%d", relay->run);
    if (readlink(own_name, run, PATH_MAX) < 0)
        _exit(1);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC), log = open_run_log(relay);
    int given[] = {nothing,
                   nothing,
                   log < 0 ? nothing : log,
                   [TAKE_OVER_LINK] = link,
                   [TAKE_OVER_COUNTER] = succession->counter,
                   [TAKE_OVER_LISTENER] = succession->listener};
    enum { GIVEN = sizeof given / sizeof *given };
    /* The descriptors move in two passes, because one of them may have the number that another is
     * to get. */
    for (int i = 0; i < GIVEN; i++)
        given[i] = fcntl(given[i], F_DUPFD_CLOEXEC, GIVEN);
    for (int i = 0; i < GIVEN; i++)
        dup2(given[i], i);
    setsid();
    setenv(RELAY_TAKE_OVER, succession->mode, 1);
    execl(succession->program, succession->program, "resume", run, (char *)NULL);
    perror(succession->program);
    _exit(1);
}

void hosts_replace(Relay *relay)
{
    Succession *succession = &relay->succession;
    int ends[2];
    if (relay_clock() < succession->due_at)
        return;
    succession->started_at = relay_clock();
    succession->due_at = INFINITY;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        lose_host(relay);
        return;
    }
    if (fork() == 0) /* if fork fails, the link closes as it does when any host dies */
        become_host(relay, ends[1]);
    close(ends[1]);
    relay->link = ends[0];
    hosts_tell(relay, RELAY_STARTED, relay->script);
    hosts_tell(relay, relay->has_ended ? RELAY_ENDED : RELAY_OUTPUT, relay->status);
}
