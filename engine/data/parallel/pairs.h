/* Sentences and their translations, from two aligned files or two columns of a table. */
#ifndef STOKER_DATA_PARALLEL_PAIRS_H
#define STOKER_DATA_PARALLEL_PAIRS_H

#include "engine/data/source.h"

enum { SIDES = 2 };

/* One record of a split. The split also stores how many tokens the pair predicts. */
typedef struct SentencePair {
    size_t texts[SIDES];          /* offsets in the buffer of texts, where each ends in a NUL */
    size_t first, lengths[SIDES]; /* in the buffer of ids */
} SentencePair;

/* Fills the split with every line or row, but does not tokenize them. With no second file, the
 * first is a table or, if not `labelled`, may be only the source sentences. */
bool pairs_read(Source *source, const char *first, const char *second, bool labelled, Buffer *texts,
                Split *split, Error *error);

#endif
