/* Tokens by id, and ids by token. Unlike a Dictionary's numbers, the ids are given and may have
 * gaps, and a token can be looked up where it lies in a text. */
#ifndef STOKER_TOKENIZE_PIPELINE_LEXICON_H
#define STOKER_TOKENIZE_PIPELINE_LEXICON_H

#include <stdint.h>

#include "engine/base/memory.h"

enum { LEXICON_MOST_TOKENS = 1 << 22, LEXICON_LONGEST_TOKEN = 4096 };

/* Start from {0}. */
typedef struct Lexicon {
    Buffer texts; /* each ends in a NUL */
    struct LexiconEntry *entries;
    size_t size, capacity; /* `size` is one more than the largest id */
    uint32_t *slots;       /* open addressing: an id plus one, or 0 */
    size_t count, slot_count;
} Lexicon;

/* The id must be free. A token that is added twice is found under its later id. */
bool lexicon_add(Lexicon *lexicon, const char *token, int64_t id, Error *error);
void lexicon_free(Lexicon *lexicon);

/* -1 for none. */
int32_t lexicon_find(const Lexicon *lexicon, const char *text, size_t length);
/* "" for none. */
const char *lexicon_token(const Lexicon *lexicon, int32_t id);
/* The id of <0x41> and its like, or -1. */
int32_t lexicon_find_byte(const Lexicon *lexicon, uint8_t byte);

/* A byte-level vocabulary spells each byte as one printable character. This gives that character,
 * and the second its byte, or -1. */
int32_t byte_to_letter(uint8_t byte);
int byte_from_letter(int32_t letter);

#endif
