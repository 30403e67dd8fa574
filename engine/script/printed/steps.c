#include "engine/script/printed/steps.h"

#include "engine/base/memory.h"

/* Beyond this, a step is no longer exact as a double. */
#define MOST_STEPS INT64_C(1000000000000000)

/* Returns the step for a counter. A counter that starts again carries on from its total, or else
 * from the present step. */
static int64_t follow(PrintedSteps *steps, Count counter, Count epoch, int64_t now)
{
    Count before = steps->counter;
    if (!counter.found)
        return now;
    bool is_new_epoch = epoch.found && steps->epoch.found && epoch.done != steps->epoch.done;
    if (!before.found && steps->joins_late)
        steps->offset = MAX(0, now - counter.done);
    else if (before.found &&
             (counter.done < before.done || (counter.done == before.done && is_new_epoch)))
        steps->offset = MAX(now + !counter.done, is_new_epoch ? steps->offset + before.total : 0);
    steps->offset = MIN(steps->offset, MOST_STEPS);
    steps->counter = counter;
    steps->epoch = epoch;
    return MAX(now, counter.done + steps->offset);
}

static bool take_bar(PrintedSteps *steps, const Printed *printed)
{
    bool is_outer = printed->counters.bar.found && !printed->inner_bar;
    if (is_outer)
        steps->bar = printed->counters.bar;
    return is_outer;
}

int64_t steps_follow_bar(PrintedSteps *steps, const Printed *printed, int64_t now)
{
    /* A bar of another length belongs to other work, such as a validation. */
    bool counts = take_bar(steps, printed) && steps->counts_by_bar &&
                  steps->bar.total == steps->counter.total;
    return counts ? follow(steps, steps->bar, (Count){0}, now) : now;
}

int64_t steps_follow_line(PrintedSteps *steps, const Printed *printed, Count epoch, int64_t now)
{
    Count counter = printed->counters.step;
    bool has_bar = take_bar(steps, printed);
    steps->counts_by_bar = !counter.found && (has_bar || steps->bar.done < steps->bar.total);
    if (steps->counts_by_bar)
        counter = steps->bar;
    if (counter.found && !steps->has_step_counter)
        steps->counter = (Count){0};
    steps->has_step_counter |= counter.found;
    if (steps->has_step_counter)
        return follow(steps, counter, steps->counts_by_bar ? (Count){0} : epoch, now);
    return follow(steps, epoch, (Count){0}, now);
}
