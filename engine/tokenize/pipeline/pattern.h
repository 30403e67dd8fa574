/* The patterns of a tokenizer.json. They are written for Oniguruma, and PCRE2 runs them. */
#ifndef STOKER_TOKENIZE_PIPELINE_PATTERN_H
#define STOKER_TOKENIZE_PIPELINE_PATTERN_H

#include "engine/tokenize/pipeline/aligned_text.h"

typedef struct Pattern Pattern;

/* The memory that one thread needs to search, which its first search allocates. Start from
 * {.text_length = ...}. The work for each match is limited in proportion to that length. */
typedef struct Matcher {
    size_t text_length;
    void *data, *context; /* PCRE2's match data and match context */
} Matcher;

/* These return NULL on failure. They refuse a pattern that can match an empty text, and syntax that
 * Oniguruma and PCRE2 read differently. */
Pattern *pattern_of_regex(const char *regex, Error *error);
Pattern *pattern_of_text(const char *text, Error *error);
/* Takes {"Regex": ...} or {"String": ...}. */
Pattern *pattern_of_json(const json_t *json, Error *error);
void pattern_free(Pattern *pattern);

void matcher_free(Matcher *matcher);

/* Finds the first match from byte `from` on. If there is none, both ends of `match` are the text's
 * length. */
bool pattern_find(const Pattern *pattern, Matcher *matcher, AlignedText text, size_t from,
                  TokenSpan *match, Error *error);

#endif
