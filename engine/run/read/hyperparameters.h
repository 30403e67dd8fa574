/* The settings that another tool has logged, flattened to names such as "optimizer.lr". */
#ifndef STOKER_RUN_READ_HYPERPARAMETERS_H
#define STOKER_RUN_READ_HYPERPARAMETERS_H

#include "engine/base/json.h"
#include "engine/base/text.h"

enum { MOST_HYPERPARAMETERS = 1000 };

/* Start from {0}. All of its text is printable. */
typedef struct Hyperparameters {
    Dictionary names;
    Label *values; /* one per name */
    size_t capacity, revision;
} Hyperparameters;

/* Each of these three adds settings, and replaces the values of any that have the same names. */
void hyperparameters_add_json(Hyperparameters *found, const char *name, json_t *value);
/* The content of a summary of TensorBoard's hparams plugin. */
void hyperparameters_add_summary(Hyperparameters *found, const uint8_t *content, size_t length);
/* Reads Lightning's hparams.yaml. Its Python tags are skipped, and no code is run. */
bool hyperparameters_add_yaml(Hyperparameters *found, const char *path, Error *error);
void hyperparameters_free(Hyperparameters *found);

#endif
