/* BERT, DistilBERT, RoBERTa and XLM-R, with Transformers' names for their parameters. */
#ifndef STOKER_MODELS_BERT_BERT_H
#define STOKER_MODELS_BERT_BERT_H

#include "engine/models/bert/config.h"
#include "engine/models/model.h"
#include "engine/nn/transformer.h"

typedef struct Bert {
    BertConfig config;
    const Recipe *recipe; /* its dropout may change during a run */
    Embedding words, positions, segments;
    Norm embedding_norm;
    EncoderLayer *layers;
    /* The index of the head's first layer among the parameters' layers. A checkpoint may lack the
     * layers from here on. */
    size_t head_layer;
    Linear pooler, classifier; /* for RoBERTa, the two layers of its head */

    bool pretrains; /* if so, the classifier says whether the second part follows the first */
    Linear transform;
    Norm transform_norm;
    Parameter *word_bias;
} Bert;

/* text_source.c and corpus_source.c: labelled texts, and plain text for pre-training. */
extern const SourceKind text_source, corpus_source;

/* declare.c */
bool bert_build(Model *model, const Recipe *recipe, const Source *source, Error *error);

/* bert.c: the config, with the recipe's dropout if it gives one. */
BertConfig bert_current_config(const Bert *bert);

/* import.c and export.c */
bool bert_load_base(Model *model, Source *source, Error *error);
bool bert_import(Model *model, Source *source, Error *error);
bool bert_export(Model *model, const Source *source, const char *folder, Error *error);
/* Changes a regression head so that it gives scale * output + shift. */
bool bert_rescale_head(const Model *model, double scale, double shift, Error *error);

#endif
