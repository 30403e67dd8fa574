/* What the host and `script-relay` say to each other.
 *
 * The relay is the script's parent, and holds the other end of its terminal or pipes. It is a small
 * program of its own so that the script outlives the host, whatever kills that:
 *
 *     script-relay MODE LINK COUNTER RUN FOLDER COMMAND...
 *
 * It runs the command in FOLDER, and appends all output to RUN/output.log. */
#ifndef STOKER_SCRIPT_RELAY_H
#define STOKER_SCRIPT_RELAY_H

#include <stdint.h>

#define RELAY_PROGRAM "script-relay"

/* The modes. With a terminal of its own, the script is seen through the log alone. Otherwise it has
 * the caller's input, and its output is also passed on: to where it would have gone, or all to
 * standard error. */
#define RELAY_TERMINAL "terminal"
#define RELAY_PASS_ON "pass-on"
#define RELAY_TO_ERRORS "to-errors"

/* The arguments' places. Two are descriptors: the host's packets on the link are input for the
 * script's terminal or, after a NUL, the name of the folder that replaces a deleted RUN; and the
 * counter is shared memory with an int64_t, the script's step as its agent last wrote it. */
enum { RELAY_MODE = 1, RELAY_LINK, RELAY_COUNTER, RELAY_RUN, RELAY_FOLDER, RELAY_COMMAND };

/* A log of this size becomes output.log.1, in place of the one before. */
enum { RELAY_LOG_BYTES = 32 << 20 };

typedef enum RelayNoticeKind {
    RELAY_STARTED, /* `value` is the script's process, which leads its process group */
    RELAY_FAILED,  /* `value` is the error number */
    RELAY_OUTPUT,  /* the log has grown to `offset`. One is dropped if the host is behind. */
    RELAY_ENDED,   /* `value` is as from waitpid */
} RelayNoticeKind;

typedef struct RelayNotice {
    RelayNoticeKind kind;
    int value;
    int64_t step;
    uint64_t generation;    /* counts the logs that have been set aside or replaced */
    uint64_t start, offset; /* of what is new in this one */
} RelayNotice;

#endif
