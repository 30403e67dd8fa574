#include "engine/learner/learner.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/models/base_weights.h"
#include "engine/nn/lora.h"

#define LONGEST_BATCH 1.5 /* relative to a typical batch */
#define ROOMY_SHARE 0.8

/*
 * The memory for activations and batches. Text batches vary in length, so this allows for the
 * longest.
 */
static double row_bytes(const Learner *learner)
{
    const Model *model = &learner->model;
    const BatchShape *shape = &learner->source.shape;
    double pass_rows = (double)MAX(MIN(learner->micro_rows, learner->capacity),
                                   MIN(learner_eval_micro_rows(learner), EVAL_BATCH_ROWS));
    double longest =
        model->family->token_floats
            ? fmin(LONGEST_BATCH, (double)shape->tokens / (double)MAX(shape->usual_tokens, 1))
            : 1;
    if (model->family->generate) /* one conversation can be longer than a usual batch */
        longest =
            fmax(longest, 1 + ((double)shape->predicted / (double)MAX(shape->usual_tokens, 1) - 1) /
                                  pass_rows);
    return (longest * pass_rows * (double)model_activations(model, shape) +
            (double)learner->capacity * (double)(shape->features + shape->fields + shape->tokens +
                                                 2 * model->outputs + 6)) *
           sizeof(float);
}

static const char *remedy(const Learner *learner, bool rows_are_larger)
{
    const Recipe *recipe = learner->source.recipe;
    if (rows_are_larger)
        return learner->micro_rows > 1 ? "lower train.batch_size and raise train.accumulate"
                                       : "lower data.max_tokens";
    return !*recipe->model.pretrained ? "make the model smaller"
           : recipe->lora.rank        ? "name a smaller model in model.pretrained"
                                      : "train adapters alone with lora.rank=16";
}

/*
 * Checks that the model fits in the device's memory, turning on recomputation if memory is short.
 * `copies` of the weights are still to be allocated; if that is not 0, so is any LoRA base.
 * `trains` is false if there will be no backward pass.
 */
static bool check_memory(Learner *learner, size_t copies, bool trains, Error *error)
{
    Model *model = &learner->model;
    const Parameters *parameters = &model->parameters;
    bool mixed = backend_dtype(learner->backend) == FLOAT_BF16;
    double of_weights =
        (double)parameters_size(parameters) * ((double)copies + (copies && mixed ? 0.5 : 0)) *
            sizeof(float) +
        (copies ? lora_base_bytes(parameters, base_dtype(learner->source.config), mixed) : 0);
    double room = learner->backend->ops->available_bytes(learner->backend);
    if (!model->recomputes && model->family->token_floats &&
        (!trains || of_weights + row_bytes(learner) > ROOMY_SHARE * room)) {
        model->recomputes = true;
        source_note(
            &learner->source,
            "memory is short, so each block is computed again for its gradient (train.recompute)");
    }
    double of_rows = row_bytes(learner);
    return of_weights + of_rows <= room ||
           error_input(
               error,
               "a model of %s parameters needs about %s of memory here, and %s has %s free; %s",
               number_count((double)(parameters->trained + lora_base_count(parameters))).text,
               number_bytes(of_weights + of_rows).text, learner->backend->device.text,
               number_bytes(room).text, remedy(learner, of_rows > of_weights && of_weights < room));
}

static bool load_base(Learner *learner, const Recipe *recipe, Error *error)
{
    Model *model = &learner->model;
    return !model->parameters.base_count ||
           (model->family->load_base(model, &learner->source, error) &&
            base_identify(&model->parameters, &learner->source, error)) ||
           recipe_blame(recipe, "model.pretrained", error);
}

static void free_batches(Learner *learner)
{
    Backend *backend = learner->backend;
    float **device[] = {&learner->device_parts, &learner->device_outputs,
                        &learner->device_token_results};
    float **host[] = {&learner->losses, &learner->parts, &learner->token_results,
                      &learner->outputs};
    if (backend)
        backend->ops->wait(backend); /* after a failure, downloads may still be pending */
    for (size_t i = 0; backend && i < COUNT_OF(device); *device[i++] = NULL)
        backend->ops->release(backend, *device[i]);
    for (size_t i = 0; i < COUNT_OF(host); *host[i++] = NULL)
        free(*host[i]);
    batch_free(&learner->batch);
    batch_free(&learner->prefetched);
    learner->batch = learner->prefetched = (Batch){0};
}

static bool allocate_batches(Learner *learner, Error *error)
{
    const Model *model = &learner->model;
    const Source *source = &learner->source;
    size_t rows = learner->capacity;
    return batch_init(&learner->batch, source->shape, rows, error) &&
           (!learner->backend->asynchronous ||
            batch_init(&learner->prefetched, source->shape, rows, error)) &&
           (learner->losses = memory_array(rows, sizeof(float), error)) &&
           (learner->parts = memory_array(rows, model->part_count * sizeof(float), error)) &&
           (learner->outputs = memory_array(rows, model->outputs * sizeof(float), error)) &&
           (learner->token_results =
                memory_array(rows, 3 * source->shape.predicted * sizeof(float), error)) &&
           (learner->device_token_results =
                backend_floats(learner->backend, rows * 3 * source->shape.predicted, error)) &&
           (learner->device_parts =
                backend_floats(learner->backend, rows * model->part_count, error)) &&
           (learner->device_outputs =
                backend_floats(learner->backend, rows * model->outputs, error));
}

/*
 * The pretrained weights are inspected only once the model is known to fit, because that may
 * download them.
 */
static bool lay_out(Learner *learner, const Recipe *recipe, size_t copies, bool trains,
                    Error *error)
{
    Model *model = &learner->model;
    Source *source = &learner->source;
    for (;;) {
        bool changed = false;
        if (!model_build(model, recipe, learner->supplied.family, source, error) ||
            !check_memory(learner, copies, trains, error))
            return false;
        if (learner->is_new && *recipe->model.pretrained && model->family->correct_config &&
            !model->family->correct_config(model, source, &changed, error))
            return recipe_blame(recipe, "model.pretrained", error);
        if (!changed)
            return true;
        model_free(model);
    }
}

bool learner_build(Learner *learner, const Recipe *recipe, size_t batch_rows, size_t more_copies,
                   Error *error)
{
    Model *model = &learner->model;
    learner->capacity = MAX(batch_rows, EVAL_BATCH_ROWS);
    learner->tape = (Tape){.backend = learner->backend};
    learner->micro_rows = (size_t)recipe->train.batch_size;
    return lay_out(learner, recipe, 2 + more_copies, batch_rows > 0, error) &&
           parameters_allocate(&model->parameters, learner->backend, error) &&
           load_base(learner, recipe, error) && allocate_batches(learner, error);
}

bool learner_resize(Learner *learner, const Recipe *recipe, size_t batch_rows, Error *error)
{
    size_t capacity = MAX(batch_rows, EVAL_BATCH_ROWS),
           micro_rows = (size_t)recipe->train.batch_size;
    bool grows = capacity > learner->capacity || micro_rows > learner->micro_rows;
    bool same = capacity == learner->capacity && learner->device_outputs;
    learner->micro_rows = micro_rows;
    learner->capacity = capacity;
    learner->batch_update = same ? learner->batch_update : 0;
    if (!same)
        free_batches(learner);
    return (!grows || check_memory(learner, 0, true, error)) &&
           (same || allocate_batches(learner, error));
}

static void forget_class_weights(Learner *learner)
{
    if (learner->backend)
        learner->backend->ops->release(learner->backend,
                                       (float *)learner->model.criterion.class_weights);
    free(learner->class_weights);
    learner->model.criterion.class_weights = learner->class_weights = NULL;
}

bool learner_weigh_classes(Learner *learner, const Recipe *recipe, Error *error)
{
    const NumberList *given = &recipe->loss.class_weights;
    const Task *task = &learner->source.task;
    size_t classes = task_classes(task);
    forget_class_weights(learner);
    if (!given->count && !recipe->loss.balanced)
        return true;
    if (given->count ? given->count != classes : !task->counts) {
        error_set(error, ERROR_INPUT, "needs %s",
                  given->count ? text_label("%zu numbers, one for each class", classes).text
                               : "stored examples to count");
        return recipe_blame(recipe, given->count ? "loss.class_weights" : "loss.balanced", error);
    }
    float *device = backend_floats(learner->backend, classes, error);
    learner->model.criterion.class_weights = device;
    if (!device || !(learner->class_weights = memory_array(classes, sizeof(float), error)))
        return false;
    double rows = 0;
    for (size_t i = 0; !given->count && i < classes; i++)
        rows += task->counts[i];
    for (size_t i = 0; i < classes; i++)
        learner->class_weights[i] =
            (float)(given->count ? given->items[i]
                                 : rows / ((double)classes * fmax(1, task->counts[i])));
    learner->backend->ops->upload(learner->backend, device, learner->class_weights,
                                  classes * sizeof(float));
    return true;
}

void learner_free(Learner *learner)
{
    Backend *backend = learner->backend;
    free_batches(learner);
    forget_class_weights(learner);
    free(learner->translations.rows);
    tape_free(&learner->tape);
    model_free(&learner->model);
    source_close(&learner->source);
    backend_close(backend);
    *learner = (Learner){0};
}
