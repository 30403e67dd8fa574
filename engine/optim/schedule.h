/* The learning rate's shape over a run. */
#ifndef STOKER_OPTIM_SCHEDULE_H
#define STOKER_OPTIM_SCHEDULE_H

#include "engine/recipe/kind.h"

typedef struct Schedule {
    double (*after_warmup)(const struct Schedule *schedule, double finished, double base_lr);
    int64_t warmup, length;           /* updates */
    int64_t shift;                    /* added to the count of updates */
    const ScheduleSettings *settings; /* borrowed */
} Schedule;

/* The values of schedule.kind, up to a NULL. */
extern const Kind *const schedule_kinds[];

/* After a change of batch size, `shift` keeps a schedule that is in shares of the run where it was.
 */
Schedule schedule_plan(const Recipe *recipe, int64_t length, int64_t shift);

/* What multiplies a group's base rate for the update that follows `finished` ones. */
double schedule_factor(const Schedule *schedule, int64_t finished, double base_lr);
bool schedule_is_warming_up(const Schedule *schedule, int64_t finished);

#endif
