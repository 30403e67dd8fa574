/* Loads a decoder's weights from a pretrained checkpoint. */
#include <stdlib.h>

#include "engine/base/names.h"
#include "engine/models/base_weights.h"
#include "engine/models/decoder/decoder.h"

static const char HEAD[] = "lm_head.weight";

typedef struct Import {
    Model *model;
    WeightFile *file;
    bool is_run; /* a run's matrices are never transposed */
    Dictionary names;
    const ForeignTensor **tensors; /* for each of the names; NULL once it is used */
} Import;

/* Strips prefixes such as "model.", which a file of the model without its head lacks. */
static const char *plain_name(const char *name)
{
    for (const char *dot;
         (dot = strchr(name, '.')) && text_among(text_label("%.*s", (int)(dot - name), name).text,
                                                 "model|transformer|module|_orig_mod");)
        name = dot + 1;
    return name;
}

static const ForeignTensor *take(Import *import, const char *name)
{
    size_t at = dictionary_find(&import->names, plain_name(name));
    const ForeignTensor *found = at == DICTIONARY_ABSENT ? NULL : import->tensors[at];
    if (found)
        import->tensors[at] = NULL;
    return found;
}

static bool load_parameter(Import *import, Parameter *parameter, Error *error)
{
    const Decoder *d = import->model->structure;
    const Tensor *tensor = &parameter->tensor;
    const char *path = weight_file_path(import->file), *name = parameter->name.text;
    const ForeignTensor *stored = take(import, name),
                        *twin = d->config.tied && parameter == d->words.table ? take(import, HEAD)
                                                                              : NULL;
    stored = stored ? stored : twin;
    if (!stored)
        return error_input(
            error, "%s has no tensor %s; it must hold the whole model that its config describes",
            path, name);
    bool transposed = parameter->is_transposed && !import->is_run;
    if (parameter->role == ROLE_MATRIX
            ? stored->rank != 2 || stored->shape[transposed] != tensor->rows ||
                  stored->shape[!transposed] != tensor->columns
            : stored->rank != 1 || stored->shape[0] != tensor->columns)
        return error_input(error,
                           "%s: %s is not %zu by %zu, as the config says; the weights need their "
                           "own config.json beside them",
                           path, stored->name, tensor->rows, tensor->columns);
    return base_load(&import->model->parameters, parameter, import->file, stored, transposed,
                     error);
}

/*
 * Reports unused tensors, except the masks and rotary frequencies in older files, which follow from
 * the config.
 */
static void report(const Import *import, Source *source)
{
    NameList skipped = {0};
    for (size_t i = 0; i < import->names.count; i++) {
        const char *name = import->names.words[i];
        if (import->tensors[i] && !text_ends_with(name, ".attn.bias") &&
            !text_ends_with(name, "masked_bias") && !text_ends_with(name, "inv_freq"))
            names_add(&skipped, import->tensors[i]->name);
    }
    source_note(source, "model.pretrained: loaded %s%s",
                path_name(weight_file_path(import->file)).text,
                import->model->parameters.base_count ? ", and froze it" : "");
    if (skipped.count)
        source_warn(source, "weights-skipped", "model.pretrained: its config does not use %s",
                    skipped.text);
}

bool decoder_load(Model *model, Source *source, Error *error)
{
    Import import = {.model = model};
    if (!(import.file = base_open(model, source, &import.is_run, error)))
        return false;
    size_t count = weight_file_count(import.file);
    bool ok = (import.tensors = memory_array(count, sizeof(ForeignTensor *), error));
    for (size_t i = 0; ok && i < count; i++) {
        const ForeignTensor *tensor = weight_file_tensor(import.file, i);
        size_t at = dictionary_add(&import.names, plain_name(tensor->name));
        if ((ok = at != DICTIONARY_ABSENT || error_memory(error)))
            import.tensors[at] = tensor;
    }
    const Parameters *parameters = &model->parameters;
    for (size_t i = 0;
         ok && i < (parameters->base_count ? parameters->base_count : parameters->count); i++)
        ok = load_parameter(&import, parameters_any(parameters, i), error);
    if (ok)
        report(&import, source);
    free(import.tensors);
    dictionary_free(&import.names);
    weight_file_close(import.file);
    return ok;
}

static const ForeignTensor *find_in(const WeightFile *file, const char *name)
{
    for (size_t i = 0; i < weight_file_count(file); i++)
        if (text_equal(plain_name(weight_file_tensor(file, i)->name), plain_name(name)))
            return weight_file_tensor(file, i);
    return NULL;
}

/*
 * As in Transformers, the embeddings and the head are tied only if the file has just one of them,
 * or they are equal.
 */
bool decoder_correct_config(Model *model, Source *source, bool *changed, Error *error)
{
    const Decoder *d = model->structure;
    if (!d->config.tied)
        return true;
    bool is_run, equal = true;
    WeightFile *file = base_open(model, source, &is_run, error);
    if (!file)
        return false;
    const ForeignTensor *words = find_in(file, d->words.table->name.text),
                        *head = find_in(file, HEAD);
    bool ok = !words || !head || base_compare(file, words, head, &equal, error);
    weight_file_close(file);
    if (!ok || equal)
        return ok;
    *changed = true;
    source_note(source, "model.pretrained: its lm_head differs from its embeddings, so they are "
                        "not tied, although its config ties them");
    return json_object_set_new(source->config, "tie_word_embeddings", json_false()) == 0 ||
           error_memory(error);
}

bool decoder_import(Model *model, Source *source, Error *error)
{
    return model->parameters.base_count
               ? parameters_initialize(&model->parameters, (uint64_t)source->recipe->seed, error)
               : decoder_load(model, source, error);
}
