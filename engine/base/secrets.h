/* Hides the tokens, API keys and passwords in a command, so that the command can be shown and
 * logged. A secret is known by its name (--hf_token X, WANDB_API_KEY=X), by its place in a URL, or
 * by its shape (hf_..., sk-...). Masking twice gives the same text as masking once. */
#ifndef STOKER_BASE_SECRETS_H
#define STOKER_BASE_SECRETS_H

#include "engine/base/memory.h"
#include "engine/base/path.h"

#define SECRET_MASK "***"

/* Masks one unquoted word of a command. `previous` is the word before it, or "" for the first. */
Path secrets_mask_word(const char *previous, const char *word);
/* Masks a shell command line in place, or a message that may quote one. */
void secrets_mask_line(char *line, size_t size);
/* Masks each line of a text, such as a log. */
void secrets_mask_text(Buffer *text);

#endif
