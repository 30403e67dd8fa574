#include "engine/learner/initial_weights.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "engine/base/names.h"
#include "engine/formats/run_files.h"
#include "engine/models/classes.h"
#include "engine/nn/weights.h"

static void names_tell(Source *source, const char *what, const NameList *names)
{
    source_note(source, "model.init: %s %zu tensor%s%s%s", what, names->count,
                text_plural(names->count), names->count ? ": " : "", names->text);
}

static bool is_chosen(const Layer *layer, TextList patterns)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], layer->name.text, 0) == 0)
            return true;
    return !patterns.count;
}

static bool check_patterns(const Parameters *parameters, TextList patterns, Error *error)
{
    for (size_t i = 0; i < patterns.count; i++) {
        NameList layers = {0};
        bool matched = false;
        for (size_t l = 0; l < parameters->layer_count; l++) {
            matched |= is_chosen(&parameters->layers[l], (TextList){&patterns.items[i], 1});
            names_add(&layers, parameters->layers[l].name.text);
        }
        if (!matched)
            return error_input(error, "no layer is called \"%s\"; the model has %s",
                               text_excerpt(patterns.items[i]).text, layers.text);
    }
    return true;
}

static bool open_file(Safetensors *file, const char *given, Error *error)
{
    Path path = path_is_folder(given) ? path_join(given, RUN_MODEL) : path_format("%s", given);
    if (path_is_folder(given) && !path_exists(path.text))
        return error_input(error,
                           "%s has no %s; name a run that has ended, or one of its checkpoints",
                           given, RUN_MODEL);
    if (!safetensors_open(file, path.text, error))
        return file->mapping.size
                   ? error_input(error,
                                 "%s is not a whole safetensors file, and no other format is read",
                                 path.text)
                   : false;
    return safetensors_verify_if_ours(file, error);
}

/* The file's tensors that were not loaded, apart from a checkpoint's training state. */
static NameList find_skipped(const Safetensors *file, const TensorSet *loaded)
{
    NameList skipped = {0};
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        bool known = text_equal(name, "__metadata__") ||
                     (*safetensors_metadata(file, "state") &&
                      text_among(text_label("%.*s", (int)strcspn(name, "."), name).text,
                                 "moment1|moment2|best|epoch|rows"));
        for (size_t i = 0; i < loaded->count; i++)
            known |= text_equal(loaded->items[i].name.text, name);
        if (!known)
            names_add(&skipped, name);
    }
    return skipped;
}

/*
 * Warns if `run` encoded its inputs differently, since weights only suit the encoding that they
 * were trained on.
 */
static void compare_encodings(Source *source, const char *run)
{
    json_t *theirs = json_read_file(path_join(run, RUN_ASSETS).text, &(Error){0}),
           *ours = source_save(source);
    if (theirs && !json_equal(json_object_get(theirs, source_name(source)),
                              json_object_get(ours, source_name(source))))
        source_warn(source, "init-data-differs",
                    "model.init: %s was trained on other columns or rows, so its inputs were "
                    "scaled or ordered differently",
                    path_name(run).text);
    json_decref(theirs);
    json_decref(ours);
}

/* Only the first `layers` of the model's layers can be chosen. */
static bool load_chosen(Learner *learner, const Safetensors *file, TextList patterns, size_t layers,
                        Error *error)
{
    Parameters *parameters = &learner->model.parameters;
    TensorSet set = {0};
    NameList loaded = {0}, left = {0};
    tensors_add_flat(&set, parameters, "", parameters->weights, FLAT_WEIGHTS);
    for (size_t i = 0; i < set.count; i++) {
        /* A layer that was asked for by name must be there. */
        size_t layer = parameters->items[i]->layer;
        bool takes = layer < layers && is_chosen(&parameters->layers[layer], patterns) &&
                     (patterns.count || safetensors_has(file, set.items[i].name.text));
        names_add(takes ? &loaded : &left, set.items[i].name.text);
        if (takes)
            set.items[loaded.count - 1] = set.items[i];
    }
    set.count = loaded.count;
    NameList skipped = find_skipped(file, &set);
    bool ok = tensors_read(&set, file, error);
    if (!ok)
        text_append(error->message, sizeof error->message,
                    "; model.init_layers can leave that layer out");
    else if (!loaded.count && layers == parameters->layer_count)
        ok = error_input(error, "%s has none of the model's tensors, such as %s", file->path.text,
                         left.text);
    names_tell(&learner->source, "loaded", &loaded);
    names_tell(&learner->source, "skipped", &skipped);
    names_tell(&learner->source, "left new", &left);
    tensors_free(&set);
    return ok;
}

/* An earlier run's last layer is loaded only if that run had the same labels as this data. */
static bool load_matching(Learner *learner, const Safetensors *file, const ModelSettings *settings,
                          Error *error)
{
    const Parameters *parameters = &learner->model.parameters;
    const Task *task = &learner->source.task;
    size_t layers = parameters->layer_count;
    ClassMatch match = {0};
    bool takes_head = task->kind == TASK_CLASSIFICATION &&
                      is_chosen(&parameters->layers[layers - 1], settings->init_layers) &&
                      safetensors_has(file, parameters->items[parameters->count - 1]->name.text);
    bool ok = !takes_head || classes_match(&match, task, settings->init, NULL, error);
    if (ok && match.is_known)
        source_note(&learner->source, "model.init: %s", match.reason.text);
    ok = ok &&
         load_chosen(learner, file, settings->init_layers,
                     layers - (match.is_known && !match.outputs), error) &&
         (!match.outputs || classes_reorder(&learner->model, match.outputs, error));
    free(match.outputs);
    return ok;
}

static bool load_init(Learner *learner, const Recipe *recipe, Error *error)
{
    const ModelSettings *settings = &recipe->model;
    if (!check_patterns(&learner->model.parameters, settings->init_layers, error))
        return recipe_blame(recipe, "model.init_layers", error);
    Safetensors file = {0};
    bool ok =
        open_file(&file, settings->init, error) && load_matching(learner, &file, settings, error);
    if (ok && path_is_folder(settings->init))
        compare_encodings(&learner->source, settings->init);
    safetensors_close(&file);
    return ok || recipe_blame(recipe, "model.init", error);
}

bool initial_weights_set(Learner *learner, const Recipe *recipe, Error *error)
{
    Model *model = &learner->model;
    bool ok = *recipe->model.pretrained
                  ? model->family->import(model, &learner->source, error) ||
                        recipe_blame(recipe, "model.pretrained", error)
                  : parameters_initialize(&model->parameters, (uint64_t)recipe->seed, error);
    return ok && (!*recipe->model.init || load_init(learner, recipe, error));
}
