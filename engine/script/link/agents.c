#include "engine/script/link/agents.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/run/control/control.h"
#include "engine/script/relay.h"

enum { READ_BYTES = 1 << 16, TURN_BYTES = 4 << 20, LONGEST_MESSAGE = 64 << 20 };
#define REMOTE_KILL_SECONDS 1.0

bool agents_open(Agents *agents, Error *error)
{
    uint64_t key = 0;
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    bool ok = getrandom(&key, sizeof key, 0) == sizeof key;
    agents->name = text_label("stoker/agent/%016" PRIx64, key);
    size_t length = strlen(agents->name.text);
    memcpy(place.sun_path + 1, agents->name.text, length);
    agents->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    agents->counter = memfd_create("step", MFD_CLOEXEC);
    ok = ok &&
         bind(agents->listener, (struct sockaddr *)&place,
              (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0 &&
         listen(agents->listener, MOST_AGENTS) == 0 &&
         ftruncate(agents->counter, sizeof(int64_t[2][MOST_AGENTS])) == 0;
    return ok || error_failed(error, "cannot open a socket for the script: %s", strerror(errno));
}

void agents_reset_counter(const Agents *agents, int64_t step)
{
    const int64_t steps[2][MOST_AGENTS] = {{step}};
    ssize_t ignored = pwrite(agents->counter, steps, sizeof steps, 0);
    (void)ignored;
}

void agents_read_heartbeats(const Agents *agents, int64_t beats[MOST_AGENTS])
{
    size_t bytes = MOST_AGENTS * sizeof *beats;
    if (pread(agents->counter, beats, bytes, (off_t)bytes) != (ssize_t)bytes)
        memset(beats, 0, bytes);
}

void agents_take_over(Agents *agents)
{
    struct sockaddr_un place = {0};
    getsockname(TAKE_OVER_LISTENER, (struct sockaddr *)&place, &(socklen_t){sizeof place - 1});
    agents->name = text_label("%s", *(place.sun_path + 1) ? place.sun_path + 1 : "inherited");
    agents->listener = TAKE_OVER_LISTENER;
    agents->counter = TAKE_OVER_COUNTER;
}

void agent_signal(const Agent *agent, int signal, bool ends)
{
    if (agent->is_remote)
        agent_send(agent, json_pack("{ss si sb}", "do", "signal", "number", signal, "ends", ends));
    else if (agent->pid > 0)
        kill(agent->pid, signal);
}

/* The tunnels run through a rank here, so a kill must get across before that rank is killed. */
void agents_signal_remote(const Agents *agents, int signal, bool ends)
{
    const Agent *end = agents->items + agents->count;
    for (const Agent *agent = agents->items; agent < end; agent++)
        if (agent->is_remote && agent->rank != NO_RANK)
            agent_signal(agent, signal, ends);
    double deadline = machine_clock() + REMOTE_KILL_SECONDS;
    for (const Agent *agent = agents->items; signal == SIGKILL && agent < end; agent++)
        if (agent->is_remote && agent->rank != NO_RANK)
            poll(&(struct pollfd){agent->socket, POLLRDHUP, 0}, 1,
                 (int)(1000 * fmax(0, deadline - machine_clock())));
}

void agents_kill(const Agents *agents)
{
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->pid > 0 && poll(&(struct pollfd){agent->socket, POLLRDHUP, 0}, 1, 0) == 0)
            kill(agent->pid, SIGKILL);
}

void agents_drop(Agents *agents)
{
    for (size_t i = 0; i < agents->count; i++) {
        close(agents->items[i].socket);
        buffer_free(&agents->items[i].unread);
    }
    agents->count = 0;
    agents->is_calling = false;
    for (int connection; (connection = accept4(agents->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        close(connection);
}

void agents_close(Agents *agents)
{
    if (!*agents->name.text)
        return;
    agents_drop(agents);
    close(agents->listener);
    close(agents->counter);
}

static pid_t peer_of(int connection)
{
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

static bool send_descriptor(int connection, int descriptor)
{
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof descriptor)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"\n", 1},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof room};
    struct cmsghdr *part = CMSG_FIRSTHDR(&message);
    *part = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(part), &descriptor, sizeof descriptor);
    return sendmsg(connection, &message, MSG_NOSIGNAL) == 1;
}

static void accept_agents(Agents *agents)
{
    for (int connection;
         (connection = accept4(agents->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        if (agents->count < MOST_AGENTS && control_peer_is_us(connection) &&
            send_descriptor(connection, agents->counter))
            agents->items[agents->count++] =
                (Agent){connection, peer_of(connection), .rank = NO_RANK};
        else
            close(connection);
    }
}

static void take_messages(Agent *agent, AgentListener listener, void *context)
{
    Buffer *unread = &agent->unread;
    size_t done = 0;
    for (const char *end;
         done < unread->length && (end = memchr(unread->data + done, '\n', unread->length - done));
         done = (size_t)(end + 1 - unread->data)) {
        json_t *message = json_parse_python(unread->data + done,
                                            (size_t)(end - unread->data) - done, &(Error){0});
        if (json_is_object(message))
            listener(context, agent, message);
        json_decref(message);
    }
    if (!done)
        return;
    memmove(unread->data, unread->data + done, unread->length - done);
    buffer_truncate(unread, unread->length - done);
}

/* Returns whether the agent is still there. */
static bool hear_agent(Agent *agent, AgentListener listener, void *context)
{
    char bytes[READ_BYTES];
    ssize_t length = 0;
    for (size_t total = 0;
         total < TURN_BYTES && (length = read(agent->socket, bytes, sizeof bytes)) > 0;
         total += (size_t)length)
        buffer_append(&agent->unread, bytes, (size_t)length);
    bool open = length > 0 || (length < 0 && errno == EAGAIN);
    take_messages(agent, listener, context);
    return open && !agent->unread.failed && agent->unread.length < LONGEST_MESSAGE;
}

/* Ends a halt, once the counter has every rank's step. */
static void name_barrier_step(Agents *agents)
{
    int64_t steps[MOST_AGENTS] = {0}, barrier_at = 0;
    if (pread(agents->counter, steps, sizeof steps, 0) != sizeof steps)
        steps[0] = 0;
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++) {
        if (agent->owes_step)
            return;
        if (agent->rank >= 0 && agent->rank < MOST_AGENTS)
            barrier_at = MAX(barrier_at, MIN(steps[agent->rank], INT64_MAX - 1) + 1);
    }
    agents->is_calling = false;
    agents_broadcast(agents,
                     json_pack("{ss sI}", "do", "barrier_at", "step", (json_int_t)barrier_at));
}

void agents_poll(Agents *agents, double seconds, AgentListener listener, void *context)
{
    struct pollfd waits[MOST_AGENTS + 1];
    for (size_t i = 0; i < agents->count; i++)
        waits[i] = (struct pollfd){agents->items[i].socket, POLLIN, 0};
    waits[agents->count] = (struct pollfd){agents->listener, POLLIN, 0};
    if (poll(waits, agents->count + 1, (int)(1000 * seconds)) <= 0)
        return;
    /* The oldest agent is heard first, so that a process that has ended is gone before its
     * successor says hello. */
    for (size_t i = 0, at = 0, count = agents->count; i < count; i++) {
        if (!waits[i].revents || hear_agent(&agents->items[at], listener, context)) {
            at++;
            continue;
        }
        Agent gone = agents->items[at];
        memmove(agents->items + at, agents->items + at + 1, (--agents->count - at) * sizeof gone);
        listener(context, &gone, NULL);
        close(gone.socket);
        buffer_free(&gone.unread);
    }
    accept_agents(agents);
    if (agents->is_calling)
        name_barrier_step(agents);
}

/* The host's messages are few and short, so the socket has room for them. */
void agent_send(const Agent *agent, json_t *message)
{
    Buffer line = {0};
    char *text = json_dumps(message, JSON_COMPACT);
    buffer_printf(&line, "%s\n", text ? text : "");
    if (text && !line.failed)
        send(agent->socket, line.data, line.length, MSG_NOSIGNAL);
    buffer_free(&line);
    free(text);
    json_decref(message);
}

void agents_broadcast(const Agents *agents, json_t *message)
{
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->rank > 0)
            agent_send(agent, json_incref(message));
    if (agents_find(agents, 0))
        agent_send(agents_find(agents, 0), json_incref(message));
    json_decref(message);
}

void agent_send_in_barrier(const Agent *agent, json_t *message)
{
    json_object_set_new(message, "barrier", json_integer(agent->barrier));
    agent_send(agent, message);
}

/* On GPUs a collective returns as soon as it is queued, so any rank may be ahead of the others.
 * Each rank proposes its step by writing it to the counter, and only then looks for a halt. A rank
 * that has missed the halt has therefore been counted, and sees the halt after its next update. No
 * rank waits for another to answer, because that other rank could be blocked in a collective. For a
 * rank on another machine, its tunnel's thread reads the step, and answers. */
void agents_call_barrier(Agents *agents)
{
    if (agents_training(agents) <= 1) {
        agents_broadcast(agents, json_pack("{ss si}", "do", "barrier_at", "step", 0));
        return;
    }
    for (Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        agent->owes_step = agent->is_remote && agent->rank != NO_RANK;
    agents->is_calling = true;
    agents_broadcast(agents, json_pack("{ss}", "do", "halt"));
    name_barrier_step(agents);
}

void agents_hear_progress(const Agents *agents, Agent *agent, const json_t *message)
{
    const char *const keys[] = {"at", "beat"};
    for (size_t i = 0; i < COUNT_OF(keys) && agent->rank < MOST_AGENTS; i++) {
        int64_t word = json_integer_value(json_object_get(message, keys[i]));
        size_t place = i * MOST_AGENTS + (size_t)agent->rank;
        ssize_t ignored = pwrite(agents->counter, &word, sizeof word, (off_t)(place * sizeof word));
        (void)ignored;
    }
    agent->owes_step &= !json_is_true(json_object_get(message, "is_answer"));
}

Agent *agents_find(const Agents *agents, int rank)
{
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->rank == rank)
            return (Agent *)agent;
    return NULL;
}

size_t agents_training(const Agents *agents)
{
    size_t count = 0;
    for (size_t i = 0; i < agents->count; i++)
        count += agents->items[i].rank != NO_RANK;
    return count;
}

size_t agents_waiting(const Agents *agents)
{
    size_t count = 0;
    for (size_t i = 0; i < agents->count; i++)
        count += agents->items[i].barrier && !agents->items[i].is_alone;
    return count;
}

size_t agents_with_shards(const Agents *agents)
{
    size_t count = 0;
    for (size_t i = 0; i < agents->count; i++)
        count += agents->items[i].has_shards;
    return count;
}
