/* A Hugging Face tokenizer.json, with the settings beside it: it gives the ids that Transformers
 * gives. Whatever would change them and is not implemented is refused by name. */
#ifndef STOKER_TOKENIZE_PIPELINE_H
#define STOKER_TOKENIZE_PIPELINE_H

#include <stdint.h>

#include "engine/base/json.h"

typedef struct Pipeline Pipeline;

/* `path` is a model's folder or a tokenizer.json. These return NULL on failure. */
Pipeline *pipeline_load(const char *path, Error *error);
/* From the text of a tokenizer.json, and a tokenizer_config.json's object or NULL. */
Pipeline *pipeline_parse(const char *text, const json_t *config, Error *error);
/* Everything, to keep with a run (the tokenizer.json as one string), and its way back. */
json_t *pipeline_to_json(const Pipeline *pipeline);
Pipeline *pipeline_from_json(const json_t *json, Error *error);
/* Writes tokenizer.json and tokenizer_config.json; `changes`, or NULL, replace keys of the second.
 */
bool pipeline_export(const Pipeline *pipeline, const char *folder, const json_t *changes,
                     Error *error);
void pipeline_free(Pipeline *pipeline); /* takes NULL too */

/* tokenizer_config.json, with special_tokens_map.json merged in where Transformers reads it, each
 * *_token as a plain string, and chat_template.jinja, if there is one, as "chat_template".
 * Borrowed. */
const json_t *pipeline_config(const Pipeline *pipeline);
/* One more than the largest id. */
size_t pipeline_size(const Pipeline *pipeline);
/* The id of a token, or -1. */
int32_t pipeline_find(const Pipeline *pipeline, const char *token);
/* The id of "eos_token" and its like, or -1. */
int32_t pipeline_role(const Pipeline *pipeline, const char *role);
/* As the vocabulary spells it; "" for none. */
const char *pipeline_token(const Pipeline *pipeline, int32_t id);
bool pipeline_is_special(const Pipeline *pipeline, int32_t id);

/* Bytes of the text that was given, untrimmed. Tokens that share a character each span all of it.
 */
typedef struct TokenSpan {
    uint32_t start, end;
} TokenSpan;

/* As add_special_tokens=False. Appends int32_t ids and, unless `spans` is NULL, a TokenSpan for
 * each. The text is UTF-8, under 2 GiB. As in Transformers, a BPE with no unknown token has no id
 * for a character that it lacks. Safe from several threads at once. */
bool pipeline_encode(const Pipeline *pipeline, const char *text, size_t length, Buffer *ids,
                     Buffer *spans, Error *error);

enum { WRAPPING_MOST = 4 };

/* What add_special_tokens=True puts before and after one text, and between the two of a pair. */
typedef struct Wrapping {
    int32_t before[WRAPPING_MOST], between[WRAPPING_MOST], after[WRAPPING_MOST];
    size_t before_count, between_count, after_count;
} Wrapping;

Wrapping pipeline_wrapping(const Pipeline *pipeline);
/* Appends the ids' text, special tokens included. It may end within a character. An id with no
 * token gives nothing. Failure shows in text->failed. */
void pipeline_decode(const Pipeline *pipeline, const int32_t *ids, size_t count, Buffer *text);

/* What a GGUF file needs for llama.cpp to give the same ids: an object of "tokenizer.ggml." keys,
 * with tokens padded to `vocabulary_rows`. Ids are unsigned there, token types signed, and scores
 * reals, all of 32 bits. NULL for a tokenizer whose rules llama.cpp lacks. */
json_t *pipeline_to_gguf(const Pipeline *pipeline, size_t vocabulary_rows, Error *error);
/* Of a tokenizer that passed that: a warning about the texts for which the ids still differ, or
 * NULL. No choice of keys mends these. */
const char *pipeline_gguf_caveat(const Pipeline *pipeline);

#endif
