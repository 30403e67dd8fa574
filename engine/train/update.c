/* One update: draw the batch, take its gradient, check it, clip it, and move the weights. */
#include "engine/base/machine.h"
#include "engine/base/random.h"
#include "engine/train/ranks/leader.h"
#include "engine/train/steer/divergence.h"

/* Unless the recipe says how often: at most two sets a second, and rarer as the run grows. */
#define HISTOGRAM_SECONDS 0.5
#define HISTOGRAM_SHARE_OF_RUN 0.002

static bool histograms_due(const Trainer *trainer)
{
    int64_t every = trainer->recipe.log.histograms_every;
    if (!every || (trainer->progress.step + 1) % every)
        return false;
    double now = trainer->progress.elapsed_seconds, before = trainer->layers.logged_at;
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
        events_histogram(&trainer->records, trainer->progress.step,
                         text_label("grad/%s", layer->name.text).text, &histogram);
        UpdateSize moved = trainer->layers.update_sizes[i];
        Label tag = text_label("update_ratio/%s", layer->name.text);
        trainer_log_scalars(trainer, &(Scalar){tag.text, sqrt(moved.change / moved.weight)}, 1);
    }
    trainer->layers.logged_at = trainer->progress.elapsed_seconds;
}

static void log_update(Trainer *trainer, const double *rates)
{
    const Groups *groups = &trainer->groups;
    const Learner *learner = &trainer->learner;
    Label tags[3 + GROUP_LIMIT + MOST_LOSS_PARTS];
    Scalar scalars[COUNT_OF(tags)] = {{"train/loss", trainer->layers.loss},
                                      {"train/lr", rates[0]},
                                      {"train/grad_norm", trainer->layers.norm}};
    size_t count = 3;
    for (size_t i = 0; groups->count > 1 && i < groups->count; i++, count++) {
        tags[count] = text_label("train/lr/%s", groups->items[i].name);
        scalars[count] = (Scalar){tags[count].text, rates[i]};
    }
    for (size_t i = 0; i < learner->model.part_count && *learner->model.parts[i].name;
         i++, count++) {
        tags[count] = text_label("train/%s", learner->model.parts[i].name);
        scalars[count] = (Scalar){tags[count].text, trainer->layers.parts[i]};
    }
    trainer_log_scalars(trainer, scalars, count);
}

static double gradient_norm(Trainer *trainer)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    LayerFigures *layers = &trainer->layers;
    optimizer_measure(&trainer->optimizer, layers->squares);
    double total = 0;
    for (size_t i = 0; i < parameters->layer_count; i++)
        total += layers->squares[i];
    return sqrt(total);
}

static bool is_finite(const LayerFigures *metrics)
{
    return isfinite(metrics->loss) && isfinite(metrics->norm);
}

static bool fill_batch(Trainer *trainer, int64_t finished, Batch *batch, Error *error)
{
    const Source *source = &trainer->learner.source;
    plan_draw(&trainer->plan, &source->train, (uint64_t)trainer->recipe.seed, finished, batch);
    return source_fill(source, &source->train, batch, error);
}

/* While the device computes. A failure is met again when that update's turn comes. */
static void prepare_upcoming(Trainer *trainer)
{
    int64_t finished = trainer->progress.step + 1;
    bool ready = trainer->learner.backend->asynchronous && finished < trainer->plan.steps &&
                 fill_batch(trainer, finished, &trainer->learner.prefetched, &(Error){0});
    trainer->upcoming_update = ready ? finished + 1 : 0;
}

/* A clock that stands still while this rank waits for others. */
static double working_clock(const Trainer *trainer)
{
    return machine_clock() - (trainer->learner.ranks ? trainer->learner.ranks->waited : 0);
}

/* It travels with the update's results. */
static void report_work(Trainer *trainer)
{
    Ranks *ranks = trainer->learner.ranks;
    if (!ranks)
        return;
    memset(trainer->work, 0, (size_t)ranks->size * sizeof(RankWork));
    trainer->work[ranks->rank] = trainer->own_work;
    ranks_all_gather(ranks, trainer->work, (size_t)ranks->size * sizeof(RankWork));
}

/* SAM and Helen take a second gradient, uphill and with the same masks. The loss stays the first
 * pass's. */
static bool take_gradient(Trainer *trainer, Error *error)
{
    Learner *learner = &trainer->learner;
    uint64_t key = random_key((uint64_t)trainer->recipe.seed, RANDOM_DROPOUT,
                              (uint64_t)trainer->progress.step);
    optimizer_begin(&trainer->optimizer, &learner->batch);
    if (!learner_gradient(learner, key, false, error) ||
        !optimizer_all_reduce_rows(&trainer->optimizer, learner->ranks, error))
        return false;
    prepare_upcoming(trainer);
    trainer->layers.norm = gradient_norm(trainer); /* the update's one wait for the device */
    report_work(trainer);
    if (!learner_collect(learner, error))
        return false;
    trainer->layers.loss = learner_loss(learner);
    for (size_t i = 0; i < learner->model.part_count; i++)
        trainer->layers.parts[i] = learner_part(learner, i);
    if (!trainer->optimizer.unmoved || !is_finite(&trainer->layers))
        return true;
    optimizer_climb(&trainer->optimizer);
    bool ok = learner_gradient(learner, key, true, error) &&
              optimizer_all_reduce_rows(&trainer->optimizer, learner->ranks, error);
    optimizer_return(&trainer->optimizer);
    trainer->layers.norm = gradient_norm(trainer);
    return ok && tape_check(&learner->tape, error);
}

void trainer_move(Trainer *trainer, const OptimizerStep *step)
{
    double began = working_clock(trainer);
    optimizer_step(&trainer->optimizer, step);
    parameters_commit_statistics(&trainer->learner.model.parameters);
    trainer->own_work.seconds += working_clock(trainer) - began;
}

static void move_weights(Trainer *trainer, const double *rates, bool measure)
{
    double limit = trainer->recipe.optimizer.clip_norm;
    Order order = {ORDER_MOVE, .step = trainer->progress.step + 1 - trainer->progress.skipped,
                   .gradient_scale =
                       limit > 0 ? fmin(1, limit / (trainer->layers.norm + 1e-6)) : 1};
    for (size_t i = 0; i < trainer->groups.count; i++) {
        order.rates[i] = rates[i];
        order.idle[i] = trainer->groups.items[i].idle;
    }
    orders_give(trainer, order,
                &(Error){0}); /* this update is sound even if the team no longer is */
    trainer_move(trainer, &(OptimizerStep){order.step, rates, order.gradient_scale,
                                           measure ? trainer->layers.update_sizes : NULL});
    if (trainer->plan.epoch_steps)
        learner_tally(&trainer->learner, &trainer->epoch);
    trainer->progress.skipped_in_a_row = 0;
}

static bool draw_batch(Trainer *trainer, Error *error)
{
    Learner *learner = &trainer->learner;
    if (trainer->upcoming_update != trainer->progress.step + 1)
        return fill_batch(trainer, trainer->progress.step, &learner->batch, error);
    Batch spare = learner->batch;
    learner->batch = learner->prefetched;
    learner->prefetched = spare;
    trainer->upcoming_update = 0;
    return true;
}

bool trainer_differentiate(Trainer *trainer, Error *error)
{
    const Backend *backend = trainer->learner.backend;
    double began = working_clock(trainer), flops = backend->matmul_flops;
    if (!draw_batch(trainer, error))
        return false;
    callbacks_notify(trainer, BEFORE_LOSS);
    if (!take_gradient(trainer, error))
        return false;
    callbacks_notify(trainer, AFTER_LOSS);
    trainer->own_work.seconds += working_clock(trainer) - began;
    trainer->own_work.matmul_flops += backend->matmul_flops - flops;
    trainer->own_work.examples += (double)trainer->learner.own_rows;
    return true;
}

bool trainer_update(Trainer *trainer)
{
    Progress *progress = &trainer->progress;
    double started = machine_clock();
    Error error;
    if (!orders_give(trainer, (Order){ORDER_DIFFERENTIATE, .step = progress->step}, &error) ||
        !trainer_differentiate(trainer, &error)) {
        ranks_fail(trainer->learner.ranks, &error);
        trainer_fail(trainer, &error);
        return false;
    }
    bool finite = is_finite(&trainer->layers), measure = finite && histograms_due(trainer);
    if (!finite && !divergence_skips(trainer, trainer->layers.loss))
        return false;
    callbacks_notify(trainer, BEFORE_UPDATE);
    double rates[GROUP_LIMIT] = {0};
    for (size_t i = 0; i < trainer->groups.count; i++)
        rates[i] = trainer_scheduled_rate(trainer, &trainer->groups.items[i]) *
                   trainer->groups.items[i].manual;
    if (finite)
        move_weights(trainer, rates, measure);
    progress->skipped += !finite;

    progress_advance(progress, trainer->layers.loss, trainer->learner.batch.rows);
    progress->tokens += (int64_t)token_total(trainer->learner.tokens);
    trainer->unsaved = true;
    log_update(trainer, rates);
    if (measure)
        log_layers(trainer);
    progress->train_seconds += machine_clock() - started;
    return true;
}
