/* Generates a language model's replies to a few prompts at once, as text. */
#ifndef STOKER_LEARNER_GENERATION_H
#define STOKER_LEARNER_GENERATION_H

#include "engine/learner/learner.h"

enum { MOST_PROMPTS = 36 };

typedef struct Generation Generation;

/* Start from {0}, and add the prompts. */
struct Generation {
    size_t count;
    Buffer prompts[MOST_PROMPTS], replies[MOST_PROMPTS]; /* token ids, as int32_t */
    Buffer texts[MOST_PROMPTS];                          /* the decoded replies; none is NULL */
    size_t most_tokens;                                  /* 0 means eval.reply_tokens */
    uint64_t turn; /* with the seed, decides the random samples */
    Label dropped; /* what was cut from the last conversation to fit the model, or "" */
    /* Optional. It is called whenever `texts` grow, and returns false to stop generating. */
    bool (*on_text)(const Generation *generation);
    void *context;
};

/*
 * Each of these adds a prompt: from `messages`, in the form that SourceKind.prompt takes; from one
 * user message; or from token ids.
 */
bool generation_add_messages(Generation *generation, const Source *source, const json_t *messages,
                             Error *error);
bool generation_add_question(Generation *generation, const Source *source, const char *text,
                             Error *error);
void generation_add_tokens(Generation *generation, const int32_t *ids, size_t count);

bool generation_run(Generation *generation, Learner *learner, Error *error);
/* Whether reply `index` reached the token limit before the model ended it. */
bool generation_is_cut(const Generation *generation, size_t index);
void generation_free(Generation *generation);

#endif
