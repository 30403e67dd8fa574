/* One vocabulary for both languages: of whole words, or of SentencePiece's subwords. */
#ifndef STOKER_TOKENIZE_TOKENIZER_H
#define STOKER_TOKENIZE_TOKENIZER_H

#include "engine/base/dictionary.h"
#include "engine/base/json.h"
#include "engine/recipe/recipe.h"
#include "engine/tokenize/sentencepiece.h"

/* Start from {0}. */
typedef struct Tokenizer {
    PiecesShape shape;
    Dictionary words;
    Buffer word;                /* the one in hand */
    const PiecesModule *module; /* these three: for subwords */
    Pieces *pieces;
    Buffer model;
} Tokenizer;

/* From data.vocab if there is one, and else from the sentences. */
bool tokenizer_learn(Tokenizer *tokenizer, const DataSettings *settings,
                     const char *const *sentences, size_t count, Error *error);
/* Appends up to `size` pieces that SentencePiece finds in running text, each with a NUL after it.
 */
bool tokenizer_learn_pieces(const char *text, size_t length, int64_t size, Buffer *pieces,
                            Error *error);
json_t *tokenizer_save(const Tokenizer *tokenizer);
bool tokenizer_restore(Tokenizer *tokenizer, const json_t *saved, Error *error);
/* Writes vocab.txt or sentencepiece.model. */
bool tokenizer_export(const Tokenizer *tokenizer, const char *folder, Error *error);
void tokenizer_free(Tokenizer *tokenizer);

/* Each appends: int32_t ids, or text. A failure marks the buffer. */
void tokenizer_encode(Tokenizer *tokenizer, const char *text, Buffer *ids);
void tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, Buffer *text);

#endif
