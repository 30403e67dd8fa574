/* script-relay: see relay.h. It needs the C library alone. */
#include "engine/script/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "engine/formats/run_files.h"

enum { CHUNK_BYTES = 1 << 16, MOST_LAST_CHUNKS = 64 };

/* A pipe or terminal that the script writes to. */
typedef struct Channel {
    int from, script_end; /* -1 once closed */
    int to;               /* where its bytes are passed on, or -1 */
} Channel;

typedef struct Relay {
    int run, log; /* the folder, and the file in it */
    int link;     /* -1 once the host is gone */
    Channel channels[2];
    bool own_terminal;
    pid_t script;
    const volatile int64_t *step;
    RelayNotice position;
} Relay;

static void tell(Relay *relay, RelayNoticeKind kind, int value)
{
    RelayNotice notice = relay->position;
    notice.kind = kind;
    notice.value = value;
    notice.step = *relay->step;
    if (relay->link >= 0)
        send(relay->link, &notice, sizeof notice, kind == RELAY_OUTPUT ? MSG_DONTWAIT : 0);
}

static bool open_log(Relay *relay)
{
    relay->log =
        openat(relay->run, RUN_OUTPUT, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (relay->log < 0)
        return false;
    flock(relay->log, LOCK_SH | LOCK_NB); /* tells `stoker resume` that the script is alive */
    relay->position.start = relay->position.offset = (uint64_t)lseek(relay->log, 0, SEEK_END);
    return true;
}

/* What cannot be written is lost, as on a full disk: the script must not suffer for it. */
static void log_output(Relay *relay, const char *bytes, size_t length)
{
    if (relay->position.offset >= RELAY_LOG_BYTES &&
        renameat(relay->run, RUN_OUTPUT, relay->run, RUN_OUTPUT ".1") == 0) {
        close(relay->log);
        open_log(relay);
        relay->position.generation++;
    }
    ssize_t written = write(relay->log, bytes, length);
    relay->position.offset += written > 0 ? (uint64_t)written : 0;
    tell(relay, RELAY_OUTPUT, 0);
}

/* The new log starts with a copy of the deleted one. */
static void move_log(Relay *relay, const char *run)
{
    int folder = open(run, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    close(relay->run);
    relay->run = folder;
    int copy = openat(folder, RUN_OUTPUT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (copy < 0)
        return; /* the log is still there */
    sendfile(copy, relay->log, &(off_t){0}, relay->position.offset);
    close(copy);
    close(relay->log);
    open_log(relay);
    relay->position.generation++;
}

static void pass_on(Channel *channel, const char *bytes, size_t length)
{
    while (channel->to >= 0 && length) {
        ssize_t written = write(channel->to, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){channel->to, POLLOUT, 0}, 1, -1);
        } else {
            channel->to = -1; /* the terminal has hung up, or the reader has left */
        }
    }
}

/* Returns whether there was any. */
static bool copy_output(Relay *relay, Channel *channel)
{
    static char bytes[CHUNK_BYTES];
    if (channel->from < 0)
        return false;
    ssize_t length = read(channel->from, bytes, sizeof bytes);
    if (length > 0) {
        log_output(relay, bytes, (size_t)length);
        pass_on(channel, bytes, (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        /* A terminal stays open: closing it would hang up on a script that has only redirected. */
        if (!relay->own_terminal)
            close(channel->from);
        channel->from = -1;
    }
    return length > 0;
}

/* As large as the user's, and with no translation of line ends. */
static bool open_terminal(Channel *channel, int like)
{
    struct winsize size;
    struct termios modes;
    if (ioctl(like, TIOCGWINSZ, &size) != 0 || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    if (channel->to < 0 && size.ws_col > 20)
        size.ws_col -= 4; /* the dashboard's frame */
    channel->from = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (channel->from < 0 || unlockpt(channel->from) != 0 ||
        (channel->script_end = open(ptsname(channel->from), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcgetattr(channel->script_end, &modes) != 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    ioctl(channel->script_end, TIOCSWINSZ, &size);
    return tcsetattr(channel->script_end, TCSANOW, &modes) == 0;
}

/* A script prints differently to a terminal, so it gets one only where it would have had one. */
static bool open_channel(Channel *channel, int to)
{
    int ends[2];
    channel->to = to;
    if (isatty(to))
        return open_terminal(channel, to);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *channel = (Channel){ends[0], ends[1], to};
    return true;
}

static bool open_channels(Relay *relay, const char *mode)
{
    Channel *channels = relay->channels;
    struct stat output, errors;
    if ((relay->own_terminal = strcmp(mode, RELAY_TERMINAL) == 0))
        return open_terminal(channels, STDOUT_FILENO) &&
               ioctl(channels->script_end, TIOCSCTTY, 0) == 0;
    /* Two streams with one destination share a channel, which keeps their order. */
    if (strcmp(mode, RELAY_TO_ERRORS) == 0 ||
        (fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino))
        return open_channel(channels, STDERR_FILENO);
    return open_channel(&channels[0], STDOUT_FILENO) && open_channel(&channels[1], STDERR_FILENO);
}

static _Noreturn void become_script(const Relay *relay, char **command, int report)
{
    const Channel *channels = relay->channels;
    sigset_t none;
    setpgid(0, 0);
    if (relay->own_terminal) {
        tcsetpgrp(channels->script_end, getpid());
        dup2(channels->script_end, STDIN_FILENO);
    }
    dup2(channels[0].script_end, STDOUT_FILENO);
    dup2(channels[channels[1].script_end >= 0].script_end, STDERR_FILENO);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], command);
    int failure = errno;
    _exit(write(report, &failure, sizeof failure) < 0);
}

/* Returns 0, or the system's error number. */
static int start_script(Relay *relay, char **command)
{
    int report[2], failure = 0;
    if (pipe2(report, O_CLOEXEC) != 0 || (relay->script = fork()) < 0)
        return errno;
    if (!relay->script)
        become_script(relay, command, report[1]);
    close(report[1]);
    if (read(report[0], &failure, sizeof failure) > 0)
        waitpid(relay->script, NULL, 0);
    close(report[0]);
    return failure;
}

/* The caller may be waiting for its pipes to close, as in $(stoker run --detach ...). */
static void let_go_of_streams(Relay *relay)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = 0; stream <= (relay->own_terminal ? STDERR_FILENO : STDIN_FILENO); stream++)
        dup2(nothing, stream);
    for (Channel *channel = relay->channels; channel < relay->channels + 2 && channel->from >= 0;
         channel++) {
        close(channel->script_end);
        fcntl(channel->from, F_SETFL, O_NONBLOCK);
    }
}

static void hear_host(Relay *relay)
{
    char input[sizeof(Path)] = "";
    ssize_t length = recv(relay->link, input, sizeof input - 1, 0);
    if (length > 0 && !*input)
        move_log(relay, input + 1);
    else if (length > 0 && relay->own_terminal &&
             write(relay->channels->from, input, (size_t)length) < 0)
        return;
    if (length > 0)
        return;
    relay->link = -1;
    if (relay->script)
        kill(-relay->script, SIGCONT); /* the host may have paused it */
}

static void note_end(Relay *relay, int status)
{
    for (int i = 0; i < MOST_LAST_CHUNKS; i++)
        if (copy_output(relay, &relay->channels[0]) + copy_output(relay, &relay->channels[1]) == 0)
            break;
    tell(relay, RELAY_ENDED, status);
    flock(relay->log, LOCK_UN);
    int log = relay->link < 0 ? openat(relay->run, RUN_LOG, O_WRONLY | O_APPEND | O_NOFOLLOW) : -1;
    if (log >= 0)
        dprintf(log, "the script went on without Stoker, and ended with status %d\n",
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    relay->script = 0;
}

/* Until the script has ended, and all that it left running have closed their output. */
static void serve(Relay *relay, int signals)
{
    Channel *channels = relay->channels;
    while (relay->script || channels[0].from >= 0 || channels[1].from >= 0) {
        struct pollfd waits[] = {{channels[0].from, POLLIN, 0},
                                 {channels[1].from, POLLIN, 0},
                                 {relay->link, POLLIN, 0},
                                 {signals, POLLIN, 0}};
        struct signalfd_siginfo signal;
        int status;
        if (poll(waits, sizeof waits / sizeof *waits, -1) <= 0)
            continue;
        for (int i = 0; i < 2; i++)
            if (waits[i].revents)
                copy_output(relay, &channels[i]);
        if (waits[2].revents)
            hear_host(relay);
        if (waits[3].revents && read(signals, &signal, sizeof signal) > 0 && relay->script &&
            waitpid(relay->script, &status, WNOHANG) > 0)
            note_end(relay, status);
    }
}

int main(int count, char **words)
{
    int counter = count > RELAY_COMMAND ? (int)strtol(words[RELAY_COUNTER], NULL, 10) : -1;
    Relay relay = {.channels = {{-1, -1, -1}, {-1, -1, -1}}};
    relay.step = mmap(NULL, sizeof *relay.step, PROT_READ, MAP_SHARED, counter, 0);
    if (counter < 0 || relay.step == MAP_FAILED) {
        fputs(RELAY_PROGRAM ": this is a part of `stoker run`\n", stderr);
        return 2;
    }
    close(counter);
    relay.link = (int)strtol(words[RELAY_LINK], NULL, 10);
    fcntl(relay.link, F_SETFD, FD_CLOEXEC);
    /* A signal to every process of a job is for the script: its last words must still be heard. */
    sigset_t all, children;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    int signals = signalfd(-1, &children, SFD_CLOEXEC);
    relay.run = open(words[RELAY_RUN], O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool ready = signals >= 0 && relay.run >= 0 && open_log(&relay) &&
                 chdir(words[RELAY_FOLDER]) == 0 && open_channels(&relay, words[RELAY_MODE]);
    int failure = ready ? start_script(&relay, words + RELAY_COMMAND) : errno;
    tell(&relay, failure ? RELAY_FAILED : RELAY_STARTED, failure ? failure : relay.script);
    if (failure)
        return 1;
    let_go_of_streams(&relay);
    serve(&relay, signals);
    return 0;
}
