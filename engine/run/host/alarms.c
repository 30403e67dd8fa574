#include "engine/run/host/alarms.h"

#include <math.h>

#include "engine/base/number.h"
#include "engine/run/host/telling.h"

#define MEMORY 0.98
#define SPIKE_FACTOR 2
#define SPIKE_DEVIATIONS 10
#define EXPLOSION_FACTOR 100
#define VANISHING_SIZE 1e-10 /* root mean square: far below Adam's eps */
enum { QUIET_STEPS = 200 };

/* The further evidence that cautious alarms ask for. */
#define RECORD_LOSS_FACTOR 10 /* over the highest loss so far, for a spike of a single update */
#define RECORD_NORM_FACTOR 10 /* over the highest norm so far */
#define GROWTH_FACTOR 10      /* a tiny gradient that grows by this much is waking up */
enum { LASTING_UPDATES = 3, FEWEST_SAMPLES = 2 };

void level_add(Level *level, double value)
{
    double weight = fmax(1 - MEMORY, 1 / (double)++level->count), gap = value - level->mean;
    level->mean += weight * gap;
    level->variance = (1 - weight) * (level->variance + weight * gap * gap);
}

/* Whether an alarm may sound. It is then quiet for a while, and for longer in a long run. */
static bool may_sound(int64_t *quiet_until, int64_t step)
{
    if (step < *quiet_until)
        return false;
    *quiet_until = step + MAX(QUIET_STEPS, step / 10);
    return true;
}

bool alarms_watch_loss(Alarms *alarms, LiveRun *run, int64_t step, double loss)
{
    double usual = alarms->loss.mean;
    bool is_high = alarms->loss.count >= ALARM_SETTLING_UPDATES && loss > SPIKE_FACTOR * usual &&
                   loss > alarms->peak_loss / 4 &&
                   loss - usual > SPIKE_DEVIATIONS * sqrt(alarms->loss.variance);
    /* One high loss may be only an epoch's short last batch. It is kept out of the level, so that
     * the next losses are judged by the same measure. */
    if (is_high && alarms->is_cautious && loss <= RECORD_LOSS_FACTOR * alarms->highest_loss &&
        ++alarms->high_losses < LASTING_UPDATES) {
        alarms->highest_loss = fmax(alarms->highest_loss, loss);
        return false;
    }
    alarms->high_losses = 0;
    bool sounds = is_high && may_sound(&alarms->loss_quiet_until, step);
    if (sounds)
        live_run_warn(run, step, "loss-spike", "loss spike: %s, from about %s",
                      number_brief(loss).text, number_brief(usual).text);
    if (!is_high)
        alarms->highest_loss = fmax(alarms->highest_loss, loss);
    level_add(&alarms->loss, loss);
    alarms->peak_loss = fmax(alarms->peak_loss, alarms->loss.mean);
    return sounds;
}

void alarms_watch_explosion(Alarms *alarms, LiveRun *run, GradientWatch *watch,
                            const GradientReading *reading)
{
    double norm = reading->norm, usual = watch->norm.mean;
    bool has_exploded = watch->norm.count >= ALARM_SETTLING_UPDATES && usual > 0 && norm > 1 &&
                        norm > EXPLOSION_FACTOR * usual &&
                        (!alarms->is_cautious || norm > RECORD_NORM_FACTOR * watch->highest_norm);
    if (has_exploded && may_sound(&alarms->explosion_quiet_until, reading->step))
        live_run_warn(run, reading->step, "gradient-exploded",
                      "the gradient of %s has exploded: norm %s, from about %s", reading->name,
                      number_brief(norm).text, number_brief(usual).text);
    if (!has_exploded)
        watch->highest_norm = fmax(watch->highest_norm, norm);
    level_add(&watch->norm, norm);
}

/* In a script, a gradient of exactly 0 belongs to a layer that is unused, or that lies behind a
 * zero-initialised one, as in LoRA. Such a gradient is tiny while it starts to grow. */
static bool is_tiny(const Alarms *alarms, const GradientWatch *watch,
                    const GradientReading *reading)
{
    double norm = reading->norm;
    bool is_idle =
        norm == 0 || (watch->tiny_count && norm > GROWTH_FACTOR * watch->first_tiny_norm);
    return norm < VANISHING_SIZE * sqrt((double)reading->count) &&
           !(alarms->is_cautious && is_idle);
}

void alarms_watch_vanishing(Alarms *alarms, LiveRun *run, GradientWatch *watch,
                            const GradientReading *reading)
{
    if (!is_tiny(alarms, watch, reading)) {
        watch->tiny_count = 0;
        watch->has_vanished = false;
        return;
    }
    if (!watch->tiny_count++) {
        watch->tiny_since = reading->step;
        watch->first_tiny_norm = reading->norm;
    }
    bool has_lasted = alarms->is_cautious
                          ? watch->tiny_count >= FEWEST_SAMPLES &&
                                reading->step - watch->tiny_since >= ALARM_SETTLING_UPDATES
                          : watch->tiny_count >= ALARM_SETTLING_UPDATES;
    if (has_lasted && !watch->has_vanished &&
        may_sound(&alarms->vanishing_quiet_until, reading->step))
        live_run_warn(run, reading->step, "gradient-vanished",
                      "the gradient of %s has vanished: norm %s", reading->name,
                      number_brief(reading->norm).text);
    watch->has_vanished = has_lasted;
}
