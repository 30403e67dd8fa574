/* The events of the training loop, and the list of callbacks that are told of them. Stoker's own
 * rules and loggers, in callbacks/, are on the same list as a user's. */
#ifndef STOKER_TRAIN_CALLBACK_H
#define STOKER_TRAIN_CALLBACK_H

#include "engine/run/command.h"
#include "engine/run/events.h"

typedef struct Trainer Trainer;

enum { MOST_CALLBACK_COMMANDS = 32 };

/* The batch events enclose one whole update; the loss events, its forward and backward passes. */
typedef enum TrainEvent {
    BEFORE_FIT,
    AFTER_FIT,
    BEFORE_EPOCH,
    AFTER_EPOCH,
    BEFORE_BATCH,
    AFTER_BATCH,
    BEFORE_LOSS,
    AFTER_LOSS,
    BEFORE_UPDATE,
    AFTER_UPDATE,
    BEFORE_VALIDATION,
    AFTER_VALIDATION,
    BEFORE_CHECKPOINT,
    AFTER_CHECKPOINT,
    USER_EVENTS,
    AFTER_RESTORE = USER_EVENTS, /* the state is a checkpoint's, or that of the start */
    AFTER_FILES_LOST,            /* files of the run have been deleted; the events are back */
    BEFORE_WAIT,                 /* what has been logged should be on disk */
} TrainEvent;

/* Any of the functions may be NULL. */
typedef struct CallbackKind {
    size_t state_bytes; /* zeroed at first, and in no checkpoint */
    void (*on_event)(void *state, Trainer *trainer, TrainEvent event);
    void (*log)(void *state, Trainer *trainer, const Scalar *scalars, size_t count);
    void (*close)(void *state); /* once the run has let go of its folder */
} CallbackKind;

/* When a periodic callback is due. 0 for either number is no limit. */
typedef struct Period {
    unsigned events; /* a bit for each */
    int64_t every, until;
} Period;

typedef struct Callback {
    const CallbackKind *kind;
    void *state;
} Callback;

/* Start from {0}. */
typedef struct Callbacks {
    Callback *items;
    size_t count, capacity;
    Command commands[MOST_CALLBACK_COMMANDS]; /* that they have given during this step */
    size_t command_count;
} Callbacks;

/* Returns the new one's state, or NULL. */
void *callbacks_add(Callbacks *callbacks, const CallbackKind *kind, Error *error);
void callbacks_close(Callbacks *callbacks);
/* Calls every callback, even if an earlier one has asked for a stop. */
void callbacks_notify(Trainer *trainer, TrainEvent event);

/* "after_fit" */
const char *event_name(TrainEvent event);
/* The update that an event is about: the one being made, or else the latest. */
int64_t event_update(const Trainer *trainer, TrainEvent event);
/* Epochs are counted for the events of an epoch, nothing for the fit's, and updates for the rest.
 */
bool period_is_due(const Period *period, const Trainer *trainer, TrainEvent event);

#endif
