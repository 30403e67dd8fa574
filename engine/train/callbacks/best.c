/* Follows the monitor, and keeps a copy of the best weights. */
#include "engine/train/callbacks/built_in.h"

static void keep_best(void *state, Trainer *trainer, TrainEvent event)
{
    (void)state;
    Progress *progress = &trainer->progress;
    if (event != AFTER_VALIDATION)
        return;
    double value = monitor_value(&trainer->validator.evaluator.monitor, &progress->latest);
    if (!monitor_improves(&trainer->validator.evaluator.monitor, value, progress->best_value)) {
        progress->waited++;
        return;
    }
    bool slight = !isnan(progress->best_value) &&
                  fabs(value - progress->gained_value) <
                      trainer->recipe.eval.min_gain * fabs(progress->gained_value);
    progress->waited = slight ? progress->waited + 1 : 0;
    progress->gained_value = slight ? progress->gained_value : value;
    progress->best_value = value;
    progress->best_step = progress->step;
    progress->best = progress->latest;
    if (trainer->validator.best_weights) {
        best_weights_keep(trainer->validator.best_weights);
        trainer->saver.wanted = true;
    }
}

const CallbackKind best_callback = {.on_event = keep_best};
