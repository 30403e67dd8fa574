/*
 * What the chat and prose sources share: a tokenizer, the model's config, and its stop tokens.
 * These come from model.pretrained, or else are made from the data, and are then stored with the
 * run.
 */
#ifndef STOKER_MODELS_DECODER_LANGUAGE_DATA_H
#define STOKER_MODELS_DECODER_LANGUAGE_DATA_H

#include "engine/models/decoder/language.h"
#include "engine/tokenize/pipeline.h"

/* The settings that both sources take. LANGUAGE_OWN are only for a model trained from scratch. */
#define LANGUAGE_SETTINGS                                                                     \
    "train|valid|test|valid_share|text|sheet|conventions|trim|separator|header|encoding|max_" \
    "tokens|" LANGUAGE_OWN
#define LANGUAGE_OWN "tokenizer|vocab_size"

/* The first member of each source's state. */
typedef struct LanguageData {
    Pipeline *pipeline;
    json_t *changes;    /* changes to tokenizer_config.json */
    json_t *generation; /* generation_config.json */
    int64_t day;        /* the day the run began, which a template may print: see template_render */
    size_t most_tokens; /* of an example */
    size_t context;     /* the longest prompt for `predict`; 0 keeps a prompt's last most_tokens */
    bool uses_tool_template; /* conversations with tools go through the model's tool_use template */
    Buffer ids;              /* int32_t: the tokens of all splits */
    Buffer shown;            /* the examples' texts for display, each ending in NUL */
} LanguageData;

static inline size_t ids_count(const Buffer *ids)
{
    return ids->length / sizeof(int32_t);
}

static inline int32_t *ids_from(const Buffer *ids, size_t first)
{
    return (int32_t *)ids->data + first;
}

/* Whether language_open needs the training text, to learn a tokenizer from. */
bool language_is_new(const Source *source);
/* These two fill the LanguageData, and the source's task, config, shape and stops. */
bool language_open(Source *source, const char *text, Error *error);
bool language_restore(Source *source, const json_t *saved, Error *error);
json_t *language_save(const Source *source);
bool language_export(const Source *source, const char *folder, Error *error);
void language_decode(const Source *source, const int32_t *ids, size_t count, Buffer *text);
void language_close(Source *source);
void language_fill_defaults(Recipe *recipe);
bool language_check_recipe(const Recipe *recipe, Error *error);

/* The most tokens of a prompt that leave the model room for a reply. */
size_t language_prompt_room(const Source *source);

/* The value of `key` in tokenizer_config.json, as it will be exported, or NULL. */
const json_t *language_setting(const LanguageData *language, const char *key);
bool language_stops_at(const Source *source, int32_t id);
/* Makes `id` the first stop token. */
void language_put_stop(Source *source, int32_t id);
/* Appends at most `most` bytes of `text` to `shown`, and returns their offset. */
size_t language_show(LanguageData *language, const char *text, size_t most);
uint64_t language_hash(const Source *source, size_t first, size_t count, bool mixed);
/* Warns about unknown tokens among the ids from `first` on. */
void language_warn_of_unknown(Source *source, const char *path, size_t first);
/* How many of `count` rows or tokens are for training. The held-out share follows them. */
size_t language_trained_part(const Source *source, size_t count);
/* For `stoker inspect`: an example's ids, and its text split into learnt and unlearnt parts. */
json_t *language_report_example(const Source *source, const Split *split, Error *error);

/*
 * new_tokenizer.c: makes a tokenizer with every character of `text`. For SentencePiece, it also
 * learns pieces from the first `trained` bytes. Returns NULL on failure.
 */
Pipeline *new_tokenizer(const DataSettings *data, const char *text, size_t trained, Error *error);

#endif
