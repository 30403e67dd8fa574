/* Both ends of a run's control socket. A connection carries one packet each way: a command, then
 * "+" or "-" and a message. One that says "watch" instead stays open while someone is looking. */
#ifndef STOKER_RUN_CONTROL_H
#define STOKER_RUN_CONTROL_H

#include "engine/run/command.h"

enum { CONTROL_CLIENTS = 128 };

#define CONTROL_WATCH "watch"

typedef struct ControlServer {
    int listener;
    struct {
        int socket;
        bool watching;
    } clients[CONTROL_CLIENTS]; /* in the order that they came, which is that of their commands */
    size_t count;
} ControlServer;

/* The caller holds the run's lock. */
bool control_listen(ControlServer *server, const char *run, Error *error);
/* After the socket's file has been deleted. Those who are connected stay so. */
void control_listen_again(ControlServer *server, const char *run);
/* Waits up to that long, or until `wake` is readable, and posts the commands that came. */
void control_serve(ControlServer *server, CommandQueue *queue, int wake, double seconds);
size_t control_watchers(const ControlServer *server);
void control_close(ControlServer *server, const char *run);

/* Sends a command without waiting. Returns the connection, which turns readable with the answer,
 * or -1. */
int control_send(const char *run, const char *command, Error *error);
/* Fails if the run's process is suspended, and so would never answer. */
bool control_check_awake(const char *run, Error *error);
/* Waits for the answer and closes the connection. Either way, `answer` gets the message. */
bool control_receive(int connection, Error *answer);

/* Whether the other end of a local socket is this user's. */
bool control_peer_is_us(int connection);

#endif
