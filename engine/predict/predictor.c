#include "engine/predict/predictor.h"

#include "engine/nn/weights.h"
#include "engine/recipe/migration.h"
#include "engine/registry.h"
#include "engine/run/control/command.h"
#include "engine/run/directory.h"
#include "engine/train/state/checkpoint.h"

static bool open_source(Predictor *predictor, const PredictorRequest *request, Error *error)
{
    Source *source = &predictor->learner.source;
    Path path = path_join(request->run, RUN_ASSETS);
    json_t *saved = json_read_file(path.text, error);
    bool ok = saved != NULL;
    if (ok && (request->data || request->without_data)) {
        predictor->split = &predictor->read;
        ok = (source_restore(source, &predictor->recipe, saved, error) ||
              error_within(error, "%s", path.text)) &&
             (!request->data ||
              source_read(source, request->data, request->labelled, &predictor->read, error));
        buffer_append(&predictor->warnings, source->warnings.lines.data,
                      source->warnings.lines.length);
    } else if (ok) {
        ok = source_open(source, &predictor->recipe, request->supplied.source, saved,
                         (PhaseListener){0}, error) &&
             source_check_unchanged(source, saved, error) &&
             (source->valid.rows || !request->labelled ||
              error_input(error, "%s has no validation data; name a file to score", request->run));
        predictor->split = source->fold.rows ? &source->fold : &source->valid;
    }
    json_decref(saved);
    return ok;
}

/* The error for a run with no such weights, such as a pruned trial or a run that has just begun. */
static bool explain_no_weights(const char *run, Error *error)
{
    if (!run_is_locked(run))
        return error_input(error, "%s has no such weights", run);
    return error_input(
        error, "%s has saved no such weights yet; `stoker ctl %s checkpoint` saves them", run, run);
}

static bool read_checkpoint(Predictor *predictor, const PredictorRequest *request, Error *error)
{
    Checkpoint checkpoint = {0};
    bool ok = checkpoint_open(&checkpoint, request->run, MAX(request->from, FROM_NEWEST),
                              &predictor->warnings, error) &&
              (checkpoint.state || explain_no_weights(request->run, error));
    const Progress *progress = &checkpoint.progress;
    bool best = request->from < 0 && checkpoint_keeps_best(&checkpoint) && progress->best_step;
    if (ok && request->from == FROM_BEST && !best)
        ok = error_input(error, "%s has no best weights: they need eval.monitor and a validation",
                         request->run);
    predictor->step = best ? progress->best_step : progress->step;
    predictor->validation = best ? progress->best : progress->latest;
    ok = ok && weights_read(&predictor->learner.model.parameters, &checkpoint.file,
                            predictor->step == progress->step ? "" : BEST_PREFIX, error);
    checkpoint_close(&checkpoint);
    return ok;
}

static bool read_weights(Predictor *predictor, const PredictorRequest *request,
                         const RunStatus *status, Error *error)
{
    Path path = path_join(request->run, RUN_MODEL);
    bool ended = status->state == RUN_FINISHED || status->state == RUN_STOPPED;
    if (request->from != FROM_NEWEST || !ended || !path_exists(path.text))
        return read_checkpoint(predictor, request, error);
    Safetensors file;
    bool ok = safetensors_open(&file, path.text, error) &&
              safetensors_verify_if_ours(&file, error) &&
              weights_read(&predictor->learner.model.parameters, &file, "", error);
    safetensors_close(&file);
    predictor->step = *status->monitor && status->best_step ? status->best_step : status->step;
    predictor->validation = status->metrics;
    return ok;
}

static bool override(Recipe *recipe, TextList overrides, Error *error)
{
    for (size_t i = 0; i < overrides.count; i++) {
        if (!recipe_override(recipe, overrides.items[i], error))
            return false;
        if (!text_starts_with(overrides.items[i], "eval.") &&
            !text_starts_with(overrides.items[i], "data.encoding") &&
            !text_starts_with(overrides.items[i], "data.sheet") &&
            !(recipe->lora.rank && text_starts_with(overrides.items[i], "model.pretrained")))
            return error_input(error,
                               "--set %s: only the settings under eval, data.encoding, "
                               "data.sheet and the base of adapters can change here",
                               text_excerpt(overrides.items[i]).text);
    }
    return true;
}

bool predictor_open(Predictor *predictor, const PredictorRequest *request, Error *error)
{
    *predictor = (Predictor){.learner.supplied = request->supplied};
    Recipe *recipe = &predictor->recipe;
    RunStatus status;
    return status_read(request->run, &status, error) &&
           status_needs_model(request->run, &status, "load a model from", error) &&
           recipe_init(recipe, &registry, error) &&
           recipe_read(recipe, path_join(request->run, RUN_RECIPE).text, error) &&
           recipe_migrate(recipe, error) && override(recipe, request->overrides, error) &&
           recipe_finish(recipe, error) &&
           (predictor->learner.backend = backend_open(
                request->device, precision_named(recipe->precision), request->threads, error)) &&
           open_source(predictor, request, error) &&
           learner_build(&predictor->learner, recipe, 0, 0, error) &&
           learner_weigh_classes(&predictor->learner, recipe, error) &&
           read_weights(predictor, request, &status, error);
}

void predictor_close(Predictor *predictor)
{
    split_free(&predictor->read);
    learner_free(&predictor->learner);
    recipe_free(&predictor->recipe);
    buffer_free(&predictor->warnings);
}

bool predictor_evaluator(const Predictor *predictor, Evaluator *evaluator, Error *error)
{
    if (!evaluator_init(evaluator, &predictor->recipe, &predictor->learner.source.task, error))
        return false;
    evaluator_keep_threshold(evaluator, &predictor->validation);
    return true;
}

bool predictor_score(Predictor *predictor, Metrics *metrics, Error *error)
{
    Evaluator evaluator;
    return predictor_evaluator(predictor, &evaluator, error) &&
           evaluator_run(&evaluator, &predictor->learner, predictor->split, metrics, NULL, error);
}
