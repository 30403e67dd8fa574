/* The special and added tokens of a checkpoint, which up to four of its files have a say in. */
#ifndef STOKER_TOKENIZE_WORDPIECE_ADDED_H
#define STOKER_TOKENIZE_WORDPIECE_ADDED_H

#include "engine/base/json.h"

/* Each is NULL when the file is absent. */
typedef struct TokenizerFiles {
    json_t *config;  /* tokenizer_config.json */
    json_t *whole;   /* tokenizer.json */
    json_t *special; /* special_tokens_map.json */
    json_t *added;   /* added_tokens.json */
} TokenizerFiles;

/* Gives "roles" and "added" to a description that has its "vocab". False when memory is out. */
bool wordpiece_describe_added(json_t *description, const TokenizerFiles *files);

#endif
