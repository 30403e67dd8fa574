/* Conversations into tokens, through the model's chat template.
 *
 * A conversation is rendered once and encoded once, so its tokens are those that the model will
 * meet in use, whatever the template does to earlier turns. The rendering says where each message
 * came out, and a reply is then widened to all that the model itself would write: from the end of
 * the generation prompt to the end token. */
#ifndef STOKER_MODELS_DECODER_DIALOGUE_H
#define STOKER_MODELS_DECODER_DIALOGUE_H

#include "engine/models/decoder/language_data.h"
#include "engine/template/template.h"

/* The characters of the plain template, which a new tokenizer must know. */
#define DIALOGUE_WORDS "System:\nUser:\nAssistant:\nTool:\nDeveloper:\n"

/* The start of the chat source's state. */
typedef struct Dialogue {
    LanguageData language;
    Template *template;
    json_t *variables; /* the special tokens, by role */
    Buffer opening;    /* what the template writes just before a reply */
    int32_t end;       /* the token after a reply */
    bool adds_end;     /* the template does not write it */
} Dialogue;

/* Start from {0}. It can be used again. */
typedef struct Encoded {
    Rendering rendering;
    Buffer ids;    /* int32_t */
    Buffer spans;  /* TokenSpan */
    Buffer learnt; /* bool */
    size_t unseen; /* replies that are empty, or that the template leaves out */
} Encoded;

/* After the LanguageData is open or restored: chooses the template and the end token, and says why.
 */
bool dialogue_open(Source *source, Error *error);
void dialogue_close(Source *source);

/* `conversation` has "messages" and perhaps "tools". Fills all but `learnt` and `unseen`. */
bool dialogue_render(const Dialogue *dialogue, const json_t *conversation, bool as_prompt,
                     Encoded *encoded, Error *error);
void encoded_free(Encoded *encoded);

/* replies.c: the same, with the learnt tokens marked, and any end tokens added. */
bool replies_encode(const Source *source, const json_t *conversation, bool as_prompt,
                    Encoded *encoded, Error *error);
/* The first token that ends after that byte of the rendering; or the number of tokens. */
size_t replies_token_at(const Encoded *encoded, size_t byte);
/* The first token from `token` on that is not white space; or the number of tokens. */
size_t replies_skip_space(const Encoded *encoded, size_t token);

#endif
