#include "engine/learner/learner.h"

#include <stdlib.h>

#include "engine/base/number.h"

static bool check_room(const Learner *learner, size_t more_copies, Error *error)
{
    const Model *model = &learner->model;
    const BatchShape *shape = &learner->source.shape;
    double pass_rows = (double)MAX(MIN(learner->micro_rows, learner->capacity),
                                   MIN(learner_eval_micro_rows(learner), EVAL_BATCH_ROWS));
    double of_weights =
        (double)parameters_size(&model->parameters) * (double)(2 + more_copies) * sizeof(float);
    double of_rows =
        (pass_rows * (double)model_activations(model, shape) +
         (double)learner->capacity *
             (double)(shape->features + shape->fields + shape->tokens + 2 * model->outputs + 6)) *
        sizeof(float);
    double room = learner->backend->ops->room(learner->backend);
    return of_weights + of_rows <= room ||
           error_input(
               error,
               "a model of %s parameters needs about %s of memory here, and %s has %s free; %s",
               number_count((double)model->parameters.trained).text,
               number_bytes(of_weights + of_rows).text, learner->backend->device.text,
               number_bytes(room).text,
               of_rows > of_weights ? "lower train.batch_size and raise train.accumulate"
                                    : "make the model smaller");
}

bool learner_build(Learner *learner, const Recipe *recipe, size_t batch_rows, size_t more_copies,
                   Error *error)
{
    Model *model = &learner->model;
    const Source *source = &learner->source;
    size_t rows = learner->capacity = MAX(batch_rows, EVAL_BATCH_ROWS);
    learner->tape = (Tape){.backend = learner->backend};
    learner->micro_rows = (size_t)recipe->train.batch_size;
    return model_build(model, recipe, learner->supplied.family, source, error) &&
           check_room(learner, more_copies, error) &&
           parameters_allocate(&model->parameters, learner->backend, error) &&
           batch_init(&learner->batch, source->shape, rows, error) &&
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

bool learner_weigh_classes(Learner *learner, const Recipe *recipe, Error *error)
{
    const NumberList *given = &recipe->loss.class_weights;
    const Task *task = &learner->source.task;
    size_t classes = task_classes(task);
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
    if (backend) {
        backend->ops->wait(backend); /* after a failure, results may still be on their way */
        backend->ops->release(backend, learner->device_parts);
        backend->ops->release(backend, learner->device_outputs);
        backend->ops->release(backend, learner->device_token_results);
        backend->ops->release(backend, (float *)learner->model.criterion.class_weights);
    }
    free(learner->class_weights);
    free(learner->losses);
    free(learner->translations.rows);
    free(learner->parts);
    free(learner->token_results);
    free(learner->outputs);
    batch_free(&learner->batch);
    batch_free(&learner->prefetched);
    tape_free(&learner->tape);
    model_free(&learner->model);
    source_close(&learner->source);
    backend_close(backend);
    *learner = (Learner){0};
}
