#include "engine/run/control/queue.h"

#include <math.h>

#include "engine/base/machine.h"

static Command *command_at(CommandQueue *queue, size_t place)
{
    return &queue->commands[(queue->first + place) % QUEUE_LENGTH];
}

bool queue_post(CommandQueue *queue, const Command *command)
{
    pthread_mutex_lock(&queue->mutex);
    const char *refusal = queue->closed                  ? "the run has ended"
                          : queue->count == QUEUE_LENGTH ? "too many commands are waiting"
                                                         : NULL;
    if (!refusal)
        *command_at(queue, queue->count++) = *command;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->mutex);
    if (refusal)
        command_answer(command, false, refusal);
    return !refusal;
}

bool queue_take(CommandQueue *queue, Command *command, double seconds)
{
    pthread_mutex_lock(&queue->mutex);
    if (!queue->count && seconds > 0) {
        double until = machine_time() + seconds;
        struct timespec deadline = {(time_t)until, (long)((until - floor(until)) * 1e9)};
        pthread_cond_timedwait(&queue->filled, &queue->mutex, &deadline);
    }
    bool any = queue->count > 0;
    if (any) {
        *command = queue->commands[queue->first];
        queue->first = (queue->first + 1) % QUEUE_LENGTH;
        queue->count--;
    }
    pthread_mutex_unlock(&queue->mutex);
    return any;
}

bool queue_take_if(CommandQueue *queue, Command *command, CommandTest test, const void *context)
{
    pthread_mutex_lock(&queue->mutex);
    size_t at = 0;
    while (at < queue->count && !test(command_at(queue, at), context))
        at++;
    bool found = at < queue->count;
    if (found) {
        *command = *command_at(queue, at);
        for (queue->count--; at < queue->count; at++)
            *command_at(queue, at) = *command_at(queue, at + 1);
    }
    pthread_mutex_unlock(&queue->mutex);
    return found;
}

bool queue_holds(CommandQueue *queue, CommandKind kind)
{
    bool found = false;
    pthread_mutex_lock(&queue->mutex);
    for (size_t i = 0; i < queue->count; i++)
        found |= command_at(queue, i)->kind == kind;
    pthread_mutex_unlock(&queue->mutex);
    return found;
}

void queue_close(CommandQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_mutex_unlock(&queue->mutex);
}

void queue_reopen(CommandQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = false;
    pthread_mutex_unlock(&queue->mutex);
}
