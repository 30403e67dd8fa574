/* Loads BERT's weights from a pretrained checkpoint, whatever they are called there. */
#include <stdlib.h>

#include "engine/base/names.h"
#include "engine/formats/run_files.h"
#include "engine/formats/weight_file.h"
#include "engine/models/base_weights.h"
#include "engine/models/bert/bert.h"
#include "engine/models/bert/pretrained.h"
#include "engine/models/classes.h"

/* How tensors' names end in TensorFlow and in early PyTorch ports, and how they end in
 * Transformers. */
static const char *const endings[][2] = {
    {".gamma", ".weight"},
    {".beta", ".bias"},
    {".kernel", ".weight"},
    {"_embeddings", "_embeddings.weight"},
    {".output_weights", ".weight"},
    {".output_bias", ".bias"},
    {"output_weights", "classifier.weight"},
    {"output_bias", "classifier.bias"},
};

/* Pairs of tied tensors. A file may store either one of a pair. */
static const char *const tied[][2] = {
    {"embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"},
    {"embeddings.word_embeddings.weight", "vocab_projector.weight"},
    {"cls.predictions.bias", "cls.predictions.decoder.bias"},
};

static Label plain_name(const char *stored)
{
    Label name = text_label("%s", stored);
    for (char *slash = name.text; (slash = strchr(slash, '/'));)
        *slash = '.';
    char *layer = strstr(name.text, "encoder.layer_");
    if (layer)
        layer[strlen("encoder.layer")] = '.';
    const char *rest = name.text;
    while (strchr(rest, '.') &&
           text_among(text_label("%.*s", (int)strcspn(rest, "."), rest).text,
                      "bert|distilbert|roberta|model|module|_orig_mod|0|auto_model"))
        rest = strchr(rest, '.') + 1;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(rest, endings[i][0]))
            return text_label("%.*s%s", (int)(strlen(rest) - strlen(endings[i][0])), rest,
                              endings[i][1]);
    return text_label("%s", rest);
}

typedef struct Import {
    Model *model;
    Source *source;
    WeightFile *file;
    Label *names; /* `names` and `used` have an item for each of the file's tensors */
    bool *used;
    size_t loaded;
    NameList fresh;
    bool of_base; /* only the frozen weights are to be loaded */
    bool has_classifier, for_several_labels;
} Import;

static const ForeignTensor *find_named(Import *import, const char *name)
{
    for (size_t i = 0; i < weight_file_count(import->file); i++) {
        if (text_equal(import->names[i].text, name)) {
            import->used[i] = true;
            return weight_file_tensor(import->file, i);
        }
    }
    return NULL;
}

static const ForeignTensor *find(Import *import, const Parameter *parameter)
{
    Label name = plain_name(parameter->name.text);
    const ForeignTensor *found = find_named(import, name.text);
    for (size_t i = 0; bert_config_ties_words(import->source->config) && i < COUNT_OF(tied); i++) {
        const ForeignTensor *other =
            text_equal(name.text, tied[i][0]) ? find_named(import, tied[i][1]) : NULL;
        found = found ? found : other;
    }
    return found;
}

/* TensorFlow keeps a layer's matrix as [inputs, outputs]. */
static bool is_transposed(const ForeignTensor *stored)
{
    return text_ends_with(stored->name, "kernel");
}

static bool fits(const ForeignTensor *stored, const Parameter *parameter)
{
    const Tensor *tensor = &parameter->tensor;
    if (parameter->role != ROLE_MATRIX)
        return stored->rank == 1 && stored->shape[0] == tensor->columns;
    return stored->rank == 2 && stored->shape[is_transposed(stored)] == tensor->rows &&
           stored->shape[!is_transposed(stored)] == tensor->columns;
}

static bool start_new(Import *import, Parameter *parameter, Error *error)
{
    names_add(&import->fresh, parameter->name.text);
    return parameters_initialize_one(&import->model->parameters, parameter,
                                     (uint64_t)import->source->recipe->seed, error);
}

static bool import_parameter(Import *import, Parameter *parameter, Error *error)
{
    const Bert *bert = import->model->structure;
    const ForeignTensor *stored = find(import, parameter);
    const char *path = weight_file_path(import->file), *name = parameter->name.text;
    bool is_classifier = parameter == bert->classifier.weight || parameter == bert->classifier.bias;
    bool replaced = is_classifier && import->for_several_labels;
    if (stored && fits(stored, parameter) && !replaced) {
        import->has_classifier |= parameter == bert->classifier.weight;
        import->loaded++;
        return (parameter->is_base && !import->of_base) ||
               base_load(&import->model->parameters, parameter, import->file, stored,
                         is_transposed(stored), error);
    }
    if (parameter->layer < bert->head_layer && !stored)
        return error_input(
            error, "%s has no tensor %s; it must hold the whole encoder that its config describes",
            path, name);
    if (parameter->layer < bert->head_layer)
        return error_input(error,
                           "%s: %s is not %zu by %zu, as the config says; the weights need their "
                           "own config.json beside them",
                           path, stored->name, parameter->tensor.rows, parameter->tensor.columns);
    if (stored && parameter == bert->classifier.weight)
        source_note(import->source, "model.pretrained: its classifier is %s, and is replaced",
                    replaced ? "for several labels a row (problem_type)" : "of another size");
    return start_new(import, parameter, error);
}

/* Keeps the classifier that was loaded if it has the data's labels, and otherwise starts a new
 * one. */
static bool match_classifier(Import *import, const char *path, Error *error)
{
    const Bert *bert = import->model->structure;
    Source *source = import->source;
    Parameter *parts[] = {bert->classifier.weight, bert->classifier.bias};
    ClassMatch match;
    bool ok = classes_match(&match, &source->task, path, source->config, error) &&
              (!match.outputs || classes_reorder(import->model, match.outputs, error));
    if (ok)
        source_note(source, "model.pretrained: %s", match.reason.text);
    for (size_t i = 0; ok && !match.outputs && i < COUNT_OF(parts); i++) {
        import->loaded--;
        ok = start_new(import, parts[i], error);
    }
    free(match.outputs);
    return ok;
}

/* Refuses a file whose decoder differs from its embeddings. Transformers would keep both matrices,
 * whatever the config says, but Stoker pre-trains with one. */
static bool check_tied(Import *import, Error *error)
{
    const ForeignTensor *words = find_named(import, tied[0][0]);
    for (size_t i = 0; words && i < COUNT_OF(tied) && text_equal(tied[i][0], tied[0][0]); i++) {
        const ForeignTensor *decoder = find_named(import, tied[i][1]);
        bool equal = true;
        if (decoder && !base_compare(import->file, words, decoder, &equal, error))
            return false;
        if (!equal)
            return error_input(error,
                               "%s: %s differs from the embeddings; Stoker pre-trains with the "
                               "decoder tied to them",
                               weight_file_path(import->file), decoder->name);
    }
    return true;
}

static void report(const Import *import)
{
    NameList skipped = {0};
    for (size_t i = 0; i < weight_file_count(import->file); i++)
        if (!import->used[i] && !strstr(import->names[i].text, "adam_"))
            names_add(&skipped, weight_file_tensor(import->file, i)->name);
    source_note(import->source, "model.pretrained: loaded %zu tensors of %s", import->loaded,
                path_name(weight_file_path(import->file)).text);
    if (skipped.count)
        source_note(import->source, "model.pretrained: skipped %s", skipped.text);
    if (import->fresh.count)
        source_note(import->source, "model.pretrained: left new %s", import->fresh.text);
}

static WeightFile *open_weights(Model *model, Source *source, Path *path, Error *error)
{
    bool is_run;
    *path = path_format("%s", source->recipe->model.pretrained);
    if (model->parameters.base_count)
        return base_open(model, source, &is_run, error);
    return pretrained_find_weights(source, path, error) ? weight_file_open(path->text, error)
                                                        : NULL;
}

static bool load(Model *model, Source *source, bool of_base, Error *error)
{
    Path path;
    Parameters *parameters = &model->parameters;
    Import import = {model, .source = source, .of_base = of_base};
    if (!(import.file = open_weights(model, source, &path, error)))
        return false;
    import.for_several_labels =
        !run_exists(path.text) &&
        text_equal(json_text_at(source->config, "problem_type"), "multi_label_classification");
    size_t count = weight_file_count(import.file);
    bool ok = (import.names = memory_array(count, sizeof(Label), error)) &&
              (import.used = memory_array(count, sizeof(bool), error));
    for (size_t i = 0; ok && i < count; i++)
        import.names[i] = plain_name(weight_file_tensor(import.file, i)->name);
    for (size_t i = 0; ok && i < parameters->base_count + (of_base ? 0 : parameters->count); i++) {
        Parameter *parameter = parameters_any(parameters, i);
        ok = parameter->is_adapter
                 ? parameters_initialize_one(parameters, parameter, (uint64_t)source->recipe->seed,
                                             error)
                 : import_parameter(&import, parameter, error);
    }
    /* A head that Stoker did not train gives the target in its own units, not standardized. */
    const Target *target = &source->task.targets[0];
    if (ok && import.has_classifier && !model->classes && !run_exists(path.text))
        ok = bert_rescale_head(model, 1 / target->deviation, -target->mean / target->deviation,
                               error);
    if (ok && import.has_classifier && source->task.kind == TASK_CLASSIFICATION)
        ok = match_classifier(&import, path.text, error);
    if (ok && !of_base && source->task.kind == TASK_PRETRAINING)
        ok = check_tied(&import, error);
    if (ok && !of_base)
        report(&import);
    free(import.names);
    free(import.used);
    weight_file_close(import.file);
    return ok;
}

bool bert_load_base(Model *model, Source *source, Error *error)
{
    return load(model, source, true, error);
}

bool bert_import(Model *model, Source *source, Error *error)
{
    return load(model, source, false, error);
}
