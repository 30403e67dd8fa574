/* What a model is to predict: a class, a few numbers, or tokens. */
#ifndef STOKER_DATA_TASK_H
#define STOKER_DATA_TASK_H

#include "engine/base/dictionary.h"
#include "engine/base/json.h"
#include "engine/base/text.h"

enum { TASK_MOST_TARGETS = 8, TASK_MOST_CLASSES = 100000 };

/* A model sees a number as (value - mean) / deviation. */
typedef struct Target {
    char name[96], unit[32];
    double mean, deviation;
} Target;

typedef enum TaskKind {
    TASK_REGRESSION,
    TASK_CLASSIFICATION,
    TASK_PRETRAINING, /* masked tokens, and a class for each example */
    TASK_TRANSLATION, /* tokens alone */
    TASK_LANGUAGE,    /* the next token */
    TASK_KINDS,
} TaskKind;

/* Start from {0}. The data source sets `kind`. */
typedef struct Task {
    TaskKind kind;
    Dictionary labels; /* in class order; empty for regression. Of two, the second is positive. */
    double *counts;    /* the training rows of each class; NULL if rows are generated */
    Target targets[TASK_MOST_TARGETS];
    size_t target_count;
    bool alike; /* any number of targets, all described by the first and scored as one */
    bool predicts_probability; /* the prediction is the second class's probability, not a label */

} Task;

static inline size_t task_classes(const Task *task)
{
    return task->labels.count;
}

static inline bool task_predicts_tokens(const Task *task)
{
    return task->kind >= TASK_PRETRAINING;
}

static inline const Target *task_target(const Task *task, size_t index)
{
    return &task->targets[task->alike ? 0 : index];
}

static inline double task_value(const Task *task, size_t target, float standardised)
{
    return task_target(task, target)->mean + task_target(task, target)->deviation * standardised;
}

/* "regression", "classification" */
const char *task_name(const Task *task);
/* "regression", "classification into 10 classes" */
Label task_summary(const Task *task);

json_t *task_to_json(const Task *task);
bool task_from_json(Task *task, const json_t *json, Error *error);
void task_free(Task *task);

#endif
