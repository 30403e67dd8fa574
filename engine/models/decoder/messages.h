/* The messages in one cell of a table, as a chat template takes them. */
#ifndef STOKER_MODELS_DECODER_MESSAGES_H
#define STOKER_MODELS_DECODER_MESSAGES_H

#include "engine/base/json.h"

/* A conversation that is being read. */
typedef struct Transcript {
    json_t *messages;
    bool takes_calls; /* the template writes tool_calls, so function_call turns are converted */
} Transcript;

/* The list or object that a cell holds as JSON, or NULL. */
json_t *messages_parse_cell(const char *cell);
/* Whether the value is a message, or a list that starts with one. */
bool messages_recognise(const json_t *value);
/* Whether `value` is an assistant's message, or a list that starts with one. */
bool messages_start_with_reply(const json_t *value);
bool messages_is_from(const json_t *messages, size_t index, const char *role);

/* These append to the transcript. `given` is one message or a list of them. */
bool messages_add(Transcript *transcript, json_t *given, Error *error);
bool messages_add_text(Transcript *transcript, const char *role, const char *text, size_t length,
                       Error *error);
/* Whether a text has its turns marked with "Human:" and "Assistant:", as HH-RLHF's have. */
bool messages_are_marked(const char *text);
bool messages_add_marked(Transcript *transcript, const char *text, Error *error);

/*
 * Gives messages `first` to `end` - 1 a weight of 0, so that they are context and are not learnt.
 */
void messages_make_context(json_t *messages, size_t first, size_t end);

#endif
