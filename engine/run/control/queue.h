/* The queue that takes commands from the control socket and from signals to a run's worker thread.
 */
#ifndef STOKER_RUN_CONTROL_QUEUE_H
#define STOKER_RUN_CONTROL_QUEUE_H

#include <pthread.h>

#include "engine/run/control/command.h"

enum { QUEUE_LENGTH = 128 };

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

typedef bool (*CommandTest)(const Command *command, const void *context);

/* Any thread may post. A full or closed queue answers the command with the reason. */
bool queue_post(CommandQueue *queue, const Command *command);
/* Takes the oldest command, waiting up to that long for one. */
bool queue_take(CommandQueue *queue, Command *command, double seconds);
/* Takes the oldest command that passes the test, without waiting. The others keep their order. */
bool queue_take_if(CommandQueue *queue, Command *command, CommandTest test, const void *context);
/* Whether a command of that kind is waiting. */
bool queue_holds(CommandQueue *queue, CommandKind kind);
/* Makes later posts fail. Commands that are already in the queue can still be taken. */
void queue_close(CommandQueue *queue);
/* Opens the queue again, for the next run of the same process. */
void queue_reopen(CommandQueue *queue);

#endif
