#include "engine/models/classes.h"

#include <stdlib.h>
#include <strings.h>

#include "engine/base/names.h"
#include "engine/base/number.h"
#include "engine/data/values/cell.h"
#include "engine/formats/run_files.h"
#include "engine/models/base_weights.h"

/*
 * A run's config is that of the model it started from, so read the run's own labels from its task.
 */
static bool labels_of_run(const char *run, Task *theirs, Error *error)
{
    json_t *assets = json_read_file(path_join(run, RUN_ASSETS).text, error);
    bool ok = assets && task_from_json(theirs, json_object_get(assets, "task"), error);
    json_decref(assets);
    return ok;
}

/* Transformers leaves out an id2label that has only its default names, LABEL_0 and so on. */
static bool labels_of_config(const json_t *config, size_t count, Task *theirs, Error *error)
{
    const json_t *names = json_object_get(config, "id2label");
    for (size_t i = 0; i < count; i++) {
        const char *name = json_text_at(names, text_label("%zu", i).text);
        if (dictionary_add(&theirs->labels, *name ? name : text_label("LABEL_%zu", i).text) ==
            DICTIONARY_ABSENT)
            return error_memory(error);
    }
    return true;
}

typedef bool (*Match)(const char *label, const Dictionary *theirs, size_t output);

static bool by_name(const char *label, const Dictionary *theirs, size_t output)
{
    return text_equal(label, theirs->words[output]);
}

static bool by_name_in_any_case(const char *label, const Dictionary *theirs, size_t output)
{
    Label one, other;
    return strcasecmp(cell_folded(label, &one), cell_folded(theirs->words[output], &other)) == 0;
}

static bool by_number(const char *label, const Dictionary *theirs, size_t output)
{
    (void)theirs;
    return text_equal(label, text_label("%zu", output).text);
}

/* Whether every class matches exactly one output, and no two classes match the same output. */
static bool match_all(const Dictionary *ours, const Dictionary *theirs, Match match,
                      size_t *outputs)
{
    for (size_t class = 0; class < ours->count; class ++) {
        size_t found = 0;
        for (size_t output = 0; output < theirs->count; output++)
            if (match(ours->words[class], theirs, output) && !found++)
                outputs[class] = output;
        for (size_t other = 0; found == 1 && other < class; other++)
            found += outputs[other] == outputs[class];
        if (found != 1)
            return false;
    }
    return true;
}

static NameList listed(const Dictionary *labels)
{
    NameList list = {0};
    for (size_t i = 0; i < labels->count; i++)
        names_add(&list, labels->words[i]);
    return list;
}

static bool are_numbers(const Dictionary *labels)
{
    double value;
    for (size_t i = 0; i < labels->count; i++)
        if (!number_parse(labels->words[i], &value))
            return false;
    return true;
}

/*
 * Data sets often give a class as its id in the model's id2label, which is the only way to match
 * LABEL_0 and LABEL_1. That does not apply to a run, which has no such ids, or to a model whose
 * labels are themselves numbers.
 */
static void decide(ClassMatch *match, const Dictionary *ours, const Dictionary *theirs,
                   bool has_ids)
{
    bool as_many = ours->count == theirs->count;
    if (as_many && (match_all(ours, theirs, by_name, match->outputs) ||
                    match_all(ours, theirs, by_name_in_any_case, match->outputs))) {
        match->reason = path_format("its classifier's labels are matched by name");
    } else if (as_many && has_ids && !are_numbers(theirs) &&
               match_all(ours, theirs, by_number, match->outputs)) {
        match->reason = path_format("the labels are taken as the numbers of its classes, %s",
                                    listed(theirs).text);
    } else {
        free(match->outputs);
        match->outputs = NULL;
        match->reason =
            path_format("its classifier's labels (%s) are not the data's (%s), so a new "
                        "classifier is trained; data.relabel can match them",
                        theirs->count ? listed(theirs).text : "none", listed(ours).text);
    }
}

bool classes_match(ClassMatch *match, const Task *task, const char *weights, const json_t *config,
                   Error *error)
{
    Path folder = base_folder(weights);
    bool is_run = run_exists(folder.text);
    *match = (ClassMatch){.is_known = is_run || config};
    if (!match->is_known)
        return true;
    Task theirs = {0};
    bool ok = (is_run ? labels_of_run(folder.text, &theirs, error)
                      : labels_of_config(config, task_classes(task), &theirs, error)) &&
              (match->outputs = memory_array(task_classes(task), sizeof(size_t), error));
    if (ok)
        decide(match, &task->labels, &theirs.labels, !is_run);
    task_free(&theirs);
    return ok;
}

/* Two classes may share one output. Swapping them then negates it. */
static bool reorder_tensor(const Model *model, const Tensor *tensor, const size_t *outputs,
                           Error *error)
{
    Backend *backend = model->parameters.backend;
    size_t count = tensor_count(tensor), width = count / model->outputs;
    float *before = memory_array(2 * count, sizeof *before, error);
    if (!before)
        return false;
    float *after = before + count;
    backend->ops->download(backend, before, tensor->data, count * sizeof *before);
    for (size_t i = 0; i < count; i++)
        after[i] = model->outputs > 1 ? before[outputs[i / width] * width + i % width]
                   : outputs[0]       ? -before[i]
                                      : before[i];
    backend->ops->upload(backend, tensor->data, after, count * sizeof *after);
    free(before);
    return true;
}

bool classes_reorder(Model *model, const size_t *outputs, Error *error)
{
    const Parameters *parameters = &model->parameters;
    for (size_t i = 0; i < parameters->count; i++)
        if (parameters->items[i]->layer + 1 == parameters->layer_count &&
            !reorder_tensor(model, &parameters->items[i]->tensor, outputs, error))
            return false;
    return true;
}
