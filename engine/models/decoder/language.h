/*
 * The contract between the decoder family and its two data sources, chat and prose. A token is
 * "learnt" if it counts in the loss.
 *
 * A source sets task.kind to TASK_LANGUAGE, `config` to the model's config.json, and `stops`. In
 * its shape it sets `ids` (the config's vocabulary size), `tokens` (the most in a row), `predicted`
 * (the most learnt tokens in a row) and `usual_tokens`.
 *
 * A row of a batch has `lengths.first` input tokens. For each learnt token, in order, it has the
 * position of the input before that token (`places`) and the token itself (`answers`). Every
 * labelled row has at least one learnt token. An unlabelled row is a prompt, and has none.
 *
 * Both sources implement SourceKind's `decode`, `prompt`, `export` and `show`. `show` gives the
 * user's first message, or the start of a window. Their splits have `lines` and `token_counts`.
 */
#ifndef STOKER_MODELS_DECODER_LANGUAGE_H
#define STOKER_MODELS_DECODER_LANGUAGE_H

#include "engine/data/source.h"

extern const SourceKind chat_source, prose_source;

/* config.c */

/*
 * Sets *folder to the folder with the config and tokenizer of `pretrained`, which may be a run. A
 * hub model is downloaded if necessary.
 */
bool language_locate(const char *pretrained, PhaseListener listener, Path *folder, Error *error);
/*
 * Whether `pretrained` is a decoder, or a run of one. Any other model is left for BERT to accept or
 * refuse.
 */
bool language_is_decoder(const char *pretrained, bool *is_decoder, Error *error);
/* The config of a new, small Llama with the recipe's sizes and a vocabulary of `words`. */
json_t *language_new_config(const Recipe *recipe, size_t words);
/*
 * Refuses a config that the decoder does not support, naming the key. Sets *words and *positions to
 * its vocabulary size and context length.
 */
bool language_check_config(const json_t *config, size_t *words, size_t *positions, Error *error);

#endif
