/* What the readers and writers of a tokenizer's files share. */
#ifndef STOKER_TOKENIZE_PIPELINE_FILES_FILES_H
#define STOKER_TOKENIZE_PIPELINE_FILES_FILES_H

#include "engine/tokenize/pipeline/stages.h"

#define BERT_CLASS "BertTokenizer"

/* folder.c */
/* Returns the object in a JSON file that Python has written, or NULL. */
json_t *tokenizer_file_read(const char *path, Error *error);
/* Like tokenizer_file_read, but a missing file gives an empty object. */
json_t *tokenizer_settings_read(const char *folder, const char *name, Error *error);
/* Returns tokenizer_config.json, with special_tokens_map.json merged in if Transformers would read
 * that; or NULL. */
json_t *tokenizer_config_read(const char *folder, Error *error);

/* classes.c */
/* Changes a tokenizer.json and its config as the config's tokenizer_class would. */
bool class_apply(json_t *root, json_t *config, const char *model_type, Error *error);
bool class_is_generic(const char *name);
bool class_is_bert(const char *name);
extern const char qwen2_pattern[];

/* added_list.c */
enum { TOKEN_ROLES = 7 };
/* The config's keys that name a special token, in the order in which Transformers adds them. */
extern const char *const token_roles[TOKEN_ROLES];

/* What a class does with an added token that the config also names as a special token. */
typedef enum NamedTokens {
    NAMED_KEPT,         /* it keeps its settings */
    NAMED_MADE_SPECIAL, /* it keeps its other settings, and becomes special */
    NAMED_REPLACED      /* it becomes a special token with the default settings */
} NamedTokens;

/* Gathers the added tokens: those of `listed`, which is an array or NULL, then those of the config.
 * Returns an object keyed by their texts, in the order in which they get ids; or NULL. Each role in
 * the config becomes a plain string. */
json_t *added_list_gather(const json_t *listed, json_t *config, NamedTokens named, Error *error);
/* The text of a token that is written as a string, or as an object of settings. */
const char *added_list_text(const json_t *token);

/* bert_load.c */
/* Builds BERT's tokenizer around the WordPiece model in `root`. This changes the config, which must
 * list any added tokens in added_tokens_decoder. */
Pipeline *bert_pipeline_build(const json_t *root, json_t *config, Error *error);

#endif
