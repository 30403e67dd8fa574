#include "engine/learner/updater.h"

#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/random.h"

static IdLayout layout_of(const Updater *updater)
{
    const Source *source = &updater->learner->source;
    IdLayout layout = {source->shape.ids, source->shape.fields, source->field_starts,
                       updater->plan.batch_rows, source->shape.tokens};
    if (!source->field_starts) { /* then all of an example's ids count as one field */
        layout.tokens += layout.fields;
        layout.fields = 0;
    }
    return layout;
}

static bool open_optimizer(Updater *updater, Error *error)
{
    Parameters *parameters = &updater->learner->model.parameters;
    IdLayout layout = layout_of(updater);
    updater->optimizer_rows = layout.batch_rows;
    updater->learner->sharding = &updater->optimizer.sharding;
    size_t layers = parameters->layer_count;
    return (updater->gradient.layer_squares = memory_array(layers, sizeof(double), error)) &&
           (updater->layer_update_sizes = memory_array(layers, sizeof(UpdateSize), error)) &&
           optimizer_init(&updater->optimizer, updater->recipe, &layout, &updater->groups,
                          parameters, updater->learner->ranks, error);
}

/* A new run's recipe records the precision that suits its device, so that a resume keeps it. */
static bool open_backend(Learner *learner, Recipe *recipe, const LearnerSetup *setup, Error *error)
{
    bool is_free = learner->is_new && !recipe_given(recipe, "precision");
    learner->backend =
        backend_open(setup->device, is_free ? PRECISION_SUITED : precision_named(recipe->precision),
                     setup->threads, error);
    return learner->backend &&
           (!is_free || learner->backend->precision != PRECISION_BF16 ||
            recipe_set(recipe, "precision", "bf16", "the default on this GPU", error));
}

bool updater_open(Updater *updater, Learner *learner, Recipe *recipe, const LearnerSetup *setup,
                  Error *error)
{
    *updater = (Updater){.learner = learner, .recipe = recipe};
    SourceCache *cache = learner->supplied.cache;
    learner->is_new = !setup->earlier;
    if (!open_backend(learner, recipe, setup, error) ||
        !(cache ? source_cache_lend(cache, &learner->source, recipe, setup->earlier,
                                    setup->listener, error)
                : source_open(&learner->source, recipe, learner->supplied.source, setup->earlier,
                              setup->listener, error)) ||
        !model_fill_data_defaults(recipe, &learner->source, error) ||
        !plan_make(&updater->plan, recipe, &learner->source.train, error))
        return false;
    source_set_phase(&learner->source, "building the model");
    /* With a monitor, the run keeps a copy of its best weights. */
    size_t copies = optimizer_copies(recipe) + (*recipe->eval.monitor != 0);
    return learner_build(learner, recipe, updater->plan.batch_rows, copies, error) &&
           open_optimizer(updater, error) &&
           (!learner->ranks || (updater->work = memory_array((size_t)learner->ranks->size,
                                                             sizeof(RankWork), error))) &&
           updater_configure(updater, error);
}

static bool resize_optimizer(Updater *updater, Error *error)
{
    IdLayout layout = layout_of(updater);
    if (layout.batch_rows <= updater->optimizer_rows)
        return true;
    bool ok = optimizer_resize(&updater->optimizer, &layout, error);
    updater->optimizer_rows = ok ? layout.batch_rows : 0;
    return ok;
}

bool updater_configure(Updater *updater, Error *error)
{
    Learner *learner = updater->learner;
    Recipe *recipe = updater->recipe;
    Plan *plan = &updater->plan;
    updater->prefetched_update = 0;
    if (!plan_make(plan, recipe, &learner->source.train, error) ||
        !model_configure(&learner->model, recipe, &learner->source.task, error) ||
        !learner_weigh_classes(learner, recipe, error) ||
        !learner_resize(learner, recipe, plan->batch_rows, error) ||
        !resize_optimizer(updater, error) ||
        !groups_resolve(&updater->groups, recipe, &learner->model.parameters, error))
        return false;
    updater->schedule =
        schedule_plan(recipe, plan->scheduled_steps, plan->by_epochs ? plan->shift : 0);
    return true;
}

void updater_free(Updater *updater)
{
    if (updater->learner)
        ranks_leave_gpus(updater->learner->ranks);
    free(updater->gradient.layer_squares);
    free(updater->layer_update_sizes);
    free(updater->work);
    plan_free(&updater->plan);
    optimizer_free(&updater->optimizer);
}

double updater_scheduled_rate(const Updater *updater, const Group *group, int64_t finished)
{
    return group->base_lr * group->plateau *
           schedule_factor(&updater->schedule, finished, group->base_lr);
}

/* A clock that stops while this rank waits for others. */
static double working_clock(const Updater *updater)
{
    const Ranks *ranks = updater->learner->ranks;
    return machine_clock() - (ranks ? ranks->waited : 0);
}

static bool fill_batch(Updater *updater, int64_t finished, Batch *batch, Error *error)
{
    const Source *source = &updater->learner->source;
    plan_draw(&updater->plan, &source->train, (uint64_t)updater->recipe->seed, finished, batch);
    return source_fill(source, &source->train, batch, error);
}

/* Fills the next batch while an asynchronous device computes. A failure is ignored here, because
 * updater_load_batch then fills that batch again, and reports it. */
static void prefetch(Updater *updater, int64_t finished)
{
    Learner *learner = updater->learner;
    bool ready = learner->backend->asynchronous && finished < updater->plan.steps &&
                 fill_batch(updater, finished, &learner->prefetched, &(Error){0});
    updater->prefetched_update = ready ? finished + 1 : 0;
}

bool updater_load_batch(Updater *updater, int64_t finished, Error *error)
{
    Learner *learner = updater->learner;
    double began = working_clock(updater);
    bool ok = true;
    if (updater->prefetched_update == finished + 1) {
        Batch spare = learner->batch;
        learner->batch = learner->prefetched;
        learner->prefetched = spare;
        updater->prefetched_update = 0;
    } else {
        ok = fill_batch(updater, finished, &learner->batch, error);
    }
    double seconds = working_clock(updater) - began;
    updater->own_work.seconds += seconds;
    updater->own_work.data_seconds += seconds;
    learner->batch_update = 0;
    return ok;
}

void updater_find_touched_rows(Updater *updater)
{
    const Batch *batch = &updater->learner->batch;
    Optimizer *optimizer = &updater->optimizer;
    TouchedRows *rows = &optimizer->rows;
    if (!rows->backend)
        return;
    optimizer_clear_rows(optimizer, true);
    rows_begin(rows);
    for (size_t field = 0; field < rows->fields; field++) {
        for (size_t row = 0; batch->shape.tokens && row < batch->rows; row++)
            rows_add(rows, batch_tokens(batch, row), token_total(batch->lengths[row]), 1);
        if (!batch->shape.tokens)
            rows_add(rows, batch->ids + field, batch->rows * batch->shape.fields / rows->fields,
                     rows->fields);
        rows_end_field(rows, field);
    }
}

static double gradient_norm(Updater *updater)
{
    double *squares = updater->gradient.layer_squares, total = 0;
    optimizer_collect_squares(&updater->optimizer, squares);
    for (size_t i = 0; i < updater->learner->model.parameters.layer_count; i++)
        total += squares[i];
    return sqrt(total);
}

/*
 * Starts an all-gather of each rank's RankWork. It completes in learner_collect, together with the
 * batch's losses, so it needs no wait of its own.
 */
static void gather_work(Updater *updater)
{
    Ranks *ranks = updater->learner->ranks;
    if (!ranks)
        return;
    memset(updater->work, 0, (size_t)ranks->size * sizeof(RankWork));
    updater->work[ranks->rank] = updater->own_work;
    ranks_all_gather(ranks, updater->work, (size_t)ranks->size * sizeof(RankWork));
}

/* SAM and Helen replace the gradient with one taken after an ascent step, with the same dropout
 * masks. The reported loss stays that of the first pass. */
static bool sam_gradient(Updater *updater, uint64_t dropout_key, Error *error)
{
    Learner *learner = updater->learner;
    sam_ascend(&updater->optimizer);
    bool ok = learner_gradient(learner, dropout_key, true, error) &&
              optimizer_all_reduce_rows(&updater->optimizer, learner->ranks, error);
    sam_restore(&updater->optimizer);
    optimizer_request_squares(&updater->optimizer);
    learner->backend->ops->wait(learner->backend);
    updater->gradient.norm = gradient_norm(updater);
    return ok && tape_check(&learner->tape, error);
}

bool updater_gradient(Updater *updater, int64_t finished, Error *error)
{
    Learner *learner = updater->learner;
    GradientStats *gradient = &updater->gradient;
    double began = working_clock(updater), flops = learner->backend->matmul_flops;
    uint64_t key = random_key((uint64_t)updater->recipe->seed, RANDOM_DROPOUT, (uint64_t)finished);
    updater_find_touched_rows(updater);
    if (!sharding_fetch_rows(&updater->optimizer.sharding, &updater->optimizer.rows, error) ||
        !learner_gradient(learner, key, false, error) ||
        !optimizer_all_reduce_rows(&updater->optimizer, learner->ranks, error))
        return false;
    optimizer_request_squares(&updater->optimizer);
    learner->backend->ops->flush(learner->backend);
    prefetch(updater, finished + 1);
    gather_work(updater);
    if (!learner_collect(learner, error)) /* the only wait for the device in an update */
        return false;
    gradient->norm = gradient_norm(updater);
    if (!ranks_check(learner->ranks, error))
        return false;
    gradient->loss = learner_loss(learner);
    for (size_t i = 0; i < learner->model.part_count; i++)
        gradient->parts[i] = learner_part(learner, i);
    if (updater->optimizer.ascent && gradient_is_finite(gradient) &&
        !sam_gradient(updater, key, error))
        return false;
    updater->own_work.seconds += working_clock(updater) - began;
    updater->own_work.forward_seconds = learner->forward_seconds;
    learner->batch_update = finished + 1;
    updater->own_work.matmul_flops += learner->backend->matmul_flops - flops;
    updater->own_work.examples += (double)learner->own_rows;
    return true;
}

static void share_processors(Updater *updater)
{
    Learner *learner = updater->learner;
    Backend *backend = learner->backend;
    if (backend->threads == 1 || backend->asynchronous)
        return;
    contention_add(&updater->contention, (double)learner->own_rows,
                   updater->own_work.seconds - updater->counted_seconds, machine_preemptions);
    updater->counted_seconds = updater->own_work.seconds;
    if (backend->serial != updater->contention.serial)
        backend_set_serial(backend, updater->contention.serial);
}

void updater_apply(Updater *updater, const OptimizerStep *step)
{
    double began = working_clock(updater);
    optimizer_step(&updater->optimizer, step);
    parameters_commit_statistics(&updater->learner->model.parameters);
    parameters_update_averages(&updater->learner->model.parameters, step->count);
    updater->learner->backend->ops->flush(updater->learner->backend);
    double seconds = working_clock(updater) - began;
    updater->own_work.seconds += seconds;
    updater->own_work.optimizer_seconds += seconds;
    share_processors(updater);
}
