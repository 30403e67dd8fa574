/* Asks for a checkpoint every checkpoint.every updates or, without that, every few minutes. */
#include "engine/base/machine.h"
#include "engine/train/callbacks/built_in.h"

enum { SAVE_SECONDS = 180 };

static void save_when_due(void *state, Trainer *trainer, TrainEvent event)
{
    (void)state;
    int64_t every = trainer->recipe.checkpoint.every;
    if (event == AFTER_UPDATE)
        trainer->saver.wanted |= every ? trainer->progress.step % every == 0
                                       : machine_clock() - trainer->saver.tried_at >= SAVE_SECONDS;
}

const CallbackKind autosave_callback = {.on_event = save_when_due};
