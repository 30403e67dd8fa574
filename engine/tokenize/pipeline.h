/* A Hugging Face tokenizer: a tokenizer.json, and the settings in the files beside it. It gives the
 * ids that Transformers gives. A setting that would change the ids, and is not implemented, is
 * refused by name. */
#ifndef STOKER_TOKENIZE_PIPELINE_H
#define STOKER_TOKENIZE_PIPELINE_H

#include <stdint.h>

#include "engine/base/json.h"

typedef struct Pipeline Pipeline;

/* Every function that returns a Pipeline returns NULL on failure. */

/* `path` is a model's folder or a tokenizer.json. */
Pipeline *pipeline_load(const char *path, Error *error);
/* Loads the tokenizer of a BERT model, and refuses any other kind. `path` is a model's folder, a
 * tokenizer.json or a vocab.txt. */
Pipeline *pipeline_load_bert(const char *path, Error *error);
/* Takes the text of a tokenizer.json, and a tokenizer_config.json's object or NULL. */
Pipeline *pipeline_parse(const char *text, const json_t *config, Error *error);
void pipeline_free(Pipeline *pipeline); /* takes NULL too */

/* The whole tokenizer as a run stores it, and the way back. */
json_t *pipeline_to_json(const Pipeline *pipeline);
Pipeline *pipeline_from_json(const json_t *json, Error *error);

/* Writes tokenizer.json and tokenizer_config.json. The keys of `changes`, which may be NULL,
 * replace those of the config. */
bool pipeline_export(const Pipeline *pipeline, const char *folder, const json_t *changes,
                     Error *error);
/* Writes those two files and vocab.txt, for a tokenizer that came from pipeline_load_bert.
 * `distilled` says that the model is a DistilBERT, which takes no token_type_ids. */
bool pipeline_export_bert(const Pipeline *pipeline, const char *folder, bool distilled,
                          size_t most_tokens, Error *error);

/* Borrows the tokenizer_config.json. It includes special_tokens_map.json, if Transformers would
 * read that. Each *_token is a plain string, and chat_template.jinja is under "chat_template". */
const json_t *pipeline_config(const Pipeline *pipeline);
/* One more than the largest id. */
size_t pipeline_size(const Pipeline *pipeline);
/* The id of a token, or -1. */
int32_t pipeline_find(const Pipeline *pipeline, const char *token);
/* The id of the token that has a role, such as "eos_token"; or -1. */
int32_t pipeline_role(const Pipeline *pipeline, const char *role);
/* The token as the vocabulary spells it; "" if the id has none. */
const char *pipeline_token(const Pipeline *pipeline, int32_t id);
bool pipeline_is_special(const Pipeline *pipeline, int32_t id);

/* The bytes of the original text that a token came from, spaces included. Tokens that share a
 * character each span all of it. */
typedef struct TokenSpan {
    uint32_t start, end;
} TokenSpan;

/* Encodes a text as add_special_tokens=False does. It appends int32_t ids and, unless `spans` is
 * NULL, a TokenSpan for each. The text must be UTF-8, and under 2 GiB. As in Transformers, a BPE
 * with no unknown token gives no id for a character that it lacks. Several threads may call this
 * at once. */
bool pipeline_encode(const Pipeline *pipeline, const char *text, size_t length, Buffer *ids,
                     Buffer *spans, Error *error);
/* Appends the text of the ids, special tokens included. The text may end within a character. An id
 * with no token gives nothing. Failure shows in text->failed. */
void pipeline_decode(const Pipeline *pipeline, const int32_t *ids, size_t count, Buffer *text);

enum { POST_PROCESSOR_MOST_IDS = 4 };

/* The ids that add_special_tokens=True puts before and after a text, and between a pair's texts. */
typedef struct PostProcessor {
    int32_t before[POST_PROCESSOR_MOST_IDS], between[POST_PROCESSOR_MOST_IDS],
        after[POST_PROCESSOR_MOST_IDS];
    size_t before_count, between_count, after_count;
} PostProcessor;

PostProcessor pipeline_post_processor(const Pipeline *pipeline);

/* Whether a text that is too long loses its start, and not its end. */
bool pipeline_truncates_left(const Pipeline *pipeline);
/* Shortens the lengths of a pair of texts to `room` tokens in all, exactly as Transformers'
 * longest_first does. The second length is 0 for a single text. */
void pipeline_truncate_pair(size_t *first, size_t *second, size_t room);

/* Returns the "tokenizer.ggml." keys with which llama.cpp gives the same ids from a GGUF file, or
 * NULL if llama.cpp lacks this tokenizer's rules. The tokens are padded to `vocabulary_rows`. In
 * the file, ids are unsigned, token types are signed and scores are reals, all of 32 bits. */
json_t *pipeline_to_gguf(const Pipeline *pipeline, size_t vocabulary_rows, Error *error);
/* For a tokenizer that pipeline_to_gguf accepts, returns a warning about the texts whose ids still
 * differ in llama.cpp, or NULL. No choice of keys can fix those. */
const char *pipeline_gguf_caveat(const Pipeline *pipeline);

#endif
