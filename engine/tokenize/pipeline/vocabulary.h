/* A tokenizer's vocabulary: tokens by id, and ids by token. It differs from a Dictionary in that
 * the caller gives the ids, which may have gaps, and a token can be looked up within a longer
 * text. */
#ifndef STOKER_TOKENIZE_PIPELINE_VOCABULARY_H
#define STOKER_TOKENIZE_PIPELINE_VOCABULARY_H

#include <stdint.h>

#include "engine/base/memory.h"

enum {
    VOCABULARY_MOST_TOKENS = 1 << 22,
    VOCABULARY_MOST_LENIENT = 1 << 24,
    VOCABULARY_LONGEST_TOKEN = 4096
};

/* Start from {0}. */
typedef struct Vocabulary {
    Buffer texts;          /* the tokens end to end, each with a header before it and a NUL after */
    uint32_t *starts;      /* by id: where its token starts in `texts`, or 0 */
    size_t size, capacity; /* `size` is one more than the largest id */
    uint32_t *slots;       /* open addressing: where a token starts in `texts`, or 0 */
    size_t count, slot_count;
    /* Tokens may be empty, be of any length and share an id, as those of BERT's files may. */
    bool is_lenient;
} Vocabulary;

/* A token that is added twice is found under its later id, and a shared id gives its later token.
 * An empty token is counted, but is never found. */
bool vocabulary_add(Vocabulary *vocabulary, const char *token, int64_t id, Error *error);
void vocabulary_free(Vocabulary *vocabulary);

/* The id of a token, or -1. */
int32_t vocabulary_find(const Vocabulary *vocabulary, const char *text, size_t length);
/* The token of an id, or "". */
const char *vocabulary_token(const Vocabulary *vocabulary, int32_t id);
/* The id of a byte's fallback token, such as <0x41>; or -1. */
int32_t vocabulary_find_byte(const Vocabulary *vocabulary, uint8_t byte);

/* A byte-level vocabulary spells each byte as one printable character. */
int32_t byte_to_character(uint8_t byte);
/* Returns -1 for a character that stands for no byte. */
int byte_from_character(int32_t character);

#endif
