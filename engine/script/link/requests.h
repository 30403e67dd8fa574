/* Asking a script's agents to do something, and waiting for their replies.
 *
 * Each request has a number, which its replies repeat, and a deadline. A reply that comes after the
 * deadline is dropped. An agent works on one request at a time, so it gets no other until it has
 * replied or has left its barrier. */
#ifndef STOKER_SCRIPT_LINK_REQUESTS_H
#define STOKER_SCRIPT_LINK_REQUESTS_H

#include "engine/run/control/command.h"
#include "engine/script/link/agents.h"

typedef struct Script Script;

typedef struct AgentRequest {
    const char *name;  /* the message's "do" */
    json_t *arguments; /* its other keys, or NULL; script_request takes them over */
    double seconds;    /* how long the agents may take */
    /* Breaking it off would lose or damage weights, so a first stop waits for it. */
    bool must_finish;
    const Command *asker; /* if it is not NULL, the request is interrupted once that is abandoned */
} AgentRequest;

/* The latest request. */
typedef struct Requests {
    int64_t id;
    size_t replies;
    json_t *results; /* by rank. It is NULL unless the host is waiting. */
    bool must_finish;
    Error refusal; /* from any rank */
} Requests;

/* Sends a request to the ranks of the open barrier, or else to the rank that has made an offer, and
 * waits for all their replies. Meanwhile it takes `stop`, `stack` and signals, and other commands
 * stay in the queue.
 *
 * On success `*results` gets an array, for the caller to release, with each rank's `result` at its
 * rank's index and null elsewhere. `results` may be NULL. */
bool script_request(Script *script, AgentRequest request, json_t **results, Error *error);
/* Takes in an agent's message `done`. */
void script_hear_reply(Script *script, Agent *agent, const json_t *message);
/* Whether an agent is still working on a request, perhaps one whose deadline has passed. */
bool script_is_busy(const Script *script);

#endif
