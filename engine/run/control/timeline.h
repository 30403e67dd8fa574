/* The timeline: commands at set steps, for any kind of run. In a recipe it is the setting
 * `script`. */
#ifndef STOKER_RUN_CONTROL_TIMELINE_H
#define STOKER_RUN_CONTROL_TIMELINE_H

#include "engine/recipe/recipe.h"
#include "engine/run/control/command.h"

typedef struct TimedCommand {
    int64_t at;
    size_t order;
    Command command;
} TimedCommand;

/* Start from {0}, and free `items`. */
typedef struct Timeline {
    TimedCommand *items; /* sorted by step */
    size_t count;
} Timeline;

bool timeline_read(Timeline *timeline, const Recipe *recipe, Error *error);

#endif
