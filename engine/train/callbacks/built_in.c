#include "engine/train/callbacks/built_in.h"

static void log_events(void *state, Trainer *trainer, const Scalar *scalars, size_t count)
{
    (void)state;
    events_scalars(&trainer->run->records, trainer->progress.step, scalars, count);
}

static const CallbackKind events_logger = {.log = log_events};

static const CallbackKind *const built_in[] = {
    &events_logger, &best_callback,   &plateau_callback, &autosave_callback,
    &pace_callback, &timing_callback, &alarms_callback};

bool built_in_add(Callbacks *callbacks, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (!callbacks_add(callbacks, built_in[i], error))
            return false;
    return true;
}
