/* The host's end of the agents' socket. Each Python process of the script that has something to
 * report connects, and a message is a line of JSON. The socket has a random abstract name, and both
 * ends check the other's user.
 *
 * A rank on another machine comes through the agent's distributed/tunnel.py.
 *
 * From an agent. The kind of a message is known by its key, and messages.c has the table:
 *     torch    the script has imported it, so an optimizer may follow
 *     hello    a model is about to train: its rank, size and framework, and what it cannot do.
 *              With `replays`, it was training already under a host that has died, and that many
 *              of the following reports are repeats
 *     group    an update: its step, lr, loss, norm, and at times a sample of each layer
 *     metrics  what the script has logged
 *     plan     how many steps and epochs there will be
 *     saved    the script's framework has written a checkpoint of its own
 *     waiting  the rank has come to a barrier, which this numbers; perhaps for `nonfinite`.
 *              With `offer`, it waits alone, so that the host can save the weights
 *     left     an exception or a timeout has taken it out of that barrier
 *     done     the reply to a request, whose `request` number it repeats.
 *              If true it has a `result`, and if false a `reason`
 *     trained  its framework's training has ended
 *     loops    how far the script's own loops have come: see record/forecast.h
 *     unresumable    why the state of a plain loop cannot be saved
 *     resuming, restored, cannot_resume    how a run-up is going: see rerun/rerun.h
 *     signalled      the process has had a SIGTERM, and goes on until the host sends another
 *     time, profile, memory, growth    where the time and the memory go: see watch/watch.h
 *     batch    a batch to keep, behind a spike or a non-finite value: see engine/run/batches.h
 *     origin   where a non-finite value was first made, in the form of a finding
 *     warning, finding    something is wrong with the script: see record/diagnosis.h
 *     remote   this connection is a tunnel's. Only a tunnel sends the next three
 *     at       the rank's step and heartbeat; with `is_answer`, as they were after a halt
 *     printed  what rank 0 has printed
 *     stop     that machine's `stoker run` has had this signal
 *     joined   the rank leaves this host for that of the machine with rank 0
 *
 * To an agent. The kind of a message is its "do":
 *     halt     go no further than the next update until `barrier_at` has come
 *     barrier_at  the step of the next barrier
 *     start, rates, finish, probe, off    orders during a barrier, which get no reply
 *     save, load, eval, settle, batch, py    requests during a barrier, which do: see requests.h
 *     find_growth    look for the variable that grows, and send `growth`
 *     signal   for a tunnel: raise this `number`, which perhaps `ends` the script
 *     go       the barrier is over. It has the step of the next one, and whether to skip this
 *              update */
#ifndef STOKER_SCRIPT_LINK_AGENTS_H
#define STOKER_SCRIPT_LINK_AGENTS_H

#include "engine/base/json.h"
#include "engine/base/text.h"

enum { MOST_AGENTS = 256, NO_RANK = -1 };

typedef struct Agent {
    int socket;
    pid_t pid; /* 0 on another machine */
    bool is_remote;
    bool owes_step;      /* it is remote, and has not answered the latest halt */
    bool has_shards;     /* of one model that spans all ranks */
    bool defers_sigterm; /* the agent, and not the script, handles its first SIGTERM */
    int rank;            /* NO_RANK for a process that does not train */
    Buffer unread;
    int64_t replays;  /* reports still to come that the last host may have recorded */
    int64_t barrier;  /* the number of the barrier that it waits in, or 0 */
    int64_t request;  /* the number of the request that it has not replied to, or 0 */
    bool is_alone;    /* that barrier is an offer, which the other ranks take no part in */
    bool has_crashed; /* that offer is its wait at the Python prompt */
    bool is_profiled; /* it is the connection of a sampler whose rows count */
    bool is_new;      /* it has not been given the run's state yet */
    double leaves_at; /* by the clock: when it is released if the other ranks have not come */
} Agent;

/* Is called with each message, and with NULL when an agent has disconnected. */
typedef void (*AgentListener)(void *context, Agent *agent, const json_t *message);

/* Start from {0}. */
typedef struct Agents {
    Label name;
    int listener;
    /* Shared memory that is sent to each agent. It has an int64_t for each rank: the step that the
     * rank has reached. The relay stamps the script's output with rank 0's step. After
     * MOST_AGENTS of those come the ranks' heartbeats: see watch/stuck.c. */
    int counter;
    Agent items[MOST_AGENTS];
    size_t count;
    bool is_calling; /* the ranks are halted, and the barrier's step is yet to be sent */
} Agents;

bool agents_open(Agents *agents, Error *error);
/* Sets the counter for a script that is about to start at `step`. */
void agents_reset_counter(const Agents *agents, int64_t step);
void agents_read_heartbeats(const Agents *agents, int64_t beats[MOST_AGENTS]);
/* For a host that the relay has started. It inherits the socket, and the agents reconnect by
 * themselves. */
void agents_take_over(Agents *agents);
void agents_close(Agents *agents);
/* Kills the agents' processes, which may have outlived their launcher. */
void agents_kill(const Agents *agents);
/* Ends all connections, without reading what is left in them. */
void agents_drop(Agents *agents);
/* Takes in the messages that have arrived, after waiting up to that long for one. */
void agents_poll(Agents *agents, double seconds, AgentListener listener, void *context);

/* These three take over the message. agents_broadcast sends it to all ranks, rank 0 last.
 * agent_send_in_barrier adds the number of the barrier that the agent waits in. */
void agent_send(const Agent *agent, json_t *message);
void agents_broadcast(const Agents *agents, json_t *message);
void agent_send_in_barrier(const Agent *agent, json_t *message);
/* Calls a barrier at the first step that no rank has passed yet. */
void agents_call_barrier(Agents *agents);
/* Takes a tunnel's message `at`. */
void agents_hear_progress(const Agents *agents, Agent *agent, const json_t *message);

/* Signals an agent's process, on whichever machine. `ends` says that the run wants it to end. */
void agent_signal(const Agent *agent, int signal, bool ends);
/* The same for every rank on another machine. */
void agents_signal_remote(const Agents *agents, int signal, bool ends);

/* Returns NULL if no agent has that rank. */
Agent *agents_find(const Agents *agents, int rank);
/* These count the agents that have a rank, and those that are waiting at a barrier. */
size_t agents_training(const Agents *agents);
size_t agents_waiting(const Agents *agents);
/* How many ranks have a shard of one model. */
size_t agents_with_shards(const Agents *agents);

#endif
