/* How BERT's tokenizer sorts characters, and how it tidies a text before cutting it into words. */
#ifndef STOKER_TOKENIZE_CHARACTERS_H
#define STOKER_TOKENIZE_CHARACTERS_H

#include <stdint.h>

#include "engine/base/memory.h"

typedef enum CharacterKind {
    CHARACTER_PLAIN,
    CHARACTER_CONTROL, /* dropped */
    CHARACTER_SPACE,
    CHARACTER_PUNCTUATION, /* a word by itself */
    CHARACTER_ACCENT,
    CHARACTER_IDEOGRAPH,
} CharacterKind;

typedef struct Tidying {
    bool lower_case, strip_accents, split_ideographs;
} Tidying;

/* Takes a result of text_next: an invalid byte counts as a control code. */
CharacterKind character_kind(int32_t character);

static inline bool character_is_alphanumeric_ascii(char byte)
{
    return (unsigned)((byte | 0x20) - 'a') < 26 || (unsigned)(byte - '0') < 10;
}

/* Appends valid UTF-8 with no control codes and plain spaces only. The text lies within a string
 * that ends in a NUL. */
void characters_tidy(const Tidying *tidying, const char *start, const char *end, Buffer *out);

#endif
