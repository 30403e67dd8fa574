#include "engine/train/callback.h"

#include <stdlib.h>

#include "engine/train/trainer.h"

void *callbacks_add(Callbacks *callbacks, const CallbackKind *kind, Error *error)
{
    if (!RESERVE(callbacks->items, callbacks->capacity, callbacks->count + 1)) {
        error_set(error, ERROR_FAILED, "out of memory");
        return NULL;
    }
    void *state = memory_array(1, kind->state_bytes, error);
    if (state)
        callbacks->items[callbacks->count++] = (Callback){kind, state};
    return state;
}

void callbacks_close(Callbacks *callbacks)
{
    for (size_t i = 0; i < callbacks->count; i++) {
        Callback *callback = &callbacks->items[i];
        if (callback->kind->close)
            callback->kind->close(callback->state);
        free(callback->state);
    }
    free(callbacks->items);
    *callbacks = (Callbacks){0};
}

void callbacks_notify(Trainer *trainer, TrainEvent event)
{
    for (size_t i = 0; i < trainer->callbacks.count; i++) {
        const Callback *callback = &trainer->callbacks.items[i];
        if (callback->kind->on_event)
            callback->kind->on_event(callback->state, trainer, event);
    }
}

const char *event_name(TrainEvent event)
{
    static const char *const names[USER_EVENTS] = {
        "before_fit",        "after_fit",        "before_epoch",      "after_epoch",
        "before_batch",      "after_batch",      "before_loss",       "after_loss",
        "before_update",     "after_update",     "before_validation", "after_validation",
        "before_checkpoint", "after_checkpoint",
    };
    return names[event];
}

int64_t event_update(const Trainer *trainer, TrainEvent event)
{
    bool underway = event == BEFORE_EPOCH || event == BEFORE_BATCH || event == BEFORE_LOSS ||
                    event == AFTER_LOSS || event == BEFORE_UPDATE;
    return trainer->progress.step + underway;
}

bool period_is_due(const Period *period, const Trainer *trainer, TrainEvent event)
{
    if (event >= USER_EVENTS || !(period->events >> event & 1))
        return false;
    int64_t count = event_update(trainer, event);
    if (event == BEFORE_EPOCH || event == AFTER_EPOCH)
        count = plan_epoch(&trainer->updater.plan, count);
    return event <= AFTER_FIT || ((!period->every || count % period->every == 0) &&
                                  (!period->until || count <= period->until));
}
