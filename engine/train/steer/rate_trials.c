/* try-lr: a short trial of each of several rates, from the present state and on the same batches.
 * The trials go past the loop, the callbacks and the run's progress, so that only the weights and
 * the optimizer need putting back. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/train/steer/rescue.h"

static const double factors[] = {0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
enum { TRIALS = COUNT_OF(factors), CURVE_POINTS = 20, FEWEST_STEPS = 20, MOST_STEPS = 200 };
#define USUAL_SECONDS 60.0 /* for all trials */
#define WARMUP_SHARE 0.25

/* All that an update changes, on the host. */
typedef struct SavedState {
    float *flats[1 + OPTIMIZER_MOST_MOMENTS];
    Groups groups;
    GradientStats gradient;
} SavedState;

typedef struct Trial {
    double rates[GROUP_LIMIT];
    double loss; /* the mean of its second half; infinite if it diverged */
    double sums[CURVE_POINTS], counts[CURVE_POINTS];
} Trial;

static bool copy_state(Trainer *trainer, SavedState *saved, bool saving, Error *error)
{
    const Optimizer *optimizer = &trainer->updater.optimizer;
    const Parameters *parameters = optimizer->parameters;
    Backend *backend = parameters->backend;
    for (size_t i = 0; i <= optimizer->kind->moments; i++) {
        float *live = i ? optimizer->moments[i - 1] : parameters->weights;
        size_t count = i ? parameters->trained : parameters_size(parameters);
        if (saving && !(saved->flats[i] = memory_array(count, sizeof(float), error)))
            return false;
        if (saving)
            backend->ops->download(backend, saved->flats[i], live, count * sizeof(float));
        else
            backend->ops->upload(backend, live, saved->flats[i], count * sizeof(float));
    }
    backend->ops->wait(backend);
    if (!saving) {
        trainer->updater.groups = saved->groups;
        trainer->updater.gradient = saved->gradient;
        trainer_note_new_weights(trainer);
    }
    return true;
}

/* A run that is still warming up gives each trial a short warm-up of its own. */
static bool run_trial(Trainer *trainer, Trial *trial, int64_t steps, Error *error)
{
    Updater *updater = &trainer->updater;
    const Progress *progress = &trainer->progress;
    bool warms = schedule_is_warming_up(&updater->schedule, progress->step);
    int64_t unscored = steps / 2;
    for (int64_t i = 0; i < steps; i++) {
        int64_t step = progress->step + i;
        if (queue_holds(trainer->run->queue, COMMAND_STOP))
            return error_failed(error, "the trials were broken off by a stop");
        if (!leader_send(&trainer->leader, (RankMessage){MESSAGE_GRADIENT, .step = step}, error) ||
            !updater_load_batch(updater, step, error) || !updater_gradient(updater, step, error)) {
            ranks_fail(trainer->learner.ranks, error);
            return false;
        }
        if (!gradient_is_finite(&updater->gradient)) {
            trial->loss = INFINITY;
            return true;
        }
        size_t point = (size_t)(i * MIN(steps, CURVE_POINTS) / steps);
        trial->sums[point] += updater->gradient.loss;
        trial->counts[point]++;
        trial->loss += i >= unscored ? updater->gradient.loss / (double)(steps - unscored) : 0;
        double rates[GROUP_LIMIT],
            warmth = warms ? fmin(1, (double)(i + 1) / (WARMUP_SHARE * (double)steps)) : 1;
        for (size_t g = 0; g < GROUP_LIMIT; g++)
            rates[g] = warmth * trial->rates[g];
        trainer_step_optimizer(trainer, step + 1 - progress->skipped, rates, false);
    }
    return true;
}

static int64_t usual_steps(const Progress *progress)
{
    double affordable = USUAL_SECONDS / TRIALS * (double)progress->step / progress->train_seconds;
    return isnan(affordable) ? MOST_STEPS / 4
                             : (int64_t)CLAMP(affordable, FEWEST_STEPS, MOST_STEPS);
}

static void report(Trainer *trainer, const Trial *trials, int64_t steps, Error *outcome)
{
    Buffer table = {0};
    const Trial *best = trials;
    error_set(outcome, ERROR_NONE, "lr,loss");
    buffer_printf(&table, "|lr|loss|over %" PRId64 " updates|\n|-|-|-|", steps);
    for (const Trial *trial = trials; trial < trials + TRIALS; trial++) {
        best = trial->loss < best->loss ? trial : best;
        text_append(outcome->message, sizeof outcome->message, " %.6g,%.6g", trial->rates[0],
                    trial->loss);
        buffer_printf(&table, "\n|%.6g|%.6g|", trial->rates[0], trial->loss);
        for (size_t i = 0; i < CURVE_POINTS && trial->counts[i] > 0; i++)
            buffer_printf(&table, "%s%.5g", i ? " " : "", trial->sums[i] / trial->counts[i]);
        buffer_add(&table, "|");
    }
    if (!table.failed)
        events_text(&trainer->run->records, trainer->progress.step, TAG_RATE_TRIALS, table.data);
    buffer_free(&table);
    trainer_tell(trainer, TAG_COMMAND, "tried %d rates for %" PRId64 " updates each: %s did best",
                 TRIALS, steps, isinf(best->loss) ? "none" : number_rate(best->rates[0]).text);
}

bool rescue_try_rates(Steering *steering, const Command *command, Error *outcome)
{
    Trainer *trainer = steering->trainer;
    const Rates present = steering_rates(steering);
    if (!(present.groups[0].scheduled > 0))
        return error_input(outcome, "the scheduled rate is 0 here, so there is none to try around");
    /* The trials take a while, in which a kill must lose nothing. */
    if (trainer_is_unsaved(trainer) && !trainer_save(trainer, outcome))
        return false;
    int64_t steps = command->count ? command->count : usual_steps(&trainer->progress);
    SavedState saved = {.groups = trainer->updater.groups, .gradient = trainer->updater.gradient};
    Trial trials[TRIALS] = {0};
    bool ok = leader_gather(&trainer->leader, MESSAGE_GATHER_STATE, outcome) &&
              copy_state(trainer, &saved, true, outcome);
    for (size_t i = 0; ok && i < TRIALS; i++) {
        for (size_t g = 0; g < present.count; g++)
            trials[i].rates[g] =
                factors[i] * present.groups[g].scheduled * present.groups[g].manual;
        trainer_set_phase(trainer, text_label("trying rate %zu of %d", i + 1, TRIALS).text);
        ok = run_trial(trainer, &trials[i], steps, outcome);
        copy_state(trainer, &saved, false, outcome);
    }
    trainer->run->status.phase[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(saved.flats); i++)
        free(saved.flats[i]);
    if (ok)
        report(trainer, trials, steps, outcome);
    return ok;
}
