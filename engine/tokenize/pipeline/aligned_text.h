/* Text that is being tokenized. Like the tokenizers library's NormalizedString, it remembers where
 * in the original text each of its bytes came from. */
#ifndef STOKER_TOKENIZE_PIPELINE_ALIGNED_TEXT_H
#define STOKER_TOKENIZE_PIPELINE_ALIGNED_TEXT_H

#include "engine/tokenize/pipeline.h"

/* Valid UTF-8, borrowed. */
typedef struct AlignedText {
    const char *bytes;
    size_t length;
    const TokenSpan
        /* The source of each byte; NULL if the text is unchanged, or its origins are not kept. */
        *origins;
    size_t offset; /* where it starts in the original text, if `origins` is NULL */
} AlignedText;

/* A new version of a text, while a step writes it. Start from {0}. */
typedef struct Draft {
    Buffer bytes, origins;
    bool keeps_origins;
    size_t offset;
} Draft;

static inline AlignedText aligned_part(AlignedText whole, size_t start, size_t end)
{
    return (AlignedText){whole.bytes + start, end - start,
                         whole.origins ? whole.origins + start : NULL, whole.offset + start};
}

/* Decodes the character at *at, and steps past it. */
int32_t aligned_next(AlignedText text, size_t *at);
/* Steps back over the character that ends at *at, and decodes it. */
int32_t aligned_previous(AlignedText text, size_t *at);
/* The first returns the end of the white space that starts at `at`. The second returns the start of
 * the white space that ends at `at`. */
size_t aligned_after_spaces(AlignedText text, size_t at);
size_t aligned_before_spaces(AlignedText text, size_t at);
/* The span of the original text that the bytes from `start` to `end` came from. It covers whole
 * characters, and at least one. */
TokenSpan aligned_origin(AlignedText text, size_t start, size_t end);
/* Whether a character has Unicode's White_Space property. */
bool character_is_white_space(int32_t character);
/* How many bytes at the start are valid UTF-8. */
size_t aligned_valid_length(const char *bytes, size_t length);

/* Empties the draft, so that it can hold a new version of `old`. */
void draft_begin(Draft *draft, AlignedText old, bool keeps_origins);
void draft_keep(Draft *draft, AlignedText part);
/* Adds new text, as if it came from the character at byte `at` of `old`. */
void draft_insert(Draft *draft, const char *text, size_t length, AlignedText old, size_t at);
/* Adds text that replaces `old`. Each new character takes the origin of the old one in its place,
 * and any further characters take that of the last. */
void draft_replace(Draft *draft, AlignedText old, const char *text, size_t length);
/* Gives the draft's text, which is valid until the draft next changes. */
bool draft_finish(const Draft *draft, AlignedText *text, Error *error);
void draft_free(Draft *draft);

#endif
