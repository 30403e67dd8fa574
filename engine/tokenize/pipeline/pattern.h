/* The patterns of a tokenizer.json. They are written for Oniguruma, and PCRE2 runs them. */
#ifndef STOKER_TOKENIZE_PIPELINE_PATTERN_H
#define STOKER_TOKENIZE_PIPELINE_PATTERN_H

#include "engine/tokenize/pipeline/passage.h"

typedef struct Pattern Pattern;
/* What one thread needs to search. */
typedef struct Matcher Matcher;

/* These return NULL on failure. A pattern that can match nothing at all is refused, as is syntax
 * that the two libraries read differently. */
Pattern *pattern_of_regex(const char *regex, Error *error);
Pattern *pattern_of_text(const char *text, Error *error);
/* From {"Regex": ...} or {"String": ...}. */
Pattern *pattern_of_json(const json_t *json, Error *error);
void pattern_free(Pattern *pattern);

/* The work for each match is bounded in proportion to `length`, that of the whole text. */
Matcher *matcher_new(size_t length);
void matcher_free(Matcher *matcher);

/* The first match from byte `from` on. With none, both of its ends are the passage's length. */
bool pattern_find(const Pattern *pattern, Matcher *matcher, Passage passage, size_t from,
                  TokenSpan *match, Error *error);

#endif
