/* A run's model as files that other programs load. */
#include "engine/formats/run_files.h"
#include "engine/nn/weights.h"
#include "engine/predict/predictor.h"

/* For a model with no standard format: writes its weights, its data encoding and its recipe. */
static bool export_plainly(const Predictor *predictor, const char *run, const char *folder,
                           Error *error)
{
    return weights_write(&predictor->learner.model.parameters, path_join(folder, RUN_MODEL).text,
                         error) &&
           file_copy(path_join(run, RUN_ASSETS).text, path_join(folder, "data.json").text, error) &&
           file_copy(path_join(run, RUN_RECIPE).text, path_join(folder, RUN_RECIPE).text, error);
}

static bool fill_folder(Predictor *predictor, const char *run, const char *folder,
                        ExportChoice choice, Error *error)
{
    Model *model = &predictor->learner.model;
    Source *source = &predictor->learner.source;
    const ModelFamily *family = model->family;
    if (choice.format == EXPORT_GGUF)
        return family->export_as(model, source, path_join(folder, "model.gguf").text, EXPORT_GGUF,
                                 choice.dtype, error);
    return (!source->kind->export || source->kind->export(source, folder, error)) &&
           (family->export_as
                ? family->export_as(model, source, folder, choice.format, choice.dtype, error)
            : family->export ? family->export(model, source, folder, error)
                             : export_plainly(predictor, run, folder, error));
}

bool predictor_can_export(const Predictor *predictor, ExportChoice choice, Error *error)
{
    const Model *model = &predictor->learner.model;
    if (!model->family->export_as && (choice.format != EXPORT_MERGED || choice.dtype != FLOAT_32))
        return error_input(error,
                           "only a language model is written as peft or gguf, or in 16 bits");
    if (choice.format == EXPORT_PEFT && !model->parameters.base_count)
        return error_input(
            error,
            "the run trained every weight, so it has no adapters for PEFT; give --format merged");
    return choice.format != EXPORT_PEFT || choice.dtype == FLOAT_32 ||
           error_input(error, "adapters stay in 32 bits; --dtype is for merged and gguf");
}

bool predictor_export(Predictor *predictor, const char *run, const char *path, ExportChoice choice,
                      Error *error)
{
    Learner *learner = &predictor->learner;
    if (!predictor_can_export(predictor, choice, error))
        return false;
    if (choice.format == EXPORT_GGUF && !path_is_folder(path))
        return learner->model.family->export_as(&learner->model, &learner->source, path,
                                                EXPORT_GGUF, choice.dtype, error);
    return fill_folder(predictor, run, path, choice, error);
}
