/* The tokenizer and the model's config, which both of BERT's data sources need. They come from
 * model.pretrained, or else from the recipe, and are then stored with the run. */
#ifndef STOKER_MODELS_BERT_PRETRAINED_H
#define STOKER_MODELS_BERT_PRETRAINED_H

#include "engine/data/source.h"
#include "engine/tokenize/pipeline.h"

/* The first member of both sources' state. */
typedef struct TokenizedText {
    Pipeline *pipeline;
    PostProcessor post_processor; /* the pipeline's */
    int32_t mask;                 /* the id of [MASK], or -1 */
    bool awaits_positions;        /* see pretrained_fit_positions */
    Buffer ids;                   /* int32_t: the tokens of all splits */
} TokenizedText;

static inline size_t tokenized_length(const TokenizedText *tokenized)
{
    return tokenized->ids.length / sizeof(int32_t);
}

static inline const int32_t *tokenized_ids(const TokenizedText *tokenized, size_t first)
{
    return (const int32_t *)tokenized->ids.data + first;
}

/* How many special tokens go with one text, or with two. */
static inline size_t tokenized_special_count(const TokenizedText *tokenized, size_t texts)
{
    const PostProcessor *processor = &tokenized->post_processor;
    return processor->before_count + (texts - 1) * processor->between_count +
           processor->after_count;
}

/* Appends a text's tokens to the ids. */
bool tokenized_add(TokenizedText *tokenized, const char *text, Error *error);

/* These two fill the tokenizer, the source's config, and the token limit in the source's shape. */
bool pretrained_open(Source *source, Error *error);
bool pretrained_restore(Source *source, const json_t *saved, Error *error);
/* Call this once the data is read. A model from random weights with no data.max_tokens then gets
 * enough positions for the longest example. Any other model keeps the positions that it has. */
bool pretrained_fit_positions(Source *source, size_t longest, Error *error);
json_t *pretrained_save(const Source *source);
bool pretrained_export(const Source *source, const char *folder, Error *error);
void pretrained_decode(const Source *source, const int32_t *ids, size_t count, Buffer *text);
void pretrained_close(Source *source);

/* The file or folder of model.pretrained's weights, downloaded if need be. */
bool pretrained_find_weights(const Source *source, Path *path, Error *error);

/* Fills a row of the batch with [CLS] a [SEP], followed by b [SEP] unless `b` is NULL. For RoBERTa
 * it is <s> a </s>, followed by </s> b </s>. */
void pretrained_fill(const Source *source, const int32_t *a, size_t a_count, const int32_t *b,
                     size_t b_count, Batch *batch, size_t row);

#endif
