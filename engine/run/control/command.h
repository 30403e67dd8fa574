/* The commands that steer a run. Each is one row in command.c, from which come its parsing, its
 * keys and prompt in the dashboard, its line in `stoker ctl --help`, and shell completion. A kind
 * of run takes a command by having a handler for it: see engine/run/host/obey.h. */
#ifndef STOKER_RUN_CONTROL_COMMAND_H
#define STOKER_RUN_CONTROL_COMMAND_H

#include "engine/base/text.h"
#include "engine/run/control/traits.h"

enum { COMMAND_BYTES = 2048, ANSWER_BYTES = 1 << 16, MOST_COMMAND_KEYS = 4 };

/* These stand in place of a checkpoint's step. */
enum { FROM_NEWEST = -1, FROM_BEST = -2 };

typedef enum CommandKind {
    COMMAND_PAUSE,
    COMMAND_CONTINUE,
    COMMAND_CHECKPOINT,
    COMMAND_EVAL,
    COMMAND_STOP,
    COMMAND_LR,
    COMMAND_ROLLBACK,
    COMMAND_EPOCHS,
    COMMAND_STEPS,
    COMMAND_INPUT,
    COMMAND_TRY_LR,
    COMMAND_FINISH,
    COMMAND_DROP,
    COMMAND_SET,
    COMMAND_BATCH,
    COMMAND_PY,
    COMMAND_STACK,
    COMMAND_PROFILE,
    COMMAND_KINDS,
} CommandKind;

typedef struct Command {
    CommandKind kind;
    enum { RATE_VALUE, RATE_UP, RATE_DOWN, RATE_UNDO } change;
    double rate;
    Label group; /* "" for all groups */
    /* A number of epochs, steps or seconds (0 for the default), or a step. For a `stop` or
     * `checkpoint` that a signal has caused, it is the signal's number. */
    int64_t count;
    char text[COMMAND_BYTES]; /* line numbers, settings, input, or Python */
    /* BY_PROGRAM is the timeline or a callback. Unlike a user, those repeat their commands in a
     * replay. */
    enum { BY_USER, BY_PROGRAM } by;
    int reply; /* a connection that waits for the answer, or -1 */
} Command;

/* A key of the dashboard that gives a command. */
typedef struct CommandKey {
    const char *characters; /* any of these presses it */
    const char *label;      /* for the help and the footer */
    const char *help;       /* NULL if the key before it covers this one */
    const char *arguments;  /* sent after the command's name; NULL to ask the user, if need be */
} CommandKey;

typedef struct CommandSpec {
    const char *name;
    const char *usage; /* its arguments. Completion offers the words that are in lower case. */
    const char *help;
    bool (*parse)(Command *command, char *rest); /* NULL if it takes no arguments */
    const char *takes;  /* its arguments in prose, for an error: "a whole number above 0" */
    const char *prompt; /* the question with which its key asks for the arguments, or NULL */
    CommandKey keys[MOST_COMMAND_KEYS];
    /* Why a type of run has no handler for it. NULL gives a general reason. */
    const char *refusals[RUN_TYPES];
    /* Advice that follows such a reason, if the run does take this other command. */
    struct {
        CommandKind command;
        const char *advice;
    } instead;
    bool splits;       /* a list of arguments that is too long may be sent as several commands */
    bool answers_list; /* the answer is lines, with spaces between them */
    bool looks;        /* it only looks inside the run, so it is of no use in a timeline */
} CommandSpec;

const CommandSpec *command_spec(CommandKind kind);

static inline const char *command_name(CommandKind kind)
{
    return command_spec(kind)->name;
}

/* Returns the command that the text's first word names, or COMMAND_KINDS. */
CommandKind command_find(const char *text);
bool command_parse(Command *command, const char *text, Error *error);
/* Parses a checkpoint's step or "best". NULL means the newest checkpoint. */
bool command_parse_from(int64_t *from, const char *text, Error *error);
/* The number of updates over which a `finish` at `step` decays the rate, when `left` remain. */
int64_t command_decay_steps(const Command *command, int64_t step, int64_t left);
/* Whether whoever sent the command has stopped waiting for the answer. */
bool command_is_abandoned(const Command *command);
/* Sends the answer and closes the connection, if anyone is waiting for it. */
void command_answer(const Command *command, bool ok, const char *message);

#endif
