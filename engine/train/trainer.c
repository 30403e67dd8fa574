#include "engine/train/trainer.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/run/directory.h"

static_assert((int)GROUP_LIMIT <= (int)MOST_GROUPS, "the status must hold every group");

static const char RECIPE_HEADING[] =
    "# The settings of this run. Editing them changes nothing: use `stoker resume --set`.\n";

static void hear_phase(void *trainer, const char *phase)
{
    trainer_set_phase(trainer, phase);
}

static bool build_layer_figures(LayerFigures *layers, const Parameters *parameters, Error *error)
{
    size_t count = parameters->layer_count;
    return (layers->squares = memory_array(count, sizeof(double), error)) &&
           (layers->update_sizes = memory_array(count, sizeof(UpdateSize), error));
}

static bool build_scoring(Trainer *trainer, Error *error)
{
    const Source *source = &trainer->learner.source;
    const Model *model = &trainer->learner.model;
    const Recipe *recipe = &trainer->recipe;
    if (!evaluator_init(&trainer->evaluator, recipe, &source->task, error))
        return false;
    if (!source->valid.rows) {
        if (*recipe->eval.monitor && !text_among(recipe->eval.monitor, "loss|train_loss")) {
            error_set(error, ERROR_INPUT,
                      "with no validation data, only \"loss\" can be monitored");
            return recipe_blame(recipe, "eval.monitor", error);
        }
        monitor_parse(&trainer->evaluator.monitor, "train_loss", recipe->eval.mode, error);
    }
    size_t ranked = trainer->evaluator.metrics.needs_scores ? source->train.rows : 0;
    return metric_sums_init(&trainer->epoch, &source->task, model->outputs, ranked, error) &&
           (!*recipe->eval.monitor ||
            (trainer->best_weights =
                 memory_array(parameters_size(&model->parameters), sizeof(float), error)));
}

bool trainer_build(Trainer *trainer, const char *device, int threads, const json_t *earlier,
                   Error *error)
{
    Learner *learner = &trainer->learner;
    Recipe *recipe = &trainer->recipe;
    if (!(learner->backend =
              backend_open(device, precision_named(recipe->precision), threads, error)) ||
        !source_open(&learner->source, recipe, learner->supplied.source, earlier,
                     (PhaseListener){hear_phase, trainer}, error) ||
        !plan_make(&trainer->plan, recipe, &learner->source.train, error))
        return false;
    trainer_set_phase(trainer, "building the model");
    size_t copies = optimizer_copies(&recipe->optimizer) + (*recipe->eval.monitor != 0);
    return learner_build(learner, recipe, trainer->plan.batch_rows, copies, error) &&
           learner_weigh_classes(learner, recipe, error) && build_scoring(trainer, error) &&
           build_layer_figures(&trainer->layers, &learner->model.parameters, error) &&
           optimizer_init(&trainer->optimizer, &learner->source, trainer->plan.batch_rows,
                          &trainer->groups, &learner->model.parameters, error) &&
           trainer_configure(trainer, error) && callbacks_open(&trainer->callbacks, error);
}

bool trainer_configure(Trainer *trainer, Error *error)
{
    Learner *learner = &trainer->learner;
    if (!plan_make(&trainer->plan, &trainer->recipe, &learner->source.train, error) ||
        !groups_resolve(&trainer->groups, &trainer->recipe, &learner->model.parameters, error))
        return false;
    trainer->others_have_recipe = false;
    trainer->schedule = schedule_plan(&trainer->recipe.schedule, trainer->plan.steps);
    text_printable(trainer->status.note, sizeof trainer->status.note, trainer->recipe.note);
    return true;
}

void trainer_free(Trainer *trainer)
{
    host_close(&trainer->host);
    callbacks_close(&trainer->callbacks);
    free(trainer->steering.script);
    free(trainer->layers.squares);
    free(trainer->layers.update_sizes);
    free(trainer->best_weights);
    free(trainer->work);
    metric_sums_free(&trainer->epoch);
    plan_free(&trainer->plan);
    ranks_leave_gpus(trainer->learner.ranks);
    optimizer_free(&trainer->optimizer);
    learner_free(&trainer->learner);
    journal_free(&trainer->journal);
    recipe_free(&trainer->recipe);
    buffer_free(&trainer->records);
}

bool trainer_write_settings(Trainer *trainer, Error *error)
{
    Buffer text = {0};
    buffer_add(&text, RECIPE_HEADING);
    recipe_write(&trainer->recipe, &text);
    bool ok = (!text.failed || error_memory(error)) &&
              journal_write(&trainer->journal, trainer->run.text, error) &&
              file_replace(path_join(trainer->run.text, RUN_RECIPE).text, text.data, text.length,
                           FILE_DURABLE, error);
    buffer_free(&text);
    return ok;
}

double trainer_scheduled_rate(const Trainer *trainer, const Group *group)
{
    return group->base_lr * group->plateau *
           schedule_factor(&trainer->schedule, trainer->progress.step, group->base_lr);
}

void trainer_fail(Trainer *trainer, const Error *error)
{
    if (trainer->ending == RUN_FAILED)
        return;
    trainer->ending = RUN_FAILED;
    trainer->failure = *error;
    trainer->failure.kind = ERROR_FAILED;
}
