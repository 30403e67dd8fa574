/* The commands that steer a run, and the one queue that feeds them to its worker. */
#ifndef STOKER_RUN_COMMAND_H
#define STOKER_RUN_COMMAND_H

#include <pthread.h>

#include "engine/base/text.h"

enum { COMMAND_BYTES = 2048, QUEUE_LENGTH = 128 };

/* In place of a checkpoint's step. */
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
    COMMAND_KINDS,
} CommandKind;

typedef struct Command {
    CommandKind kind;
    enum { RATE_VALUE, RATE_UP, RATE_DOWN, RATE_UNDO } change;
    double rate;
    Label group;              /* "" for all */
    int64_t count;            /* epochs, steps (0 for the usual number), or where to roll back to */
    char text[COMMAND_BYTES]; /* lines, settings, or input */
    /* Script and callbacks will give their commands again in a replay; users will not. */
    enum { BY_USER, BY_PROGRAM } by;
    int reply; /* a connection that waits for the answer, or -1 */
} Command;

/* "pause" */
const char *command_name(CommandKind kind);
/* "a whole number above 0" */
const char *command_arguments(CommandKind kind);
bool command_parse(Command *command, const char *text, Error *error);
/* A step or "best"; NULL is the newest. */
bool command_parse_from(int64_t *from, const char *text, Error *error);
/* The length of a `finish` at that step, with so many left. */
int64_t command_cooling_steps(const Command *command, int64_t step, int64_t left);
/* Tells whoever waits, if anyone does, and closes their connection. */
void command_answer(const Command *command, bool ok, const char *message);

/* Start from QUEUE_INIT. */
typedef struct CommandQueue {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    Command commands[QUEUE_LENGTH];
    size_t first, count;
    bool closed;
} CommandQueue;

#define QUEUE_INIT                                                             \
    {                                                                          \
        .mutex = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER \
    }

/* From any thread. A full or closed queue answers the command with the reason. */
bool queue_post(CommandQueue *queue, const Command *command);
/* Waits up to that long for a command. */
bool queue_take(CommandQueue *queue, Command *command, double seconds);
/* Whether such a command is waiting. */
bool queue_holds(CommandQueue *queue, CommandKind kind);
/* Later posts fail. What is in the queue can still be taken. */
void queue_close(CommandQueue *queue);
/* For the next run of the same process. */
void queue_reopen(CommandQueue *queue);

#endif
