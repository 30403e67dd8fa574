/* try-lr: a short trial of each of several rates, from the present state and on the same batches.
 * The trials bypass the loop, the callbacks and the run's progress, so only the weights and the
 * optimizer need to be restored. */
#include <stdlib.h>

#include "engine/run/host/rate_trials.h"
#include "engine/train/steer/changes.h"
#include "engine/train/steer/rescue.h"

#define WARMUP_SHARE 0.25

/* A copy in host memory of everything that an update changes. */
typedef struct SavedState {
    float *flats[1 + OPTIMIZER_MOST_MOMENTS];
    Groups groups;
    GradientStats gradient;
} SavedState;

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
static bool run_trial(Trainer *trainer, RateTrial *trial, const double *peaks, int64_t steps,
                      Error *error)
{
    Updater *updater = &trainer->updater;
    const Progress *progress = &trainer->progress;
    bool warms = schedule_is_warming_up(&updater->schedule, progress->step);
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
        rate_trial_add(trial, i, steps, updater->gradient.loss);
        double rates[GROUP_LIMIT],
            warmth = warms ? fmin(1, (double)(i + 1) / (WARMUP_SHARE * (double)steps)) : 1;
        for (size_t g = 0; g < GROUP_LIMIT; g++)
            rates[g] = warmth * peaks[g];
        trainer_step_optimizer(trainer, step + 1 - progress->skipped, rates, false);
    }
    return true;
}

bool rescue_try_rates(void *worker, const Command *command, Error *outcome)
{
    Steering *steering = worker;
    Trainer *trainer = steering->trainer;
    const Rates present = changes_present_rates(steering->trainer);
    if (!(present.groups[0].scheduled > 0))
        return error_input(outcome, "the scheduled rate is 0 here, so there is none to try around");
    /* The trials take a while, so save first in case the run is killed meanwhile. */
    if (trainer_is_unsaved(trainer) && !trainer_save(trainer, outcome))
        return false;
    int64_t steps =
        command->count
            ? command->count
            : rate_trials_steps((double)trainer->progress.step / trainer->progress.train_seconds);
    SavedState saved = {.groups = trainer->updater.groups, .gradient = trainer->updater.gradient};
    RateTrial trials[RATE_TRIALS] = {0};
    bool ok = leader_gather(&trainer->leader, MESSAGE_GATHER_STATE, outcome) &&
              copy_state(trainer, &saved, true, outcome);
    for (size_t i = 0; ok && i < RATE_TRIALS; i++) {
        double rates[GROUP_LIMIT] = {0};
        for (size_t g = 0; g < present.count; g++)
            rates[g] =
                rate_trial_factor(i) * present.groups[g].scheduled * present.groups[g].manual;
        trials[i].rate = rates[0];
        trainer_set_phase(trainer, text_label("trying rate %zu of %d", i + 1, RATE_TRIALS).text);
        ok = run_trial(trainer, &trials[i], rates, steps, outcome);
        copy_state(trainer, &saved, false, outcome);
    }
    trainer->run->status.phase[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(saved.flats); i++)
        free(saved.flats[i]);
    if (ok)
        rate_trials_report(trainer->run, trainer->progress.step, trials, steps, outcome);
    return ok;
}
