/* The events of the training loop, and the list of callbacks that are told of them. Stoker's own
 * rules and loggers, in callbacks/, are on the same list as a user's. */
#ifndef STOKER_TRAIN_CALLBACK_H
#define STOKER_TRAIN_CALLBACK_H

#include "engine/run/control/command.h"
#include "engine/run/events.h"

typedef struct Trainer Trainer;

enum { MOST_CALLBACK_COMMANDS = 32 };

/* The batch events enclose one whole update. The loss events enclose its forward and backward
 * passes. */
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
    AFTER_RESTORE = USER_EVENTS, /* the state has been set from a checkpoint, or to the start */
    AFTER_FILES_LOST, /* files of the run were deleted, and the event files have been restored */
    BEFORE_WAIT,      /* callbacks should write what they have buffered */
} TrainEvent;

/* Any of the functions may be NULL. */
typedef struct CallbackKind {
    size_t state_bytes; /* the state starts as zeros, and is not saved in checkpoints */
    void (*on_event)(void *state, Trainer *trainer, TrainEvent event);
    void (*log)(void *state, Trainer *trainer, const Scalar *scalars, size_t count);
    void (*close)(void *state); /* called after the run has released its folder */
} CallbackKind;

/* When a periodic callback is due. `every` or `until` may be 0, for no limit. */
typedef struct Period {
    unsigned events; /* a bit for each TrainEvent */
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
    /* The commands that callbacks have given during this step. */
    Command commands[MOST_CALLBACK_COMMANDS];
    size_t command_count;
} Callbacks;

/* Returns the new callback's state, or NULL on failure. */
void *callbacks_add(Callbacks *callbacks, const CallbackKind *kind, Error *error);
void callbacks_close(Callbacks *callbacks);
/* Calls every callback, even if an earlier one has asked for a stop. */
void callbacks_notify(Trainer *trainer, TrainEvent event);

/* "after_fit" */
const char *event_name(TrainEvent event);
/* The update that an event is about: the one being made, or else the latest. */
int64_t event_update(const Trainer *trainer, TrainEvent event);
/* The period counts epochs for the epoch events, and updates for the others. The fit events are
 * always due. */
bool period_is_due(const Period *period, const Trainer *trainer, TrainEvent event);

#endif
