/* Matches the data's classes to the outputs of an earlier classifier. */
#ifndef STOKER_MODELS_CLASSES_H
#define STOKER_MODELS_CLASSES_H

#include "engine/models/model.h"

typedef struct ClassMatch {
    bool is_known; /* the earlier model is a run, or has a config */
    /* the output for each class of the data, to free(); NULL if the labels do not match */
    size_t *outputs;
    Path reason; /* what was decided, as a sentence for the user */
} ClassMatch;

/*
 * `weights` is the earlier model: a folder, or a file in one. A run stores its own labels. Any
 * other model's labels are in `config`, which may be NULL.
 */
bool classes_match(ClassMatch *match, const Task *task, const char *weights, const json_t *config,
                   Error *error);

/*
 * Reorders the outputs of the model's last layer, loaded from the earlier model, to the order of
 * the data's classes.
 */
bool classes_reorder(Model *model, const size_t *outputs, Error *error);

#endif
