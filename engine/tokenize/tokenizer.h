/* The tokenizer of a translation model, which is learnt from the training text. Both languages
 * share its vocabulary, of whole words or of SentencePiece's subwords. */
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
    Buffer word;                /* the word that is being looked up */
    const PiecesModule *module; /* This field and the next two are for subwords. */
    Pieces *pieces;
    Buffer model;
} Tokenizer;

/* Reads the vocabulary from data.vocab if that is set, and otherwise learns it from the
 * sentences. */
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

/* These append int32_t ids, and text. Failure shows in the buffer's `failed`. */
void tokenizer_encode(Tokenizer *tokenizer, const char *text, Buffer *ids);
void tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, Buffer *text);

#endif
