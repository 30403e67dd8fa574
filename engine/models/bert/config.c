#include "engine/models/bert/config.h"

#include <math.h>

#include "engine/base/text.h"

enum { LARGEST = 1 << 24, MOST_LAYERS = 1024, ROBERTA_WORDS = 50265 };

/* A key of config.json. If it is absent, it has Transformers' default. In each pair, the first item
 * is for BERT and RoBERTa, and the second for DistilBERT. */
typedef struct Key {
    const char *names[2];
    double defaults[2];
    size_t offset;
    size_t most; /* the limit of a whole number; 0 for a fraction */
} Key;

#define AT(member) offsetof(BertConfig, member)

static const Key keys[] = {
    {{"vocab_size", "vocab_size"}, {30522, 30522}, AT(words), LARGEST},
    {{"max_position_embeddings", "max_position_embeddings"}, {512, 512}, AT(positions), LARGEST},
    {{"type_vocab_size", NULL}, {2, 0}, AT(segments), LARGEST},
    {{"num_hidden_layers", "n_layers"}, {12, 6}, AT(layers), MOST_LAYERS},
    {{"hidden_size", "dim"}, {768, 768}, AT(width), LARGEST},
    {{"num_attention_heads", "n_heads"}, {12, 12}, AT(heads), LARGEST},
    {{"intermediate_size", "hidden_dim"}, {3072, 3072}, AT(feed_forward), LARGEST},
    {{"layer_norm_eps", NULL}, {1e-12, 1e-12}, AT(eps), 0},
    {{"initializer_range", "initializer_range"}, {0.02, 0.02}, AT(deviation), 0},
    {{"hidden_dropout_prob", "dropout"}, {0.1, 0.1}, AT(dropout), 0},
    {{"attention_probs_dropout_prob", "attention_dropout"}, {0.1, 0.1}, AT(attention_dropout), 0},
    {{"classifier_dropout", "seq_classif_dropout"}, {NAN, 0.2}, AT(head_dropout), 0},
};

static bool read_key(BertConfig *config, const json_t *json, const Key *key, Error *error)
{
    const char *name = key->names[config->distilled];
    const json_t *given = name ? json_object_get(json, name) : NULL;
    bool absent = !given || json_is_null(given);
    double value = absent ? key->defaults[config->distilled] : json_to_number(given);
    void *place = (char *)config + key->offset;
    if (!absent && key->most &&
        !(value >= 1 && value <= (double)key->most && value == floor(value)))
        return error_input(error, "%s must be a whole number from 1 to %zu", name, key->most);
    if (!absent && !key->most && !(value >= 0 && value < 1))
        return error_input(error, "%s must be a number from 0 to under 1", name);
    if (key->most)
        *(size_t *)place = (size_t)value;
    else
        *(double *)place = value;
    return true;
}

static bool check_architecture(const json_t *json, Error *error)
{
    const char *type = json_text_at(json, "model_type");
    const char *class = json_to_text(json_array_get(json_object_get(json, "architectures"), 0));
    /* Early configs name neither the type nor the class. */
    bool known = *type    ? text_among(type, "bert|distilbert|roberta|xlm-roberta")
                 : *class ? text_starts_with(class, "Bert") || text_starts_with(class, "DistilBert")
                          : json_object_get(json, "intermediate_size") ||
                                json_object_get(json, "hidden_dim");
    if (!known)
        return error_input(
            error, "the architecture is %s; Stoker loads bert, distilbert, roberta and xlm-roberta",
            text_excerpt(*type    ? type
                         : *class ? class
                                  : "not named")
                .text);
    const char *positions = json_text_at(json, "position_embedding_type");
    if (*positions && !text_equal(positions, "absolute"))
        return error_input(error, "position_embedding_type is %s; Stoker has only absolute",
                           text_excerpt(positions).text);
    return !json_is_true(json_object_get(json, "is_decoder")) ||
           error_input(error, "is_decoder is set; Stoker's BERT is an encoder");
}

static BertVariant variant_of(const json_t *json)
{
    const char *type = json_text_at(json, "model_type");
    if (!*type)
        return json_object_get(json, "hidden_dim") ? VARIANT_DISTILBERT : VARIANT_BERT;
    BertConfig config = {.variant = VARIANT_XLM_R};
    while (config.variant != VARIANT_BERT && !text_equal(type, bert_config_type(&config)))
        config.variant--;
    return config.variant;
}

static bool read_roberta(BertConfig *config, const json_t *json, Error *error)
{
    const json_t *given = json_object_get(json, "pad_token_id");
    double padding = given ? json_to_number(given) : 1;
    if (!(padding >= 0 && padding < (double)config->positions && padding == floor(padding)))
        return error_input(error, "pad_token_id must be a whole number under "
                                  "max_position_embeddings, as positions are counted from it");
    config->first_position = (size_t)padding + 1;
    if (config->variant == VARIANT_ROBERTA && !json_object_get(json, "vocab_size"))
        config->words = ROBERTA_WORDS;
    return true;
}

bool bert_config_read(BertConfig *config, const json_t *json, Error *error)
{
    if (!check_architecture(json, error))
        return false;
    BertVariant variant = variant_of(json);
    *config = (BertConfig){variant, .distilled = variant == VARIANT_DISTILBERT,
                           .roberta = variant == VARIANT_ROBERTA || variant == VARIANT_XLM_R};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!read_key(config, json, &keys[i], error))
            return false;
    if (config->roberta && !read_roberta(config, json, error))
        return false;
    if (isnan(config->head_dropout))
        config->head_dropout = config->dropout;
    const char *activation = json_text_at(json, config->distilled ? "activation" : "hidden_act");
    config->relu = text_equal(activation, "relu");
    if (*activation && !text_among(activation, "gelu|gelu_python|relu"))
        return error_input(error, "the activation is %s; Stoker's BERT has gelu and relu",
                           text_excerpt(activation).text);
    return config->width % config->heads == 0 ||
           error_input(error, "a width of %zu cannot be shared among %zu heads", config->width,
                       config->heads);
}

bool bert_config_ties_words(const json_t *json)
{
    return !json_is_false(json_object_get(json, "tie_word_embeddings"));
}

static bool names_own_model(json_t *auto_map)
{
    const char *class;
    json_t *code;
    json_object_foreach (auto_map, class, code)
        if (text_starts_with(class, "AutoModel"))
            return true;
    return false;
}

bool bert_config_check_keys(const json_t *json, bool pretrains, Error *error)
{
    const struct {
        bool asked;
        const char *refusal;
    } rules[] = {
        {json_is_true(json_object_get(json, "add_cross_attention")),
         "add_cross_attention is set; Stoker's BERT is an encoder"},
        {json_object_size(json_object_get(json, "pruned_heads")) > 0,
         "pruned_heads is set; Stoker's BERT has all of its heads"},
        {json_object_size(json_object_get(json, "quantization_config")) > 0,
         "quantization_config is set; Stoker needs the weights from before quantisation"},
        {names_own_model(json_object_get(json, "auto_map")),
         "auto_map names the model's own code, which Stoker does not run; if the model is a "
         "plain BERT, remove that key from a copy"},
        {pretrains && !bert_config_ties_words(json),
         "tie_word_embeddings is false; Stoker pre-trains with the decoder tied to the embeddings"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].asked)
            return error_input(error, "%s", rules[i].refusal);
    return true;
}
