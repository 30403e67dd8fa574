/* The config.json of a BERT or a DistilBERT, as Transformers or Google's code writes it. */
#ifndef STOKER_MODELS_BERT_CONFIG_H
#define STOKER_MODELS_BERT_CONFIG_H

#include "engine/base/json.h"

typedef struct BertConfig {
    bool distilled, relu;
    size_t words, positions, segments; /* DistilBERT has no segments */
    size_t layers, width, heads, feed_forward;
    double eps, deviation;
    double dropout, attention_dropout, head_dropout;
} BertConfig;

/* Refuses any other architecture, by its name. */
bool bert_config_read(BertConfig *config, const json_t *json, Error *error);

static inline const char *bert_config_type(const BertConfig *config)
{
    return config->distilled ? "distilbert" : "bert";
}

#endif
