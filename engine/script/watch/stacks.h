/* Where each of a script's processes stands, and what it waits for. The stacks are written by
 * Python's faulthandler, so a process answers even while it is blocked outside Python. */
#ifndef STOKER_SCRIPT_WATCH_STACKS_H
#define STOKER_SCRIPT_WATCH_STACKS_H

#include "engine/base/json.h"
#include "engine/script/watch/signals.h"

/* Calls that make the script wait until its GPU has caught up. */
#define READS_DEVICE "\\.(item|cpu|tolist|numpy|synchronize)\\("

typedef enum Wait {
    WAIT_NONE, /* it computes */
    WAIT_SLEEP,
    WAIT_NETWORK,
    WAIT_PROGRAM,
    WAIT_DISK,
    WAIT_UNKNOWN,
    /* The rest end only if someone else acts. */
    WAIT_INPUT,
    WAIT_QUEUE,
    WAIT_LOCK,
    WAIT_PROCESS,
    WAIT_LOADER,
    WAIT_DEVICE,
    WAIT_COLLECTIVE,
    WAIT_GRADIENTS, /* in a collective that the script has not called itself, such as DDP's */
    WAIT_HOST,      /* at Stoker's barrier */
    WAIT_SIGNAL,    /* it is stopped */
    WAIT_ENDED,     /* it is a zombie */
} Wait;

typedef struct Stack {
    Process process;
    ProcessRole role;
    bool is_python;
    bool is_loader; /* it is a DataLoader's worker, and not in the user's code */
    bool is_idle; /* none of its threads is in the user's code, as with a worker that has no work */
    Wait wait;
    Label collective; /* the name of the one that it waits in */
    json_t *place;    /* the user's innermost line, with its `file`, `line` and `source`; or NULL */
    bool may_take_long;   /* its functions or lines tell of validating, saving or compiling */
    bool is_looping;      /* that line is a `while` loop, or directly within one */
    bool depends_on_rank; /* it has come there through an `if` about its rank */
    double sleep_seconds; /* the longest sleep that one of its threads is in: 0 for none, or NaN */
    Buffer text;          /* its frames, a line each */
} Stack;

typedef struct Stacks {
    Stack *items;
    size_t count;
} Stacks;

/* Takes up to a second for each process that does not answer. */
Stacks stacks_take(const Script *script);
void stacks_free(Stacks *stacks);

/* "waiting on a queue" */
Label stack_activity(const Stack *stack);
/* Whether it is one that a user would look for: a rank, a worker, or a program that they have
 * started. */
bool stack_is_listed(const Stack *stack);
/* Appends what `stoker ctl RUN stack` prints. */
void stacks_describe(const Stacks *stacks, const Script *script, Buffer *text);

#endif
