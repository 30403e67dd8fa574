/* One update as the run sees it: the updater's stages, with the other ranks, events and logs. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/eval/batch_report.h"
#include "engine/run/batches.h"
#include "engine/train/trainer.h"

/* Unless the recipe says how often, histograms are logged at most twice a second, and more rarely
 * as the run grows. They are also logged whenever the step has doubled, so that a quick run has
 * some too. */
#define HISTOGRAM_SECONDS 0.5
#define HISTOGRAM_SHARE_OF_RUN 0.002
enum { ROWS_TO_TELL_DEAD = 16, MOST_UNITS = 4096, SKIPS_ALL_TOLD = 20, SKIPS_BETWEEN_NOTES = 100 };

static bool histograms_due(const Trainer *trainer)
{
    int64_t every = trainer->recipe.log.histograms_every;
    if (!every || (trainer->progress.step + 1) % every)
        return false;
    double now = trainer->progress.elapsed_seconds, before = trainer->progress.histograms_at;
    int64_t turn = (trainer->progress.step + 1) / every;
    return before == 0 || !(turn & (turn - 1)) ||
           now - before >= fmax(HISTOGRAM_SECONDS, now * HISTOGRAM_SHARE_OF_RUN) ||
           recipe_given(&trainer->recipe, "log.histograms_every");
}

/* A unit that fired for no row of the batch gets no gradient for its bias. The bias is the layer's
 * last parameter. */
static void log_dead_units(Trainer *trainer, size_t layer)
{
    const Learner *learner = &trainer->learner;
    const Parameters *parameters = &learner->model.parameters;
    const Parameter *bias = NULL;
    for (size_t i = 0; i < parameters->count; i++)
        if (parameters->items[i]->layer == layer &&
            text_ends_with(parameters->items[i]->name.text, ".bias"))
            bias = parameters->items[i];
    if (!bias || layer + 1 == parameters->layer_count || learner->batch.shape.tokens ||
        learner->batch.rows < ROWS_TO_TELL_DEAD)
        return;
    float gradient[MOST_UNITS];
    size_t units = MIN(tensor_count(&bias->tensor), MOST_UNITS), dead = 0;
    parameters->backend->ops->download(parameters->backend, gradient,
                                       parameters->gradients + bias->offset, units * sizeof(float));
    for (size_t i = 0; i < units; i++)
        dead += gradient[i] == 0;
    Label tag = text_label(TAG_DEAD_UNITS "%s", parameters->layers[layer].name.text);
    trainer_log_scalars(trainer, &(Scalar){tag.text, (double)dead / (double)units}, 1);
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
        Label tag = text_label(TAG_UPDATE_RATIO "%s", layer->name.text);
        trainer_log_scalars(trainer, &(Scalar){tag.text, sqrt(moved.change / moved.weight)}, 1);
        log_dead_units(trainer, i);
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
    double began = machine_clock();
    bool ok =
        leader_send(&trainer->leader, (RankMessage){MESSAGE_GRADIENT, .step = step}, &error) &&
        updater_load_batch(&trainer->updater, step, &error);
    trainer->run->status.facts.data_seconds += machine_clock() - began;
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

void trainer_step_optimizer(Trainer *trainer, int64_t count, const double *rates, bool measure)
{
    Updater *updater = &trainer->updater;
    double limit = trainer->recipe.optimizer.clip_norm;
    RankMessage message = {MESSAGE_APPLY, .step = count, .measures = measure,
                           .gradient_scale =
                               limit > 0 ? fmin(1, limit / (updater->gradient.norm + 1e-6)) : 1};
    for (size_t i = 0; i < updater->groups.count; i++) {
        message.rates[i] = rates[i];
        message.idle[i] = updater->groups.items[i].idle;
    }
    /* The gradient is complete, so the update is valid even if a rank has died since. The next
     * message then fails the run, which is saved with this update in it unless the optimizer is
     * sharded. */
    leader_send(&trainer->leader, message, &(Error){0});
    updater_apply(updater, &(OptimizerStep){message.step, rates, message.gradient_scale,
                                            measure ? updater->layer_update_sizes : NULL});
}

static bool skips_spike(Trainer *trainer)
{
    const GradientStats *gradient = &trainer->updater.gradient;
    SpikeWindow *spikes = &trainer->progress.spikes;
    double deviations = trainer->recipe.train.skip_spikes;
    if (deviations == 0 || !spikes_judge(spikes, gradient->loss, gradient->norm, deviations))
        return false;
    if (spikes->skipped <= SKIPS_ALL_TOLD || spikes->skipped % SKIPS_BETWEEN_NOTES == 0)
        live_run_tell(trainer->run, trainer->progress.step + 1, TAG_NOTE,
                      "skipped a spike (%" PRId64 " so far): loss %s, gradient norm %s",
                      spikes->skipped, number_brief(gradient->loss).text,
                      number_brief(gradient->norm).text);
    return true;
}

void trainer_apply_gradient(Trainer *trainer)
{
    Progress *progress = &trainer->progress;
    const Updater *updater = &trainer->updater;
    bool finite = gradient_is_finite(&updater->gradient), moves = finite && !skips_spike(trainer),
         measure = moves && histograms_due(trainer);
    callbacks_notify(trainer, BEFORE_UPDATE);
    double rates[GROUP_LIMIT] = {0};
    for (size_t i = 0; i < updater->groups.count; i++)
        rates[i] = trainer_scheduled_rate(trainer, &updater->groups.items[i]) *
                   updater->groups.items[i].manual;
    if (moves)
        trainer_step_optimizer(trainer, progress->step + 1 - progress->skipped, rates, measure);
    progress->skipped += !moves;
    if (finite && updater->plan.epoch_steps) {
        metric_sums_add_batch(&trainer->validator.epoch, &trainer->learner);
        row_scores_add(&trainer->validator.row_scores, &trainer->learner);
    }
    progress->skipped_in_a_row = finite ? 0 : progress->skipped_in_a_row;

    progress_advance(progress, updater->gradient.loss, trainer->learner.batch.rows);
    progress->tokens += (int64_t)token_total(trainer->learner.tokens);
    log_update(trainer, rates);
    if (measure)
        log_layers(trainer);
}

void trainer_set_batch_aside(Trainer *trainer)
{
    if (!trainer->learner.batch_update)
        return;
    json_decref(trainer->earlier_batch);
    trainer->earlier_batch = batch_report(&trainer->learner, "");
}

bool trainer_store_batch(Trainer *trainer, const char *reason, Error *error)
{
    json_t *batch = trainer->learner.batch_update ? batch_report(&trainer->learner, reason)
                                                  : json_incref(trainer->earlier_batch);
    bool ok = batch ? batches_store(trainer->run->path.text, batch, error)
                    : error_input(error, "the run has made no update since it was started");
    json_decref(batch);
    return ok;
}
