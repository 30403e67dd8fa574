/* BERT's WordPiece tokenizer, giving the ids that Transformers' AutoTokenizer gives. */
#ifndef STOKER_TOKENIZE_WORDPIECE_H
#define STOKER_TOKENIZE_WORDPIECE_H

#include "engine/base/json.h"
#include "engine/tokenize/characters.h"
#include "engine/tokenize/trie.h"

enum { WORDPIECE_MOST_TOKENS = 1 << 24, WORDPIECE_USUAL_LONGEST_WORD = 100 };
#define WORDPIECE_USUAL_PREFIX "##"

typedef struct WordPieceToken {
    const char *text; /* in the description; NULL for an id with no token */
    bool special;
    bool single_word; /* an added token that does not count within a word */
} WordPieceToken;

/* Start from {0}. */
typedef struct WordPiece {
    size_t size; /* one more than the largest id */
    int32_t unknown, first, separator, mask,
        pad; /* [UNK] [CLS] [SEP] [MASK] [PAD]; mask and pad may be -1 */
    bool lower_case;
    bool truncates_left; /* a text that is too long loses its start */

    json_t *description; /* what all else is built from; wordpiece.c shows its form */
    WordPieceToken *tokens;
    Tidying tidying;
    size_t longest_word; /* in characters; a longer one is unknown */
    Trie pieces;
    uint32_t continuation;      /* the node of "##" in `pieces` */
    Trie raw_added, tidy_added; /* tokens that are picked out before and after tidying */
} WordPiece;

/* `path` is a model's folder, a vocab.txt or a tokenizer.json. Free even on failure. */
bool wordpiece_load(WordPiece *tokenizer, const char *path, Error *error);
/* Everything, to keep with a run. The caller owns it; NULL when memory is out. */
json_t *wordpiece_to_json(const WordPiece *tokenizer);
/* Free even on failure. */
bool wordpiece_from_json(WordPiece *tokenizer, const json_t *json, Error *error);
/* Writes what AutoTokenizer loads: vocab.txt, tokenizer.json and tokenizer_config.json.
 * `model_type` is "bert" or "distilbert". */
bool wordpiece_export(const WordPiece *tokenizer, const char *folder, const char *model_type,
                      size_t most_tokens, Error *error);
void wordpiece_free(WordPiece *tokenizer);

/* Appends int32_t ids, with no [CLS] or [SEP] added. Safe from several threads at once. Failure
 * shows in ids->failed. */
void wordpiece_encode(const WordPiece *tokenizer, const char *text, Buffer *ids);
/* "" for an id with no token, such as the earlier line of a token that is listed twice. */
const char *wordpiece_token(const WordPiece *tokenizer, int32_t id);
bool wordpiece_is_special(const WordPiece *tokenizer, int32_t id);

/* Shortens a pair (second may be 0) to `room` tokens in all, exactly as Transformers' longest_first
 * does. */
void wordpiece_truncate(size_t *first, size_t *second, size_t room);

#endif
