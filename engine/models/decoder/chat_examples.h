/*
 * Turns the rows of a chat file into a split's examples, and warns about anything that is dropped
 * or cut.
 */
#ifndef STOKER_MODELS_DECODER_CHAT_EXAMPLES_H
#define STOKER_MODELS_DECODER_CHAT_EXAMPLES_H

#include "engine/models/decoder/chat_encoder.h"
#include "engine/models/decoder/conversations.h"

typedef struct Example {
    size_t first, count; /* in LanguageData.ids */
    size_t learnt; /* tokens in the loss; if any, the last token is one, and is not an input */
    size_t shown;
    size_t hashed; /* tokens to hash: all, or only the prompt that a row's replies share */
} Example;

/* The chat source's state. */
typedef struct Chat {
    ChatEncoder encoder;
    Buffer learnt; /* the loss mask: a bool for each of LanguageData.ids */
} Chat;

/*
 * Whether the longest example is decided by the data and the model, because data.max_tokens is not
 * set.
 */
static inline bool chat_sizes_itself(const Source *source)
{
    return !recipe_given(source->recipe, "data.max_tokens");
}

/* Fills the split from a file or one piece of it: with examples if `labelled`, else with prompts.
 */
bool chat_take_rows(Source *source, const Sheet *sheet, const Layout *layout, bool labelled,
                    Split *split, Error *error);

#endif
