/* Learning-rate schedules. */
#ifndef STOKER_OPTIM_SCHEDULE_H
#define STOKER_OPTIM_SCHEDULE_H

#include "engine/recipe/kind.h"

typedef struct Schedule {
    double (*after_warmup)(const struct Schedule *schedule, double finished, double base_lr);
    int64_t warmup, length;           /* in updates */
    int64_t shift;                    /* added to the count of updates */
    const ScheduleSettings *settings; /* borrowed */
} Schedule;

/* The values of schedule.kind, ending in NULL. */
extern const Kind *const schedule_kinds[];

/*
 * Makes the schedule for a run of `length` updates. After a change of batch size, `shift` keeps the
 * run's position in a schedule whose lengths are fractions of the run.
 */
Schedule schedule_plan(const Recipe *recipe, int64_t length, int64_t shift);

/* The factor on a group's base learning rate for the update after `finished` updates. */
double schedule_factor(const Schedule *schedule, int64_t finished, double base_lr);
bool schedule_is_warming_up(const Schedule *schedule, int64_t finished);

#endif
