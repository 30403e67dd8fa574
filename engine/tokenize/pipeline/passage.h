/* Text on its way to becoming tokens, which remembers where each of its bytes came from. */
#ifndef STOKER_TOKENIZE_PIPELINE_PASSAGE_H
#define STOKER_TOKENIZE_PIPELINE_PASSAGE_H

#include "engine/tokenize/pipeline.h"

/* Valid UTF-8, borrowed. */
typedef struct Passage {
    const char *bytes;
    size_t length;
    const TokenSpan *origins; /* one for each byte; NULL if the text is unchanged, or not traced */
    size_t offset;            /* without origins: where it starts in the text that was given */
} Passage;

/* A passage being rewritten. Start from {0}. */
typedef struct Draft {
    Buffer bytes, origins;
    bool traced; /* whether origins are kept */
    size_t offset;
} Draft;

static inline Passage passage_part(Passage whole, size_t start, size_t end)
{
    return (Passage){whole.bytes + start, end - start, whole.origins ? whole.origins + start : NULL,
                     whole.offset + start};
}

/* Decodes the character at *at, and steps past it. */
int32_t passage_next(Passage passage, size_t *at);
/* Steps back over the character that ends at *at, and decodes it. */
int32_t passage_previous(Passage passage, size_t *at);
/* Where the white space that starts at `at` ends, and where that which ends at `at` starts. */
size_t passage_after_spaces(Passage passage, size_t at);
size_t passage_before_spaces(Passage passage, size_t at);
/* The source of the characters that the bytes from `start` to `end` touch: one or more. */
TokenSpan passage_origin(Passage passage, size_t start, size_t end);
/* How many bytes at the start are valid UTF-8. */
size_t passage_valid_length(const char *bytes, size_t length);

/* Empties the draft, to hold a new version of `old`. */
void draft_begin(Draft *draft, Passage old, bool traced);
void draft_keep(Draft *draft, Passage part);
/* Adds new text, as if it came from the character at byte `at` of `old`. */
void draft_insert(Draft *draft, const char *text, size_t length, Passage old, size_t at);
/* Adds text in place of `old`: character for character, and any more as if from its last. */
void draft_replace(Draft *draft, Passage old, const char *text, size_t length);
/* The result, which lasts until the draft next changes. */
bool draft_finish(const Draft *draft, Passage *passage, Error *error);
void draft_free(Draft *draft);

#endif
