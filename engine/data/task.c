#include "engine/data/task.h"

#include <stdlib.h>

static const JsonField target_fields[] = {
    JSON_FIELD(Target, name),
    JSON_FIELD(Target, unit),
    JSON_FIELD(Target, mean),
    JSON_FIELD(Target, deviation),
};

const char *task_name(const Task *task)
{
    static const char *const names[TASK_KINDS] = {"regression", "classification", "pre-training",
                                                  "translation", "language modelling"};
    return names[task->kind];
}

Label task_summary(const Task *task)
{
    if (task->kind != TASK_CLASSIFICATION)
        return text_label("%s", task_name(task));
    return text_label("classification into %zu classes", task_classes(task));
}

json_t *task_to_json(const Task *task)
{
    json_t *targets = json_array();
    for (size_t i = 0; i < (task->alike ? 1 : task->target_count); i++)
        json_array_append_new(
            targets, json_from_fields(&task->targets[i], target_fields, COUNT_OF(target_fields)));
    return json_pack("{sb so* so so so}", "tokens", task_predicts_tokens(task), "language",
                     task->kind == TASK_LANGUAGE ? json_true() : NULL, "targets", targets, "labels",
                     json_from_words(&task->labels), "counts",
                     json_from_numbers(task->counts, task->counts ? task_classes(task) : 0));
}

bool task_from_json(Task *task, const json_t *json, Error *error)
{
    const json_t *targets = json_object_get(json, "targets");
    size_t count = json_array_size(targets);
    bool tokens = json_is_true(json_object_get(json, "tokens"));
    if ((count < 1 && !tokens) || count > TASK_MOST_TARGETS ||
        !json_to_words(&task->labels, json_object_get(json, "labels")) || task_classes(task) == 1 ||
        (task_classes(task) && count != 1))
        return error_input(error, "the targets or labels are damaged");
    /* Format 1 stores no kind: it follows from what is predicted. */
    if (json_is_true(json_object_get(json, "language")))
        task->kind = TASK_LANGUAGE;
    else if (tokens)
        task->kind = count ? TASK_PRETRAINING : TASK_TRANSLATION;
    else
        task->kind = task_classes(task) ? TASK_CLASSIFICATION : TASK_REGRESSION;
    task->target_count = count;
    for (size_t i = 0; i < count; i++)
        json_to_fields(json_array_get(targets, i), &task->targets[i], target_fields,
                       COUNT_OF(target_fields));
    if (!(task->counts = memory_array(task_classes(task), sizeof(double), error)))
        return false;
    json_to_numbers(json_object_get(json, "counts"), task->counts, task_classes(task));
    return true;
}

void task_free(Task *task)
{
    dictionary_free(&task->labels);
    free(task->counts);
}
