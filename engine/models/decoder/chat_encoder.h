/*
 * Turns conversations into tokens, through the model's chat template.
 *
 * A conversation is rendered once and encoded once, so its tokens are the ones that the model will
 * see in use, whatever the template does to earlier turns. The rendering says where each message is
 * in the text. Each reply is then widened to all that the model itself would write: from the end of
 * the generation prompt to the end token. Those tokens are "learnt": they count in the loss.
 */
#ifndef STOKER_MODELS_DECODER_CHAT_ENCODER_H
#define STOKER_MODELS_DECODER_CHAT_ENCODER_H

#include "engine/models/decoder/language_data.h"
#include "engine/template/template.h"

/* The characters of the plain template, which a new tokenizer must know. */
#define PLAIN_TEMPLATE_TEXT "System:\nUser:\nAssistant:\nTool:\nDeveloper:\n"

/* One of a model's chat templates. */
typedef struct ChatTemplate {
    Template *parsed;
    Buffer opening;    /* what the template writes just before a reply */
    bool writes_calls; /* the template has its own format for tool_calls */
    bool writes_tools; /* the template writes the list of tools */
    /* why the tool_use template is unusable; reported at the first row that needs it */
    Error failure;
} ChatTemplate;

/* The first member of the chat source's state. */
typedef struct ChatEncoder {
    LanguageData language;
    ChatTemplate usual, for_tools; /* `for_tools` is {0} unless the model has a tool_use template */
    json_t *variables;             /* the special tokens, by role */
    int32_t end;                   /* the token after a reply */
    bool adds_end;                 /* the template does not write `end`, so it is added */
} ChatEncoder;

/* A rendered and tokenized conversation. Start from {0}. It can be reused. */
typedef struct Encoded {
    Rendering rendering;
    Buffer ids;    /* int32_t */
    Buffer spans;  /* TokenSpan */
    Buffer learnt; /* bool: the loss mask */
    size_t unseen; /* replies that are empty, or that the template leaves out */
} Encoded;

/*
 * Chooses the template and the end token, and adds notes about the choice. The LanguageData must be
 * open or restored.
 */
bool chat_encoder_open(Source *source, Error *error);
void chat_encoder_close(Source *source);

const ChatTemplate *chat_encoder_template(const ChatEncoder *encoder, bool has_tools);
/*
 * Renders and tokenizes `conversation`, which has "messages" and perhaps "tools". Fills all of
 * `encoded` but `learnt` and `unseen`.
 */
bool chat_encoder_render(const ChatEncoder *encoder, const json_t *conversation, bool as_prompt,
                         Encoded *encoded, Error *error);
void encoded_free(Encoded *encoded);

/*
 * loss_mask.c: like chat_encoder_render, but also fills the loss mask, and adds any missing end
 * tokens.
 */
bool chat_encoder_encode(const Source *source, const json_t *conversation, bool as_prompt,
                         Encoded *encoded, Error *error);
/* The first token that ends after `byte` of the rendering, or else the number of tokens. */
size_t encoded_token_at(const Encoded *encoded, size_t byte);
/* The first token from `token` on that is not white space, or else the number of tokens. */
size_t encoded_skip_space(const Encoded *encoded, size_t token);

/* lengths.c */

/* What was cut from a prompt to make it fit. */
typedef struct PromptCuts {
    size_t messages; /* whole messages: the earliest after the system prompt */
    size_t tokens;   /* tokens from the start of the remaining messages */
    bool of_system;  /* those tokens include the end of the system prompt */
} PromptCuts;

/*
 * Encodes a prompt in at most `room` tokens. Afterwards, only `ids` and `learnt` of `encoded` are
 * valid.
 */
bool lengths_fit_prompt(const Source *source, const json_t *conversation, size_t room,
                        Encoded *encoded, PromptCuts *cuts, Error *error);
/* For a new run without data.max_tokens: the most tokens of an example that both the model and the
 * machine's memory allow. */
size_t lengths_choose_limit(const Source *source, bool is_new);
/* For a model trained from scratch: sets its positions to at least twice its longest example. */
void lengths_size_new_model(Source *source);

#endif
