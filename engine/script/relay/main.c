/* script-relay: starts the script, and waits on it, its output and the host. See ../relay.h. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/script/relay/parts.h"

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

static void note_end(Relay *relay, int status)
{
    foreground_give_back(&relay->foreground, relay->script);
    output_catch_up(relay);
    relay->has_ended = true;
    relay->status = status;
    hosts_tell(relay, RELAY_ENDED, status);
    if (relay->link < 0)
        relay->succession.due_at = 0;
}

/* The relay's other children are hosts. It learns of their deaths from the link. */
static void reap_children(Relay *relay, int signals)
{
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) <= 0)
        return;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (child != relay->script || relay->has_ended)
            continue;
        if (!WIFSTOPPED(status))
            note_end(relay, status);
        else if (WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU)
            relay->foreground.is_wanted = relay->foreground.terminal >= 0;
    }
}

static int milliseconds_until(double time)
{
    double left = time - relay_clock();
    return isinf(time) ? -1 : left > 0 ? (int)(1000 * left) + 1 : 0;
}

/* Serves until the script's end is recorded, and every process that it left running has closed its
 * output. */
static void serve(Relay *relay, int signals)
{
    Channel *channels = relay->channels;
    double tick_at = 0;
    while (!relay->is_done || channels[0].from >= 0 || channels[1].from >= 0) {
        struct pollfd waits[] = {{channels[0].from, POLLIN, 0},
                                 {channels[1].from, POLLIN, 0},
                                 {relay->link, POLLIN, 0},
                                 {signals, POLLIN, 0}};
        double wake_at = relay->succession.due_at;
        if (foreground_is_busy(&relay->foreground) && tick_at < wake_at)
            wake_at = tick_at;
        poll(waits, sizeof waits / sizeof *waits, milliseconds_until(wake_at));
        for (int i = 0; i < 2; i++)
            if (waits[i].revents)
                output_copy(relay, &channels[i]);
        if (waits[2].revents)
            hosts_hear(relay);
        if (waits[3].revents)
            reap_children(relay, signals);
        if (foreground_is_busy(&relay->foreground) && relay_clock() >= tick_at) {
            foreground_tick(&relay->foreground, relay->script);
            tick_at = relay_clock() + FOREGROUND_TICK_MILLISECONDS / 1000.0;
        }
        hosts_replace(relay);
    }
}

/* Parses a descriptor, and keeps the script from inheriting it. */
static int descriptor_in(const char *word)
{
    int descriptor = (int)strtol(word, NULL, 10);
    return descriptor > STDERR_FILENO && fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0 ? descriptor
                                                                                     : -1;
}

/* A signal that is sent to every process of a job is meant for the script. The relay must survive
 * it to log the script's last output. Returns a descriptor that reports SIGCHLD. */
static int block_signals(void)
{
    sigset_t all, children;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    return signalfd(-1, &children, SFD_CLOEXEC);
}

int main(int count, char **words)
{
    int counter = count > RELAY_COMMAND ? descriptor_in(words[RELAY_COUNTER]) : -1;
    Relay relay = {.channels = {{-1, -1, -1}, {-1, -1, -1}}};
    relay.step = mmap(NULL, sizeof *relay.step, PROT_READ, MAP_SHARED, counter, 0);
    if (counter < 0 || relay.step == MAP_FAILED) {
        fputs(RELAY_PROGRAM ": this is a part of `stoker run`\n", stderr);
        return 2;
    }
    int signals = block_signals();
    relay.link = descriptor_in(words[RELAY_LINK]);
    relay.succession = (Succession){words[RELAY_STOKER], words[RELAY_MODE], counter,
                                    descriptor_in(words[RELAY_LISTENER]), .due_at = INFINITY};
    relay.own_terminal = strcmp(words[RELAY_MODE], RELAY_TERMINAL) == 0;
    relay.foreground = foreground_start(relay.own_terminal);
    relay.run = open(words[RELAY_RUN], O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool ready = signals >= 0 && relay.run >= 0 && output_open_log(&relay) &&
                 chdir(words[RELAY_FOLDER]) == 0 && output_open_channels(&relay, words[RELAY_MODE]);
    int failure = ready ? start_script(&relay, words + RELAY_COMMAND) : errno;
    hosts_tell(&relay, failure ? RELAY_FAILED : RELAY_STARTED, failure ? failure : relay.script);
    if (failure)
        return 1;
    let_go_of_streams(&relay);
    serve(&relay, signals);
    return 0;
}
