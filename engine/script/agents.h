/* The host's end of the agents' socket. Each Python process of the script that has something to
 * report connects, and a message is a line of JSON. The socket has a random abstract name, and both
 * ends check the other's user.
 *
 * From an agent, known by this key:
 *     torch    the script has imported it, so an optimizer may follow
 *     hello    a model is about to train: its rank, size and framework, and what it cannot do
 *     group    an update: its step, lr, loss, norm, and at times a sample of each layer
 *     metrics  what the script has logged
 *     plan     how many steps and epochs there will be
 *     propose  the step at which all ranks can meet
 *     waiting  rank 0 has come to a meeting, with its groups' rates; perhaps for `nonfinite`
 *     done     the answer to save, load or eval; if false, with a `reason`
 *     trained  its framework's training has ended
 *     warning  for the user
 *
 * To an agent, by its "do":
 *     halt     to rank 0: meet as soon as all ranks can
 *     meet_at  the answer to `propose`, to all
 *     start, rates, save, load, eval, finish, off    during a meeting
 *     go       the meeting is over; with the step of the next, and whether to skip this update */
#ifndef STOKER_SCRIPT_AGENTS_H
#define STOKER_SCRIPT_AGENTS_H

#include "engine/base/json.h"
#include "engine/base/text.h"

enum { MOST_AGENTS = 256, NO_RANK = -1 };

typedef struct Agent {
    int socket;
    int rank; /* among those that train, or NO_RANK */
    Buffer unread;
} Agent;

/* Gets each message, and NULL when an agent has gone. */
typedef void (*AgentListener)(void *context, Agent *agent, const json_t *message);

/* Start from {0}. */
typedef struct Agents {
    Label name;
    int listener;
    int counter; /* relay.h's, which each agent is sent */
    Agent items[MOST_AGENTS];
    size_t count;
} Agents;

/* The counter starts at `step`. */
bool agents_open(Agents *agents, int64_t step, Error *error);
void agents_close(Agents *agents);
/* Takes in what has arrived, after waiting up to that long for something. */
void agents_poll(Agents *agents, double seconds, AgentListener listener, void *context);

/* Each takes over the message. The second sends to all ranks, rank 0 last, and returns how many. */
void agent_send(const Agent *agent, json_t *message);
size_t agents_broadcast(const Agents *agents, json_t *message);
/* NULL when absent. */
const Agent *agents_find(const Agents *agents, int rank);
/* How many have a rank. */
size_t agents_training(const Agents *agents);

#endif
