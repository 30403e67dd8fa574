/* The plateau schedule: cuts each group's rate when validations stop bringing a gain. */
#include "engine/base/number.h"
#include "engine/train/callbacks/built_in.h"

static void cut_on_plateau(void *state, Trainer *trainer, TrainEvent event)
{
    (void)state;
    const ScheduleSettings *settings = &trainer->recipe.schedule;
    Progress *progress = &trainer->progress;
    if (event != AFTER_VALIDATION || !recipe_has(&trainer->recipe, FEATURE_PLATEAU) ||
        progress->step <= trainer->updater.schedule.warmup)
        return;
    progress->plateau_waited =
        progress->best_step == progress->step ? 0 : progress->plateau_waited + 1;
    if (progress->plateau_waited <= settings->patience)
        return;
    progress->plateau_waited = 0;
    Groups *groups = &trainer->updater.groups;
    for (Group *group = groups->items; group < groups->items + groups->count; group++) {
        double before = group->plateau, rate = group->base_lr * group->manual;
        group->plateau = fmin(before, fmax(before * settings->factor, settings->min_lr / rate));
        if (group->plateau < before * (1 - 1e-9) && !group->frozen)
            trainer_mark(trainer, TAG_RATE, marks_of(MARK_RATE_CHANGED),
                         "lr %s -> %s%s%s (plateau)", number_rate(rate * before).text,
                         number_rate(rate * group->plateau).text, groups->count > 1 ? " for " : "",
                         groups->count > 1 ? group->name : "");
    }
}

const CallbackKind plateau_callback = {.on_event = cut_on_plateau};
