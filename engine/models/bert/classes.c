#include "engine/models/bert/classes.h"

#include <strings.h>

#include "engine/base/names.h"
#include "engine/formats/run_files.h"

/* A run's config is that of the model that it began from, so its own labels are in its task. */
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
    return strcasecmp(label, theirs->words[output]) == 0;
}

static bool by_number(const char *label, const Dictionary *theirs, size_t output)
{
    (void)theirs;
    return text_equal(label, text_label("%zu", output).text);
}

/* Whether every class matches exactly one output, and no two the same. */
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

static void decide(Source *source, const Dictionary *theirs, size_t *outputs)
{
    const Dictionary *ours = &source->task.labels;
    if (match_all(ours, theirs, by_name, outputs) ||
        match_all(ours, theirs, by_name_in_any_case, outputs)) {
        source_note(source, "model.pretrained: its classifier's labels are matched by name");
    } else if (match_all(ours, theirs, by_number, outputs)) {
        source_note(source,
                    "model.pretrained: the labels are taken as the numbers of its classes, %s",
                    listed(theirs).text);
    } else {
        for (size_t class = 0; class < ours->count; class ++)
            outputs[class] = class;
        source_warn(source,
                    "model.pretrained: its classifier's labels (%s) are not the data's (%s), and "
                    "are paired in that order; data.relabel can match them",
                    listed(theirs).text, listed(ours).text);
    }
}

bool classes_match(Source *source, const char *weights, size_t *outputs, Error *error)
{
    Task theirs = {0};
    Path folder = path_is_folder(weights) ? path_format("%s", weights) : path_folder(weights);
    bool ok = run_exists(folder.text)
                  ? labels_of_run(folder.text, &theirs, error)
                  : labels_of_config(source->config, task_classes(&source->task), &theirs, error);
    if (ok)
        decide(source, &theirs.labels, outputs);
    task_free(&theirs);
    return ok;
}
