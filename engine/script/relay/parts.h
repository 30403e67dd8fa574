/* The state that the files of `script-relay` share. ../relay.h says what the program is for. It
 * needs only the C library. */
#ifndef STOKER_SCRIPT_RELAY_PARTS_H
#define STOKER_SCRIPT_RELAY_PARTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "engine/script/relay.h"

/* A pipe or terminal that the script writes to. */
typedef struct Channel {
    int from, script_end; /* -1 once closed */
    int to;               /* where its bytes are passed on, or -1 */
} Channel;

/* The user's own terminal, which a script with no terminal of its own borrows to read from. */
typedef struct Foreground {
    int terminal;   /* -1 if there is none */
    pid_t lender;   /* the process group that `stoker run` was started in */
    bool is_wanted; /* the script has been stopped for using the terminal */
    int ticks_left; /* until the terminal goes back to the lender */
} Foreground;

/* The state of replacing hosts that have died. */
typedef struct Succession {
    const char *program, *mode;
    int counter, listener;
    /* By the clock: when the latest host started, and when the next is due, or infinity. */
    double started_at, due_at;
    int failures; /* hosts in a row that died soon after their start */
} Succession;

typedef struct Relay {
    int run, log; /* descriptors of the run's folder and of output.log */
    int link;     /* -1 while there is no host */
    Channel channels[2];
    bool own_terminal;
    pid_t script;
    bool has_ended;
    int status;   /* from waitpid, once the script has ended */
    bool is_done; /* no host is needed any more */
    const volatile int64_t *step;
    RelayNotice position;
    Foreground foreground;
    Succession succession;
} Relay;

/* output.c: the script's channels, and the log. */

bool output_open_log(Relay *relay);
bool output_open_channels(Relay *relay, const char *mode);
void output_log(Relay *relay, const char *bytes, size_t length);
/* Copies what is waiting in a channel. Returns whether there was any. */
bool output_copy(Relay *relay, Channel *channel);
/* Copies until both channels are empty, or a flood has gone on for too long. */
void output_catch_up(Relay *relay);
/* Continues logging in that folder, starting with a copy of the deleted log. */
void output_move_log(Relay *relay, const char *run);

/* hosts.c: the link to the host, and the hosts that follow it. */

double relay_clock(void);
void hosts_tell(Relay *relay, RelayNoticeKind kind, int value);
/* Takes a packet from the link, or notes that the host has died. */
void hosts_hear(Relay *relay);
/* Starts a new host if one is due. */
void hosts_replace(Relay *relay);

/* foreground.c */

enum { FOREGROUND_TICK_MILLISECONDS = 50 };

/* Takes the relay out of Stoker's process group, and out of its session unless the script needs the
 * user's terminal. */
Foreground foreground_start(bool own_terminal);
/* Whether foreground_tick has anything to do. */
bool foreground_is_busy(const Foreground *foreground);
void foreground_tick(Foreground *foreground, pid_t script);
void foreground_give_back(Foreground *foreground, pid_t script);

#endif
