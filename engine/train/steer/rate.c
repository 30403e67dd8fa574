/* The lr command: it sets manual factors, so that the schedule keeps its shape. */
#include "engine/base/number.h"
#include "engine/train/steer/changes.h"
#include "engine/train/steer/steering.h"

#define RATE_STEP 1.25

/* The rate that a typed value replaces. During warm-up it is the peak rate, since a factor
 * taken against the still tiny current rate would overshoot later. */
static double reference_rate(const Trainer *trainer, const Group *group)
{
    if (trainer->progress.step < trainer->updater.schedule.warmup)
        return group->base_lr * group->plateau;
    return trainer_scheduled_rate(trainer, group);
}

static void remember(Steering *steering, const Groups *groups)
{
    if (steering->undo_count == UNDO_DEPTH)
        memmove(steering->undo, steering->undo + 1,
                --steering->undo_count * sizeof *steering->undo);
    for (size_t i = 0; i < groups->count; i++)
        steering->undo[steering->undo_count][i] = groups->items[i].manual;
    steering->undo_count++;
}

/* Returns the group to speak of: the first that changed. */
static Group *undo(Steering *steering, Groups *groups)
{
    const double *factors = steering->undo[--steering->undo_count];
    Group *changed = groups->items;
    for (size_t i = groups->count; i-- > 0;) {
        changed = groups->items[i].manual != factors[i] ? &groups->items[i] : changed;
        groups->items[i].manual = factors[i];
    }
    return changed;
}

static bool rescale(Steering *steering, Groups *groups, Group *chosen, const Command *command,
                    Error *error)
{
    Trainer *trainer = steering->trainer;
    double scheduled = reference_rate(trainer, chosen);
    if (!(scheduled > 0))
        return error_input(error, "the scheduled rate is 0 here, and no factor can change that");
    double factor = command->change == RATE_UP     ? chosen->manual * RATE_STEP
                    : command->change == RATE_DOWN ? chosen->manual / RATE_STEP
                                                   : command->rate / scheduled;
    if (!(factor > 1e-100 && factor < 1e100))
        return error_input(error, "that rate is out of range");
    if (command->by == BY_USER)
        remember(steering, groups);
    for (Group *other = groups->items;
         !*command->group.text && other < groups->items + groups->count; other++)
        if (other != chosen)
            other->manual *= factor / chosen->manual;
    chosen->manual = factor;
    return true;
}

bool steering_change_rate(Steering *steering, const Command *command, Error *outcome)
{
    Trainer *trainer = steering->trainer;
    Groups groups = trainer->updater.groups;
    bool named = *command->group.text, undoing = command->change == RATE_UNDO;
    Group *chosen = named ? groups_find(&groups, command->group.text, outcome) : groups.items;
    if (!chosen)
        return false;
    if (undoing && !steering->undo_count)
        return error_input(outcome, "there is no change of rate to undo");
    if (undoing)
        chosen = undo(steering, &groups);
    else if (!rescale(steering, &groups, chosen, command, outcome))
        return false;

    double scheduled = reference_rate(trainer, chosen);
    char text[256];
    text_format(
        text, sizeof text, "lr %s -> %s",
        number_rate(scheduled * trainer->updater.groups.items[chosen - groups.items].manual).text,
        number_rate(scheduled * chosen->manual).text);
    if (named || chosen != groups.items)
        text_append(text, sizeof text, " for %s", chosen->name);
    if (trainer->progress.step < trainer->updater.schedule.warmup)
        text_append(text, sizeof text, " after warm-up");
    if (undoing)
        text_append(text, sizeof text, " (undo)");
    return changes_make(trainer, changes_of_rates(&groups, text), command->by == BY_PROGRAM,
                        outcome);
}
