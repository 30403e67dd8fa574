#include "engine/run/control/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/formats/run_files.h"
#include "engine/run/status.h"

enum { NEW_HOST_SECONDS = 15, RETRY_MILLISECONDS = 20 };

/* Binds or connects. The socket is named through the folder's descriptor, because an address holds
 * only 108 bytes. If the file system cannot hold a socket, an abstract socket is used instead. */
static int open_socket(const char *run, bool serving)
{
    struct stat about;
    int folder = open(run, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct sockaddr_un places[2] = {{.sun_family = AF_UNIX}, {.sun_family = AF_UNIX}};
    text_format(places[0].sun_path, sizeof places[0].sun_path, "/proc/self/fd/%d/" RUN_SOCKET,
                folder);
    if (fstat(folder, &about) == 0)
        text_format(places[1].sun_path + 1, sizeof places[1].sun_path - 1, "stoker/%ju/%ju",
                    (uintmax_t)about.st_dev, (uintmax_t)about.st_ino);
    int end = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), failure = errno;
    bool done = false;
    if (serving) {
        unlinkat(folder, RUN_SOCKET, 0);
        fchmod(end, 0600); /* the file that bind makes takes this mode */
    }
    for (size_t i = 0; end >= 0 && !done && i < COUNT_OF(places); i++) {
        const struct sockaddr *place = (const struct sockaddr *)&places[i];
        done = (serving ? bind(end, place, sizeof places[i])
                        : connect(end, place, sizeof places[i])) == 0;
        failure = i == 0 ? errno : failure;
    }
    close(folder);
    if (!done && end >= 0)
        close(end);
    errno = failure;
    return done ? end : -1;
}

bool control_peer_is_us(int connection)
{
    struct ucred peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

bool control_listen(ControlServer *server, const char *run, Error *error)
{
    *server = (ControlServer){.listener = open_socket(run, true)};
    return (server->listener >= 0 && listen(server->listener, CONTROL_CLIENTS) == 0) ||
           error_failed(error, "cannot open the control socket in %s: %s", run, strerror(errno));
}

static void accept_clients(ControlServer *server)
{
    for (int client;
         (client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        if (!control_peer_is_us(client) || server->count == CONTROL_CLIENTS) {
            close(client);
            continue;
        }
        server->clients[server->count].socket = client;
        server->clients[server->count++].watching = false;
    }
}

/* Returns whether the server keeps the connection. */
static bool hear_client(int client, bool *watching, CommandQueue *queue)
{
    char text[COMMAND_BYTES] = "";
    ssize_t length = recv(client, text, sizeof text - 1, 0);
    if (length < 0 && errno == EAGAIN)
        return true;
    if (text_equal(text, CONTROL_WATCH))
        return *watching = true;
    Command command;
    Error error;
    bool understood = command_parse(&command, text, &error);
    command.reply = client;
    if (understood)
        queue_post(queue, &command);
    else
        command_answer(&command, false, error.message);
    return false;
}

void control_serve(ControlServer *server, CommandQueue *queue, int wake, double seconds)
{
    struct pollfd waits[CONTROL_CLIENTS + 2] = {{wake, POLLIN, 0}, {server->listener, POLLIN, 0}};
    for (size_t i = 0; i < server->count; i++)
        waits[i + 2] = (struct pollfd){server->clients[i].socket, POLLIN, 0};
    if (poll(waits, server->count + 2, (int)(seconds * 1000) + 1) <= 0)
        return;
    accept_clients(server);
    size_t kept = 0;
    for (size_t i = 0; i < server->count; i++)
        if (hear_client(server->clients[i].socket, &server->clients[i].watching, queue))
            server->clients[kept++] = server->clients[i];
    server->count = kept;
}

size_t control_watchers(const ControlServer *server)
{
    size_t count = 0;
    for (size_t i = 0; i < server->count; i++)
        count += server->clients[i].watching;
    return count;
}

void control_listen_again(ControlServer *server, const char *run)
{
    close(server->listener);
    server->listener = open_socket(run, true);
    listen(server->listener, CONTROL_CLIENTS);
}

void control_close(ControlServer *server, const char *run)
{
    unlink(path_join(run, RUN_SOCKET).text);
    if (server->listener >= 0)
        close(server->listener);
    for (size_t i = 0; i < server->count; i++)
        close(server->clients[i].socket);
    *server = (ControlServer){.listener = -1};
}

static void explain_silence(const char *run, int failure, Error *error)
{
    RunStatus status;
    if (!status_read(run, &status, error))
        return;
    if (!state_is_live(status.state) && status_may_resume(&status))
        error_set(error, ERROR_FAILED, "%s is %s, not live; go on with `stoker resume %s`", run,
                  state_name(status.state), path_quoted(run).text);
    else if (!state_is_live(status.state))
        error_set(error, ERROR_FAILED, "%s is %s, not live", run, state_name(status.state));
    else if (status.elsewhere)
        error_set(error, ERROR_FAILED, "%s is %s; log in there to steer it", run,
                  status_state_text(&status).text);
    else if (failure == EACCES)
        error_set(error, ERROR_FAILED, "%s is another user's run; only its owner can steer it",
                  run);
    else
        error_set(error, ERROR_FAILED, "cannot reach %s: %s", run, strerror(failure));
}

/* Whether this is a live script whose host has just died, so that a new one is starting. */
static bool awaits_host(const char *run)
{
    RunStatus status;
    int failure = errno;
    bool awaits = (failure == ECONNREFUSED || failure == ENOENT) &&
                  status_read(run, &status, &(Error){0}) && status_is_script(&status) &&
                  state_is_live(status.state) && !status.elsewhere;
    errno = failure;
    return awaits;
}

int control_send(const char *run, const char *command, Error *error)
{
    /* A dashboard retries by itself, and must not hang meanwhile. */
    double deadline = machine_clock() + (text_equal(command, CONTROL_WATCH) ? 0 : NEW_HOST_SECONDS);
    int connection;
    while ((connection = open_socket(run, false)) < 0 && machine_clock() < deadline &&
           awaits_host(run))
        poll(NULL, 0, RETRY_MILLISECONDS);
    bool ours = connection >= 0 && control_peer_is_us(connection);
    if (ours && send(connection, command, strlen(command), MSG_NOSIGNAL) > 0)
        return connection;
    int failure = connection >= 0 && !ours ? EACCES : errno;
    if (connection >= 0)
        close(connection);
    explain_silence(run, failure, error);
    return -1;
}

bool control_check_awake(const char *run, Error *error)
{
    RunStatus status;
    if (!status_read(run, &status, &(Error){0}) || !state_is_live(status.state) ||
        status.elsewhere || !machine_is_suspended((pid_t)status.pid))
        return true;
    return error_failed(error, "the process of %s is suspended; `kill -CONT %d` lets it go on", run,
                        (int)status.pid);
}

bool control_receive(int connection, Buffer *answer)
{
    char text[1 + ANSWER_BYTES + 1] = "";
    while (poll(&(struct pollfd){connection, POLLIN, 0}, 1, -1) < 0 && errno == EINTR)
        continue;
    ssize_t length = recv(connection, text, sizeof text - 1, 0);
    close(connection);
    buffer_add(answer, "");
    const char *rest = length > 0 ? text + 1 : "the run's process ended before it answered", *line;
    for (int bytes; (line = text_line(&rest, &bytes));) {
        char raw[ANSWER_BYTES / 4], printable[ANSWER_BYTES];
        text_format(raw, sizeof raw, "%.*s", bytes, line);
        text_printable(printable, sizeof printable, raw);
        buffer_printf(answer, "%s%s", printable, rest && *rest ? "\n" : "");
    }
    return text[0] == '+';
}
