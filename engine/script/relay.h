/* What the host and `script-relay` say to each other.
 *
 * The relay is the script's parent, and holds the other end of its terminal or pipes. It is a small
 * program of its own so that the script outlives the host, whatever kills that:
 *
 *     script-relay MODE LINK COUNTER LISTENER STOKER RUN FOLDER COMMAND...
 *
 * It runs the command in FOLDER, and appends all output to RUN/output.log. It holds a lock on that
 * file until a host has recorded the script's end, so the run counts as live until then.
 *
 * When the host dies, the relay starts another, as `STOKER resume RUN` with RELAY_TAKE_OVER set. */
#ifndef STOKER_SCRIPT_RELAY_H
#define STOKER_SCRIPT_RELAY_H

#include <stdint.h>

#define RELAY_PROGRAM "script-relay"

/* The modes. With a terminal of its own, the script is seen only through the log. In the other two
 * modes it has the caller's input, and its output is also passed on. That output goes either where
 * it would have gone, or all to standard error. */
#define RELAY_TERMINAL "terminal"
#define RELAY_PASS_ON "pass-on"
#define RELAY_TO_ERRORS "to-errors"

/* The positions of the arguments. Three are descriptors: the link to the host, and the step counter
 * and listening socket of link/agents.h. The relay keeps the last two open for the next host. */
enum {
    RELAY_MODE = 1,
    RELAY_LINK,
    RELAY_COUNTER,
    RELAY_LISTENER,
    RELAY_STOKER,
    RELAY_RUN,
    RELAY_FOLDER,
    RELAY_COMMAND
};

/* The environment variable that tells a new host to take a script over. Its value is the mode. Such
 * a host starts with the descriptors below. */
#define RELAY_TAKE_OVER "STOKER_TAKE_OVER"
enum { TAKE_OVER_LINK = 3, TAKE_OVER_COUNTER, TAKE_OVER_LISTENER };

/* A log that reaches this size is renamed output.log.1, replacing any earlier one. */
enum { RELAY_LOG_BYTES = 32 << 20 };

/* The first byte of a packet from the host. */
typedef enum RelayRequest {
    RELAY_TYPE = 't',     /* the rest is input for the script's terminal */
    RELAY_PRINT = 'p',    /* the rest is output from another machine, for the log */
    RELAY_MOVE_LOG = 'm', /* the rest is the folder that replaces a deleted RUN */
    RELAY_CATCH_UP = 'c', /* log all that the script has written, and answer RELAY_CAUGHT_UP */
    RELAY_DONE = 'd',     /* the script's end is recorded, so no other host is needed */
} RelayRequest;

typedef enum RelayNoticeKind {
    RELAY_STARTED, /* `value` is the script's process, which leads its process group */
    RELAY_FAILED,  /* `value` is the error number */
    RELAY_OUTPUT,  /* the log has grown to `offset`; this notice is dropped if the host is behind */
    RELAY_CAUGHT_UP, /* the same, as the answer to RELAY_CATCH_UP */
    RELAY_ENDED,     /* `value` is as from waitpid */
} RelayNoticeKind;

typedef struct RelayNotice {
    RelayNoticeKind kind;
    int value;
    int64_t step;
    uint64_t generation;    /* counts the logs that have been set aside or replaced */
    uint64_t start, offset; /* the range of new bytes in the present log */
} RelayNotice;

#endif
