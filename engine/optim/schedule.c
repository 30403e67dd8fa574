#include "engine/optim/schedule.h"

#include <math.h>

/* Goes from 0 at the end of the warm-up to 1 at the end of the run. */
static double progress(const Schedule *schedule, double finished)
{
    double span = (double)MAX(schedule->length - schedule->warmup, 1);
    return fmin(1, (finished - (double)schedule->warmup) / span);
}

static double constant(const Schedule *schedule, double finished, double base_lr)
{
    (void)schedule, (void)finished, (void)base_lr;
    return 1;
}

static double linear(const Schedule *schedule, double finished, double base_lr)
{
    (void)base_lr;
    return 1 - progress(schedule, finished);
}

static double floor_of(const Schedule *schedule, double base_lr)
{
    return base_lr > 0 ? fmin(1, schedule->settings->min_lr / base_lr) : 0;
}

static double half_cosine(double from, double to, double share)
{
    return to + (from - to) * (1 + cos(M_PI * share)) / 2;
}

static double cosine(const Schedule *schedule, double finished, double base_lr)
{
    return half_cosine(1, floor_of(schedule, base_lr), progress(schedule, finished));
}

static double inverse_sqrt(const Schedule *schedule, double finished, double base_lr)
{
    (void)base_lr;
    return sqrt((double)MAX(schedule->warmup, 1) / (finished + 1));
}

/* A length under 1 is a fraction of the run. */
static int64_t in_updates(double length, int64_t run)
{
    return (int64_t)(length < 1 ? length * (double)run : length);
}

/* How many periods of schedule.step_size have passed since the warm-up ended. */
static double steps_taken(const Schedule *schedule, double finished)
{
    return (finished - (double)schedule->warmup) /
           (double)MAX(1, in_updates(schedule->settings->step_size, schedule->length));
}

static double step(const Schedule *schedule, double finished, double base_lr)
{
    (void)base_lr;
    return pow(schedule->settings->factor, floor(steps_taken(schedule, finished)));
}

static double cyclic(const Schedule *schedule, double finished, double base_lr)
{
    double halves = steps_taken(schedule, finished), least = floor_of(schedule, base_lr);
    double height =
        (1 - fabs(fmod(halves, 2) - 1)) * pow(schedule->settings->factor, floor(halves / 2));
    return least + (1 - least) * height;
}

static double one_cycle(const Schedule *schedule, double finished, double base_lr)
{
    (void)base_lr;
    const ScheduleSettings *settings = schedule->settings;
    double span = (double)(schedule->length - schedule->warmup),
           at = finished - (double)schedule->warmup;
    double peak = settings->rise * span - 1, first = 1 / settings->start_divisor;
    if (at < peak)
        return half_cosine(first, 1, at / peak);
    return half_cosine(1, first / settings->end_divisor, fmin(1, (at - peak) / (span - 1 - peak)));
}

static void cyclic_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "schedule.min_lr", recipe->optimizer.lr / 10);
    recipe_default(recipe, "schedule.factor", 1);
}

typedef struct ScheduleKind {
    Kind kind;
    double (*after_warmup)(const Schedule *schedule, double finished, double base_lr);
} ScheduleKind;

#define ROW(function, ...) (&(const ScheduleKind){{__VA_ARGS__}, function}.kind)

const Kind *const schedule_kinds[] = {
    ROW(constant, .names = "constant"),
    ROW(linear, .names = "linear"),
    ROW(cosine, .names = "cosine", .settings = "min_lr"),
    ROW(inverse_sqrt, .names = "inverse_sqrt"),
    ROW(step, .names = "step", .settings = "step_size|factor"),
    ROW(cyclic, .names = "cyclic", .settings = "min_lr|step_size|factor",
        .fill_defaults = cyclic_fill_defaults),
    ROW(one_cycle, .names = "one_cycle", .settings = "rise|start_divisor|end_divisor"),
    /* A callback lowers the rate, through each group's `plateau` factor. */
    ROW(constant, .names = "plateau", .settings = "min_lr|factor|patience",
        .features = FEATURE_PLATEAU),
    NULL,
};

Schedule schedule_plan(const Recipe *recipe, int64_t length, int64_t shift)
{
    const ScheduleKind *kind = (const ScheduleKind *)recipe_kind(recipe, SECTION_SCHEDULE);
    const ScheduleSettings *settings = &recipe->schedule;
    shift = settings->warmup < 1 && settings->step_size < 1 ? shift : 0;
    return (Schedule){kind->after_warmup, in_updates(settings->warmup, length + shift),
                      length + shift, shift, settings};
}

double schedule_factor(const Schedule *schedule, int64_t finished, double base_lr)
{
    const IntegerList *cooldown = &schedule->settings->cooldown;
    double cooldown_factor = 1;
    if (cooldown->count && finished >= cooldown->items[0]) {
        cooldown_factor =
            fmax(0, 1 - (double)(finished - cooldown->items[0]) / (double)cooldown->items[1]);
        finished = cooldown->items[0];
    }
    finished += schedule->shift;
    return cooldown_factor * (finished < schedule->warmup
                                  ? (double)(finished + 1) / (double)schedule->warmup
                                  : schedule->after_warmup(schedule, (double)finished, base_lr));
}

bool schedule_is_warming_up(const Schedule *schedule, int64_t finished)
{
    const IntegerList *cooldown = &schedule->settings->cooldown;
    return finished + schedule->shift < schedule->warmup &&
           !(cooldown->count && finished >= cooldown->items[0]);
}
