/* Both ends of a run's control socket. A connection carries one packet each way: a command, and
 * then "+" or "-" with a message. A connection that sends "watch" instead stays open for as long as
 * someone is looking at the run. */
#ifndef STOKER_RUN_CONTROL_CONTROL_H
#define STOKER_RUN_CONTROL_CONTROL_H

#include "engine/base/memory.h"
#include "engine/run/control/queue.h"

enum { CONTROL_CLIENTS = 128 };

#define CONTROL_WATCH "watch"

typedef struct ControlServer {
    int listener;
    struct {
        int socket;
        bool watching;
    } clients[CONTROL_CLIENTS]; /* in order of arrival, so that their commands keep that order */
    size_t count;
} ControlServer;

/* The caller holds the run's lock. */
bool control_listen(ControlServer *server, const char *run, Error *error);
/* Makes the socket again after its file has been deleted. Connected clients stay connected. */
void control_listen_again(ControlServer *server, const char *run);
/* Waits up to that long, or until `wake` is readable, and posts the commands that came. */
void control_serve(ControlServer *server, CommandQueue *queue, int wake, double seconds);
size_t control_watchers(const ControlServer *server);
void control_close(ControlServer *server, const char *run);

/* Sends a command without waiting for the answer. Returns the connection, which becomes readable
 * when the answer arrives, or -1 on failure. */
int control_send(const char *run, const char *command, Error *error);
/* Fails if the run's process is suspended, and so would never answer. */
bool control_check_awake(const char *run, Error *error);
/* Waits for the answer and closes the connection. Appends its lines to `answer`, made printable,
 * whether the command succeeded or not. */
bool control_receive(int connection, Buffer *answer);

/* Whether the other end of a local socket belongs to the same user. */
bool control_peer_is_us(int connection);

#endif
