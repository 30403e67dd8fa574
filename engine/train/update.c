/* One update as the run sees it: the updater's stages, with the other ranks, events and logs. */
#include "engine/train/trainer.h"

/* Unless the recipe says how often: at most two sets a second, and rarer as the run grows. */
#define HISTOGRAM_SECONDS 0.5
#define HISTOGRAM_SHARE_OF_RUN 0.002

static bool histograms_due(const Trainer *trainer)
{
    int64_t every = trainer->recipe.log.histograms_every;
    if (!every || (trainer->progress.step + 1) % every)
        return false;
    double now = trainer->progress.elapsed_seconds, before = trainer->progress.histograms_at;
    return before == 0 || now - before >= fmax(HISTOGRAM_SECONDS, now * HISTOGRAM_SHARE_OF_RUN) ||
           recipe_given(&trainer->recipe, "log.histograms_every");
}

static void log_layers(Trainer *trainer)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    Backend *backend = parameters->backend;
    for (size_t i = 0; i < parameters->layer_count; i++) {
        const Layer *layer = &parameters->layers[i];
        if (layer->frozen)
            continue;
        Histogram histogram;
        backend->ops->histogram(backend, &histogram, parameters->gradients + layer->range.offset,
                                layer->range.count);
        events_histogram(&trainer->run->records, trainer->progress.step,
                         text_label("grad/%s", layer->name.text).text, &histogram);
        UpdateSize moved = trainer->updater.layer_update_sizes[i];
        Label tag = text_label("update_ratio/%s", layer->name.text);
        trainer_log_scalars(trainer, &(Scalar){tag.text, sqrt(moved.change / moved.weight)}, 1);
    }
    trainer->progress.histograms_at = trainer->progress.elapsed_seconds;
}

static void log_update(Trainer *trainer, const double *rates)
{
    const Groups *groups = &trainer->updater.groups;
    const Learner *learner = &trainer->learner;
    Label tags[3 + GROUP_LIMIT + MOST_LOSS_PARTS];
    Scalar scalars[COUNT_OF(tags)] = {{"train/loss", trainer->updater.gradient.loss},
                                      {"train/lr", rates[0]},
                                      {"train/grad_norm", trainer->updater.gradient.norm}};
    size_t count = 3;
    for (size_t i = 0; groups->count > 1 && i < groups->count; i++, count++) {
        tags[count] = text_label("train/lr/%s", groups->items[i].name);
        scalars[count] = (Scalar){tags[count].text, rates[i]};
    }
    for (size_t i = 0; i < learner->model.part_count && *learner->model.parts[i].name;
         i++, count++) {
        tags[count] = text_label("train/%s", learner->model.parts[i].name);
        scalars[count] = (Scalar){tags[count].text, trainer->updater.gradient.parts[i]};
    }
    trainer_log_scalars(trainer, scalars, count);
}

bool trainer_compute_gradient(Trainer *trainer)
{
    int64_t step = trainer->progress.step;
    Error error;
    bool ok =
        leader_send(&trainer->leader, (RankMessage){MESSAGE_GRADIENT, .step = step}, &error) &&
        updater_load_batch(&trainer->updater, step, &error);
    if (ok)
        callbacks_notify(trainer, BEFORE_LOSS);
    if (!ok || !updater_gradient(&trainer->updater, step, &error)) {
        ranks_fail(trainer->learner.ranks, &error);
        live_run_fail(trainer->run, &error);
        return false;
    }
    callbacks_notify(trainer, AFTER_LOSS);
    return true;
}

static void step_optimizer(Trainer *trainer, const double *rates, bool measure)
{
    Updater *updater = &trainer->updater;
    double limit = trainer->recipe.optimizer.clip_norm;
    RankMessage message = {
        MESSAGE_APPLY, .step = trainer->progress.step + 1 - trainer->progress.skipped,
        .gradient_scale = limit > 0 ? fmin(1, limit / (updater->gradient.norm + 1e-6)) : 1};
    for (size_t i = 0; i < updater->groups.count; i++) {
        message.rates[i] = rates[i];
        message.idle[i] = updater->groups.items[i].idle;
    }
    /* The gradient is complete, so the update is valid even if a rank has died since. The next
     * message then fails the run, which is saved with this update in it. */
    leader_send(&trainer->leader, message, &(Error){0});
    updater_apply(updater, &(OptimizerStep){message.step, rates, message.gradient_scale,
                                            measure ? updater->layer_update_sizes : NULL});
    if (updater->plan.epoch_steps)
        metric_sums_add_batch(&trainer->validator.epoch, &trainer->learner);
    trainer->progress.skipped_in_a_row = 0;
}

void trainer_apply_gradient(Trainer *trainer)
{
    Progress *progress = &trainer->progress;
    const Updater *updater = &trainer->updater;
    bool finite = gradient_is_finite(&updater->gradient),
         measure = finite && histograms_due(trainer);
    callbacks_notify(trainer, BEFORE_UPDATE);
    double rates[GROUP_LIMIT] = {0};
    for (size_t i = 0; i < updater->groups.count; i++)
        rates[i] = trainer_scheduled_rate(trainer, &updater->groups.items[i]) *
                   updater->groups.items[i].manual;
    if (finite)
        step_optimizer(trainer, rates, measure);
    progress->skipped += !finite;

    progress_advance(progress, updater->gradient.loss, trainer->learner.batch.rows);
    progress->tokens += (int64_t)token_total(trainer->learner.tokens);
    log_update(trainer, rates);
    if (measure)
        log_layers(trainer);
}
