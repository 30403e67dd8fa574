/* Which of a pretrained classifier's outputs stands for each class of the data. */
#ifndef STOKER_MODELS_BERT_CLASSES_H
#define STOKER_MODELS_BERT_CLASSES_H

#include "engine/data/source.h"

/* Fills outputs[class], and says what it decided. `weights` is what model.pretrained came to. Where
 * the labels do not tell, each class takes the output of its own number, with a warning. */
bool classes_match(Source *source, const char *weights, size_t *outputs, Error *error);

#endif
