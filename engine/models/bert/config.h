/* The config.json of a BERT, DistilBERT, RoBERTa or XLM-R, as Transformers or Google's code writes
 * it. */
#ifndef STOKER_MODELS_BERT_CONFIG_H
#define STOKER_MODELS_BERT_CONFIG_H

#include "engine/base/json.h"

/* XLM-R is a RoBERTa under another name. */
typedef enum BertVariant {
    VARIANT_BERT,
    VARIANT_DISTILBERT,
    VARIANT_ROBERTA,
    VARIANT_XLM_R
} BertVariant;

typedef struct BertConfig {
    BertVariant variant;
    bool distilled, roberta, relu;     /* `distilled` and `roberta` follow from the variant */
    size_t first_position;             /* RoBERTa's is one more than its padding id */
    size_t words, positions, segments; /* DistilBERT has no segments */
    size_t layers, width, heads, feed_forward;
    double eps, deviation;
    double dropout, attention_dropout, head_dropout;
} BertConfig;

/* Reads the config. Any other architecture is refused, by its name. */
bool bert_config_read(BertConfig *config, const json_t *json, Error *error);

/* Checks a pretrained model's config before a run begins. It refuses, by name, any key that asks
 * for a computation that Stoker lacks. */
bool bert_config_check_keys(const json_t *json, bool pretrains, Error *error);
bool bert_config_ties_words(const json_t *json);

static inline const char *bert_config_type(const BertConfig *config)
{
    static const char *const types[] = {"bert", "distilbert", "roberta", "xlm-roberta"};
    return types[config->variant];
}

#endif
