#include "engine/run/control/timeline.h"

#include <stdlib.h>

static int by_step(const void *a, const void *b)
{
    const TimedCommand *x = a, *y = b;
    return x->at != y->at ? (x->at > y->at) - (x->at < y->at)
                          : (x->order > y->order) - (x->order < y->order);
}

static bool read_line(TimedCommand *timed, const TimelineEntry *line, Error *error)
{
    Command *command = &timed->command;
    if (!command_parse(command, line->command, error))
        return false;
    timed->at = line->at;
    command->by = BY_PROGRAM;
    if (command->kind == COMMAND_ROLLBACK)
        return error_input(
            error, "a timeline cannot roll back: it would reach the same command again, for ever");
    if (command_spec(command->kind)->looks)
        return error_input(error, "a timeline cannot give `%s`, whose answer is for a person",
                           command_name(command->kind));
    return command->change != RATE_UNDO ||
           error_input(error, "a timeline cannot undo a change of rate; give the rate instead");
}

bool timeline_read(Timeline *timeline, const Recipe *recipe, Error *error)
{
    const TimelineEntry *lines = recipe->timeline.items;
    timeline->count = recipe->timeline.count;
    if (!(timeline->items = memory_array(timeline->count, sizeof(TimedCommand), error)))
        return false;
    for (size_t i = 0; i < timeline->count; i++) {
        timeline->items[i].order = i;
        if (!read_line(&timeline->items[i], &lines[i], error))
            return recipe_blame(recipe, "script", error);
    }
    qsort(timeline->items, timeline->count, sizeof(TimedCommand), by_step);
    return true;
}
